package remote_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/ref"
)

// store puts a manifest with that one layer under a reference.
func store(session *remote.Session, reference, content string) error {
	ctx, at, layer := context.Background(), must.Get(ref.Parse(reference)), artifact.NewBlob("text/plain", []byte(content))
	repo := must.Get(session.Open(at))
	return errors.Join(repo.PutBlob(ctx, layer), repo.MoveTag(ctx, must.Get(artifact.NewManifest(oci.Manifest{Config: layer.Descriptor})), at.Tag, ""))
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
		for _, at := range must.Get(layout.References()) {
			repo := layout.Repository(at.Repository)
			m, err := repo.Manifest(t.Context(), at.Target())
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

func TestAddingToABundleKeepsLongNames(t *testing.T) {
	path, long := filepath.Join(t.TempDir(), "theirs.tar"), "blobs/sha512/"+strings.Repeat("a", 128)
	if err := os.WriteFile(path, testplugin.Tar(testplugin.Entries("index.json", "{}", long, "theirs")...), 0o644); err != nil {
		t.Fatal(err)
	}
	session := remote.NewClient(remote.Options{}).Session()
	defer session.Close()
	if err := errors.Join(store(session, "oci:"+path+"//a:1", "ours"), session.Commit(t.Context())); err != nil {
		t.Fatal(err)
	}
	var names []string
	archive := tar.NewReader(bytes.NewReader(must.Get(os.ReadFile(path))))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		names = append(names, header.Name)
	}
	if !slices.Contains(names, long) {
		t.Errorf("got %v", names)
	}
}
