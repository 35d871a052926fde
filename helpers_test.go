package plugship_test

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// newClient has an empty cache, no policy and no project.
func newClient(t testing.TB, opts plugship.Options) *plugship.Client {
	home := t.TempDir()
	opts.CacheDir, opts.Dir = cmp.Or(opts.CacheDir, filepath.Join(home, "cache")), cmp.Or(opts.Dir, home)
	opts.ConfigDir, opts.SystemConfigDir, opts.DataDir = filepath.Join(home, "user"), filepath.Join(home, "system"), filepath.Join(home, "data")
	return must.Get(plugship.New(opts))
}

// newKey gives a key, and the options that trust it.
func newKey(t testing.TB) (*verify.Key, plugship.PullOptions) {
	key := must.Get(verify.OpenKey(t.Context(), testplugin.KeyFile(t), nil))
	return key, plugship.PullOptions{Signers: []verify.Signer{must.Get(key.Signer(t.Context()))}}
}

func push(t testing.TB, client *plugship.Client, dir, ref string, key *verify.Key) *plugship.Pushed {
	t.Helper()
	pushed, err := client.Push(t.Context(), must.Get(plan.Build(dir, plan.Options{})), ref, plugship.PushOptions{Signer: key})
	if err != nil {
		t.Fatal(err)
	}
	return pushed
}

// pullSame pulls into a new cache, and compares what comes with dir.
func pullSame(t testing.TB, ref, dir string, opts plugship.PullOptions) {
	t.Helper()
	pulled, err := newClient(t, plugship.Options{}).Pull(t.Context(), ref, opts)
	if err == nil {
		err = testplugin.Compare(pulled.Root, dir)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// wantError wants a message with that text, of that kind, or with a nil kind of none that has an exit code of its own.
func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
	for _, other := range []error{plugship.ErrNotFound, plugship.ErrTampered, plugship.ErrUntrusted, plugship.ErrUsage, kind} {
		if other != nil && errors.Is(err, other) != errors.Is(kind, other) {
			t.Fatalf("got error %q, want one of kind %v", err, kind)
		}
	}
}

func wantNoTree(t testing.TB, client *plugship.Client) {
	t.Helper()
	for _, folder := range []string{"trees", "tmp"} {
		if entries, _ := os.ReadDir(filepath.Join(client.Cache().Dir, folder)); len(entries) > 0 {
			t.Fatalf("the cache has %s/%s", folder, entries[0].Name())
		}
	}
}

// A proxy stands in front of a real registry. Its fault, once set, sees each request first.
type proxy struct {
	host     string
	registry http.Handler

	mu       sync.Mutex
	fault    func(w http.ResponseWriter, r *http.Request) (handled bool)
	requests []string
}

func newProxy(t testing.TB, referrersAPI bool) *proxy {
	p := &proxy{registry: testregistry.Handler(t, referrersAPI)}
	p.host = testregistry.Serve(t, p)
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	fault := p.fault
	p.requests = append(p.requests, r.Method+" "+r.URL.RequestURI())
	p.mu.Unlock()
	if fault == nil || !fault(w, r) {
		p.registry.ServeHTTP(w, r)
	}
}

// inject sets the fault, and forgets the requests so far.
func (p *proxy) inject(fault func(http.ResponseWriter, *http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault, p.requests = fault, nil
}

// on makes a fault of a handler for the requests with that method and that text in their address.
func on(method, text string, handle http.HandlerFunc) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		hit := r.Method == method && strings.Contains(r.URL.RequestURI(), text)
		if hit {
			handle(w, r)
		}
		return hit
	}
}

func (p *proxy) seen(method, text string) (matching []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		if strings.HasPrefix(request, method) && strings.Contains(request, text) {
			matching = append(matching, request)
		}
	}
	return matching
}

func refusing(status int, code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"errors":[{"code":"`+code+`","message":"`+message+`"}]}`, status)
	}
}
