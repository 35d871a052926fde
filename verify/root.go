package verify

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"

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

func (o RootOptions) load() ([]byte, root.TrustedMaterial, error) {
	data, err := o.read(o.File, "trusted_root.json")
	if err != nil {
		return nil, nil, err
	}
	material, err := root.NewTrustedRootFromJSON(data)
	switch {
	case err != nil:
	case len(material.FulcioCertificateAuthorities()) == 0:
		err = errors.New("it has no certificate authority")
	case len(material.RekorLogs())+len(material.TimestampingAuthorities()) == 0:
		err = errors.New("it has no log and no timestamp authority")
	default:
		return data, material, nil
	}
	return nil, nil, fault.New(fault.Invalid, "%s is not a whole Sigstore trusted root: %w", cmp.Or(o.File, "what TUF gave"), err)
}

// read gives the file or, if none is named, a target of the public Sigstore's TUF repository.
func (o RootOptions) read(file, target string) (data []byte, err error) {
	if file != "" {
		return text.ReadFile(file)
	}
	opts := tuf.DefaultOptions().WithCachePath(o.CacheDir).WithCacheValidity(1)
	opts.DisableLocalCache = o.CacheDir == "" || os.MkdirAll(o.CacheDir, 0o777) != nil
	opts.ForceCache = o.Offline
	web, client := fetcher.NewDefaultFetcher(), &http.Client{Timeout: serviceTimeout}
	if o.Offline {
		client.Transport = noNetwork{}
	}
	web.SetHTTPClient(client)
	repository, err := tuf.New(opts.WithFetcher(web))
	if err == nil {
		data, err = repository.GetTarget(target)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot get the public Sigstore's %s: %w\n  without a route to it, export the root elsewhere and install it: plugship trust root --install FILE", target, err)
	}
	return data, nil
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no valid copy is cached, and this is offline")
}
