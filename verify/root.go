package verify

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// A RootSource gives the authorities and logs of a Sigstore, when they are first needed.
type RootSource func() (root.TrustedMaterial, error)

// RootOptions say where a trust root comes from.
type RootOptions struct {
	// File is a trusted_root.json. By default the public Sigstore's root comes through TUF.
	File string
	// CacheDir keeps what TUF fetched, for a day. If it cannot be written, nothing is kept.
	CacheDir string
	// Offline uses only File or what is in CacheDir.
	Offline bool
}

// Source reads the root once, on first use.
func (o RootOptions) Source() RootSource {
	return sync.OnceValues(func() (root.TrustedMaterial, error) {
		_, material, err := o.load()
		return material, err
	})
}

// JSON gives the root as a file that can be installed elsewhere.
func (o RootOptions) JSON() ([]byte, error) {
	data, _, err := o.load()
	return data, err
}

// Digest identifies the root that File holds. It is empty for the public root, or if the file cannot be read.
func (o RootOptions) Digest() digest.Digest {
	data, err := text.ReadFile(o.File)
	if err != nil {
		return ""
	}
	return digest.FromBytes(data)
}

func (o RootOptions) load() ([]byte, root.TrustedMaterial, error) {
	data, err := o.read(o.File, "trusted_root.json")
	if err != nil {
		return nil, nil, err
	}
	material, err := parseRoot(data)
	if err != nil {
		name := cmp.Or(o.File, "what TUF gave")
		return nil, nil, fault.New(fault.Invalid, "%s is not a whole Sigstore trusted root: %w", name, err)
	}
	return data, material, nil
}

func parseRoot(data []byte) (*root.TrustedRoot, error) {
	material, err := root.NewTrustedRootFromJSON(data)
	switch {
	case err != nil:
		return nil, err
	case len(material.FulcioCertificateAuthorities()) == 0:
		return nil, errors.New("it has no certificate authority")
	case len(material.RekorLogs()) == 0 && len(material.TimestampingAuthorities()) == 0:
		return nil, errors.New("it has no log and no timestamp authority")
	}
	return material, nil
}

// read gives the file or, if none is named, a target of the public Sigstore's TUF repository.
func (o RootOptions) read(file, target string) ([]byte, error) {
	if file != "" {
		return text.ReadFile(file)
	}
	data, err := o.fetch(target)
	if err != nil {
		return nil, fault.Advise(fmt.Errorf("cannot get the public Sigstore's %s: %w", target, err),
			"without a route to it, export the root elsewhere and install it: plugship trust root --install FILE")
	}
	return data, nil
}

func (o RootOptions) fetch(target string) ([]byte, error) {
	client := &http.Client{Timeout: serviceTimeout}
	if o.Offline {
		client.Transport = noNetwork{}
	}
	web := fetcher.NewDefaultFetcher()
	web.SetHTTPClient(client)

	opts := tuf.DefaultOptions().WithCachePath(o.CacheDir).WithCacheValidity(1).WithFetcher(web)
	opts.DisableLocalCache = o.CacheDir == "" || os.MkdirAll(o.CacheDir, 0o777) != nil
	opts.ForceCache = o.Offline
	repository, err := tuf.New(opts)
	if err != nil {
		return nil, err
	}
	return repository.GetTarget(target)
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no valid copy is cached, and this is offline")
}
