package remote_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
)

var someDigest = "sha256:" + strings.Repeat("a", 64)

func TestReferences(t *testing.T) {
	for given, want := range map[string]string{
		"oci://ghcr.io/a/b:1.0.0+x":        "ghcr.io/a/b:1.0.0_x",
		"GHCR.io.:443/a@>=1.2 <2":          "ghcr.io/a@>=1.2 <2",
		"index.docker.io/a/b":              "docker.io/a/b",
		"localhost:5000/a:t@" + someDigest: "localhost:5000/a:t@" + someDigest,
		"[::1]:5000/a":                     "[::1]:5000/a",
		"oci:store":                        "oci:/base/store",
		"oci:../x/store:1.0":               "oci:/x/store:1.0",
		"oci:/b.tar//localhost:1/a/b@^1":   "oci:/b.tar//localhost:1/a/b@^1",
	} {
		if got, err := remote.ParseReferenceIn("/base", " "+given+"\r\n"); err != nil || got.String() != want {
			t.Errorf("%q gave %q, %v", given, got, err)
		}
	}
	for _, given := range []string{"", "a", "acme/tool", "ghcr.io", "ghcr.io/A", "ghcr.io/a:", "ghcr.io/a@", "ghcr.io/a@sha256:abc", "ghcr.io/a:1@^1", "ghcr.io/a/../b",
		"https://ghcr.io/a", "user@ghcr.io/a", "-x.io/a", "oci:", "oci:x//../y"} {
		if got, err := remote.ParseReference(given); !errors.Is(err, fault.Usage) {
			t.Errorf("%q gave %q, %v", given, got, err)
		}
	}
}

func FuzzReference(f *testing.F) {
	for _, seed := range []string{"ghcr.io/a/b:1.0@" + someDigest, "oci://localhost:5000/a@^1.2", "oci:x.tar//ghcr.io/a:b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if ref, err := remote.ParseReferenceIn("/base", s); err == nil {
			if again, err := remote.ParseReference(ref.String()); err != nil || again != ref {
				t.Errorf("%q is %#v, which reads back as %#v, %v", s, ref, again, err)
			}
		}
	})
}

func TestVersionTags(t *testing.T) {
	for pair, want := range map[string]bool{
		"1.2.3 1.2.3": true, "v1.2.3 1.2.3": true, "1.2.3 v1.2.3": true, "1.2 1.2.3": true, "1.2.3_b 1.2.3+b": true, "latest 1.2.3": true, "1.2.3 ": true,
		"1.2.4 1.2.3": false, "1.2 1.20.0": false, "1.2.3 1.2.3-rc.1": false, "1.2.3_a 1.2.3+b": false, "1.2.3 nightly": false,
	} {
		if tag, version, _ := strings.Cut(pair, " "); remote.Agrees(tag, version) != want {
			t.Errorf("tag and version %q: want %v", pair, want)
		}
	}
	for tags, want := range map[string]string{"1.9.0 1.10.0 2.0.0-rc.1 latest": "1.10.0", "2.0.0-rc.1 latest": "latest", "2.0.0-rc.2 2.0.0-rc.10": "2.0.0-rc.10", "1.2 1.2.0": "1.2.0", "main": ""} {
		if got := remote.Choose(strings.Fields(tags), ""); got != want {
			t.Errorf("%s gave %q", tags, got)
		}
	}
}

// store puts a manifest with that one layer under a reference.
func store(session *remote.Session, reference, content string) error {
	ctx, ref, layer := context.Background(), must.Get(remote.ParseReference(reference)), artifact.NewBlob("text/plain", []byte(content))
	repo := must.Get(session.Open(ref))
	return errors.Join(repo.PutBlob(ctx, layer), repo.PutManifest(ctx, must.Get(artifact.NewManifest(oci.Manifest{Config: layer.Descriptor})), ref.Tag))
}

func TestWritersShareALayout(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "layout")
	var writers sync.WaitGroup
	for i := range 16 {
		writers.Go(func() {
			session := remote.NewClient(remote.Options{}).Session()
			if err := errors.Join(store(session, fmt.Sprintf("oci:%s//a:1.0.%d", dir, i), "x"), session.Commit(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if refs := must.Get(must.Get(remote.OpenLayout(dir)).References()); len(refs) != 16 {
		t.Errorf("got %v", refs)
	}

	first, second := remote.NewClient(remote.Options{}).Session(), remote.NewClient(remote.Options{}).Session()
	if err := errors.Join(store(first, "oci:"+dir+":2.0.0", "a"), store(second, "oci:"+dir+":2.0.0", "b"), first.Commit(t.Context())); err != nil {
		t.Fatal(err)
	} else if err := second.Commit(t.Context()); !errors.Is(err, fault.Conflict) {
		t.Errorf("the later writer of a version got %v", err)
	}
}

func someBundle(t testing.TB) string {
	path, session := filepath.Join(t.TempDir(), "bundle.tar"), remote.NewClient(remote.Options{}).Session()
	defer session.Close()
	if err := errors.Join(store(session, "oci:"+path+"//ghcr.io/a:1", "0123456789"), store(session, "oci:"+path+"//ghcr.io/a:2", "0123456789"), session.Commit(t.Context())); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestATruncatedBundleNamesTheBlob(t *testing.T) {
	path := someBundle(t)
	if err := os.Truncate(path, int64(strings.Index(string(must.Get(os.ReadFile(path))), "\x000123456789")+5)); err != nil {
		t.Fatal(err)
	}
	if _, err := remote.OpenLayout(path); !errors.Is(err, fault.Tampered) || !strings.Contains(err.Error(), digest.FromString("0123456789").String()) {
		t.Errorf("got %v", err)
	}
}

func TestServer(t *testing.T) {
	layout := must.Get(remote.OpenLayout(someBundle(t)))
	defer layout.Close()
	server := must.Get(remote.NewServer(layout))
	for request, want := range map[string]string{
		"GET /v2/a/blobs/" + digest.FromString("0123456789").String(): "206 234",
		"GET /v2/a/tags/list?n=1":                                     `200 {"name":"a","tags":["1"]} </v2/a/tags/list?n=1&last=1>`,
		"GET /v2/a/tags/list?last=1":                                  `200 {"name":"a","tags":["2"]}`,
		"GET /v2/b/manifests/1":                                       "404",
		"GET /v2/a/blobs/sha256:..":                                   "400",
		"DELETE /v2/a/manifests/1":                                    "405",
	} {
		method, target, _ := strings.Cut(request, " ")
		r, w := httptest.NewRequest(method, target, http.NoBody), httptest.NewRecorder()
		r.Header.Set("Range", "bytes=2-4")
		server.ServeHTTP(w, r)
		if got := fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()), " ", w.Header().Get("Link")); !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s", request, got)
		}
	}
}

// FuzzBundle wants whatever a bundle gives out to have the digest that it was asked for by.
func FuzzBundle(f *testing.F) {
	f.Add(must.Get(os.ReadFile(someBundle(f))))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "bundle.tar")
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
		layout, err := remote.OpenLayout(path)
		if err != nil {
			return
		}
		defer layout.Close()
		for _, ref := range must.Get(layout.References()) {
			repo := layout.Repository(ref.Repository)
			m, err := repo.Manifest(t.Context(), ref.Tag+ref.Digest.String())
			if err != nil {
				continue
			}
			_, _ = repo.Referrers(t.Context(), m.Digest)
			for _, blob := range m.Blobs() {
				if content, err := remote.Fetch(t.Context(), repo, blob).Bytes(); err == nil && digest.FromBytes(content) != blob.Digest {
					t.Errorf("%s came as %q", blob.Digest, content)
				}
			}
		}
	})
}

func ExampleReference_In() {
	ref, err := remote.ParseReference("ghcr.io/acme/reviewer@^1.2")
	if err != nil {
		log.Fatal(err)
	}
	mirror, _ := remote.ParsePrefix("registry.internal/plugins")
	fmt.Println(ref.In(mirror))
	// Output: registry.internal/plugins/acme/reviewer@^1.2 <nil>
}

func ExampleChoose() {
	fmt.Println(remote.Choose([]string{"1.2.0", "1.10.1", "2.0.0", "latest"}, "^1"))
	// Output: 1.10.1
}
