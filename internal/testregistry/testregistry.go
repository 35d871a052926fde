// Package testregistry starts real registries on loopback for tests.
package testregistry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/olareg/olareg"
	"github.com/olareg/olareg/config"
)

// Handler is an empty olareg registry in memory, with or without the referrers API.
func Handler(t testing.TB, referrersAPI bool) http.Handler {
	var conf config.Config
	conf.Storage.StoreType = config.StoreMem
	conf.API.Referrer.Enabled = &referrersAPI
	registry := olareg.New(conf)
	t.Cleanup(func() { _ = registry.Close() })

	// olareg loses referrers that are written at the same time, so manifests are written one by one.
	var manifestWrites sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			manifestWrites.Lock()
			defer manifestWrites.Unlock()
		}
		registry.ServeHTTP(w, r)
	})
}

// Serve serves handler on loopback until the test ends, and returns its HOST:PORT.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Start serves an empty registry and returns its HOST:PORT.
func Start(t testing.TB, referrersAPI bool) string { return Serve(t, Handler(t, referrersAPI)) }
