package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"oras.land/oras-go/v2/registry"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// Options say how registries are reached. The zero value uses HTTPS, but plain
// HTTP on loopback, with Docker's credentials and the proxy variables.
type Options struct {
	PlainHTTP bool // plain HTTP for every host
	// CAFile adds PEM certificates to the system's. With it, or with a client
	// certificate, loopback hosts use HTTPS too.
	CAFile            string
	CertFile, KeyFile string           // a client certificate
	Logins            map[string]Login // by HOST[:PORT], ahead of Docker's
	Timeout           time.Duration    // how long a connection may be silent; 30 s by default
	Log               *slog.Logger     // gets one line for each request, without secrets
}

// A Client keeps connections and tokens between jobs. It is safe for concurrent use.
type Client struct {
	Offline  bool     // open no connection
	Progress Progress // may be nil

	opts  Options
	auth  func() (*auth.Client, error)
	hosts sync.Map // of *host, by name
}

// A host holds what has been learnt about one registry.
type host struct {
	warm        atomic.Bool // a first request has been made
	noReferrers atomic.Bool // it lacks the referrers API
	holders     sync.Map    // for each blob's digest, a repository that has it
	uploads     sync.Map    // for each blob's digest, a channel that its first upload closes
}

// NewClient reads no file and opens no connection.
func NewClient(opts Options) *Client {
	return &Client{opts: opts, auth: sync.OnceValues(opts.authClient)}
}

func (o Options) authClient() (*auth.Client, error) {
	config, err := o.tls()
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(o.Timeout, 30*time.Second)
	client := &auth.Client{
		Client:     &http.Client{Transport: newTransport(config, timeout, o.Log)},
		Cache:      auth.NewCache(),
		Credential: credentialsFrom(o.Logins),
	}
	client.SetUserAgent("plugship")
	return client, nil
}

func (o Options) tls() (*tls.Config, error) {
	config := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if o.CAFile != "" {
		roots, err := loadRootCAs(o.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = roots
	}
	if o.CertFile != "" {
		pair, err := LoadCertificate(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// loadRootCAs gives the system's CAs together with those in a PEM file.
func loadRootCAs(caFile string) (*x509.CertPool, error) {
	pem, err := text.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return roots, nil
}

// LoadCertificate reads a certificate and its key from PEM files.
func LoadCertificate(certFile, keyFile string) (tls.Certificate, error) {
	pair, err := readKeyPair(certFile, keyFile)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("certificate %s: %w", certFile, err)
	}
	return pair, nil
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := text.ReadFile(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := text.ReadFile(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func (c *Client) plainHTTP(host string) bool {
	if c.opts.PlainHTTP {
		return true
	}
	configuresTLS := c.opts.CAFile != "" || c.opts.CertFile != ""
	return ref.IsLoopback(host) && !configuresTLS
}

func (c *Client) repository(name ref.Reference) (Repository, error) {
	client, err := c.auth()
	if err != nil {
		return nil, err
	}
	known, _ := c.hosts.LoadOrStore(name.Registry, new(host))
	r := &registryRepository{
		name:   name.Bare(),
		host:   known.(*host),
		client: client,
		oras: &oras.Repository{
			Client:               client,
			Reference:            registry.Reference{Registry: name.Registry, Repository: name.Repository},
			PlainHTTP:            c.plainHTTP(name.Registry),
			TagListPageSize:      1000,
			TagListMaxPages:      maxTagPages,
			ReferrerListMaxPages: maxReferrerPages,
		},
	}
	// This package writes the fallback tag itself and reads it back, so ORAS is told to leave it alone.
	return r, r.oras.SetReferrersCapability(true)
}
