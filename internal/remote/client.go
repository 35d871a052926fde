package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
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
	warm        atomic.Bool
	noReferrers atomic.Bool
	holders     sync.Map // for each blob's digest, a repository that has it
	uploads     sync.Map // for each blob's digest, a channel that its first upload closes
}

// NewClient reads no file and opens no connection.
func NewClient(opts Options) *Client {
	c := &Client{opts: opts}
	c.auth = sync.OnceValues(func() (*auth.Client, error) {
		config, err := opts.tls()
		client := &auth.Client{
			Client:     &http.Client{Transport: newTransport(config, cmp.Or(opts.Timeout, 30*time.Second), opts.Log)},
			Cache:      auth.NewCache(),
			Credential: credentialsFrom(opts.Logins),
		}
		client.SetUserAgent("plugship")
		return client, err
	})
	return c
}

func (o Options) tls() (*tls.Config, error) {
	config := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if o.CAFile != "" {
		pem, err := text.ReadFile(o.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", o.CAFile)
		}
	}
	if o.CertFile != "" {
		pair, err := LoadCertificate(o.CertFile, cmp.Or(o.KeyFile, o.CertFile))
		config.Certificates = []tls.Certificate{pair}
		return config, err
	}
	return config, nil
}

// LoadCertificate reads a certificate and its key from PEM files.
func LoadCertificate(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := text.ReadFile(certFile)
	key, keyErr := text.ReadFile(keyFile)
	pair, err := tls.X509KeyPair(cert, key)
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return pair, fmt.Errorf("certificate %s: %w", certFile, err)
	}
	return pair, nil
}

func (c *Client) plainHTTP(host string) bool {
	return c.opts.PlainHTTP || ref.IsLoopback(host) && c.opts.CAFile == "" && c.opts.CertFile == ""
}

func (c *Client) repository(where ref.Reference) (Repository, error) {
	client, err := c.auth()
	if err != nil {
		return nil, err
	}
	known, _ := c.hosts.LoadOrStore(where.Registry, new(host))
	r := &registryRepository{name: where.Bare(), host: known.(*host), client: client, oras: &oras.Repository{
		Client:               client,
		Reference:            registry.Reference{Registry: where.Registry, Repository: where.Repository},
		PlainHTTP:            c.plainHTTP(where.Registry),
		TagListPageSize:      1000,
		TagListMaxPages:      maxTagPages,
		ReferrerListMaxPages: maxReferrerPages,
	}}
	// The fallback tag is kept here, with a read back, so ORAS is told to leave it alone.
	return r, r.oras.SetReferrersCapability(true)
}

// spareConnections is how many requests usually follow the first one at once.
const spareConnections = 3

// warmUp opens spare connections beside the first request, so that the next round of requests does not
// have to. A registry that answers at once is spared that. Call done when the first request is.
func (r *registryRepository) warmUp(ctx context.Context) (done func()) {
	if r.host.warm.Swap(true) {
		return func() {}
	}
	const lag = 4 * time.Millisecond
	opened := make(chan struct{})
	timer := time.AfterFunc(lag, func() {
		var spares sync.WaitGroup
		for range spareConnections {
			spares.Go(func() { r.ping(ctx) })
		}
		spares.Wait()
		close(opened)
	})
	return func() {
		if timer.Stop() {
			return
		}
		// They are only just behind.
		select {
		case <-opened:
		case <-time.After(3 * lag):
		}
	}
}

func (r *registryRepository) ping(ctx context.Context) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.url(""), nil)
	if response, err := r.client.Client.Do(request); err == nil {
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
		response.Body.Close()
	}
}
