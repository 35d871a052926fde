package plugship_test

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// attach offers a bundle as a signature of what ref holds.
func attach(t *testing.T, ref string, bundle []byte) {
	repo, parsed, err := testregistry.Open(ref)
	if err != nil {
		t.Fatal(err)
	}
	subject := must.Get(repo.Manifest(t.Context(), parsed.Digest.String()))
	referrer, blob, err := verify.NewReferrer(subject.Descriptor(), bundle)
	if err := cmp.Or(err, repo.PutBlob(t.Context(), blob), repo.PutBlob(t.Context(), verify.EmptyConfig())); err != nil {
		t.Fatal(err)
	}
	must.Get(repo.AddReferrers(t.Context(), subject.Digest, []*artifact.Manifest{referrer}))
}

func TestBadSignaturesBesideAGoodOne(t *testing.T) {
	t.Parallel()
	client, dir := newClient(t, plugship.Options{}), testplugin.New(t, "tool", "1.0.0", 1, 10)
	key, trusted := newKey(t)
	ref := push(t, client, dir, testregistry.Start(t, true)+"/tool", nil).Reference
	attach(t, ref, []byte(`{"mediaType": "nonsense`))
	attach(t, ref, must.Get(key.Sign(t.Context(), verify.Claim{Digest: digest.FromString("another")})))
	_, err := client.Pull(t.Context(), ref, trusted)
	wantError(t, err, plugship.ErrUntrusted, "it cannot be read")
	wantError(t, err, plugship.ErrUntrusted, "a signature for another digest")
	wantNoTree(t, client)

	must.Get(client.Sign(t.Context(), ref, key))
	pullSame(t, ref, dir, trusted)
}

func TestAFailedSearchIsNotUnsigned(t *testing.T) {
	for name, api := range map[string]bool{"/referrers/": true, "/manifests/sha256-": false, "/manifests/sha256:": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, client := newProxy(t, api), newClient(t, plugship.Options{})
			key, trusted := newKey(t)
			push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", key)
			registry.inject(on("GET", name, refusing(403, "DENIED", "not now")))
			_, err := client.Pull(t.Context(), registry.host+"/tool:1.0.0", trusted)
			wantError(t, err, nil, "could not check")
			wantNoTree(t, client)
		})
	}
}

func TestAlteredContentIsRefused(t *testing.T) {
	for _, part := range []string{"/blobs/", "/manifests/1.0.0"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			registry, client := newProxy(t, true), newClient(t, plugship.Options{})
			key, trusted := newKey(t)
			push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", key)
			registry.inject(on("GET", part, func(w http.ResponseWriter, r *http.Request) {
				honest := httptest.NewRecorder()
				registry.registry.ServeHTTP(honest, r)
				maps.Copy(w.Header(), honest.Header())
				_, _ = w.Write(bytes.Replace(bytes.Replace(honest.Body.Bytes(), []byte{0x1f, 0x8b, 8, 0}, []byte{0x1f, 0x8b, 8, 1}, 1), []byte("tool"), []byte("fool"), 1))
			}))
			for _, opts := range []plugship.PullOptions{trusted, {AllowUnsigned: true}} {
				_, err := client.Pull(t.Context(), registry.host+"/tool:1.0.0", opts)
				wantError(t, err, plugship.ErrTampered, "is altered")
				wantNoTree(t, client)
			}
		})
	}
}

func TestTheTagIsResolvedOnce(t *testing.T) {
	t.Parallel()
	registry, client, dir := newProxy(t, false), newClient(t, plugship.Options{}), testplugin.New(t, "tool", "1.0.0", 1, 10)
	key, trusted := newKey(t)
	push(t, client, dir, registry.host+"/tool", key)
	registry.inject(nil)
	pullSame(t, registry.host+"/tool:1.0.0", dir, trusted)
	if lookups := registry.seen("", "/manifests/1.0.0"); len(lookups) != 1 {
		t.Errorf("the tag was looked up as %v", lookups)
	}
}

func TestSignersAtOnceAreAllListed(t *testing.T) {
	t.Parallel()
	dir, ref := testplugin.New(t, "tool", "1.0.0", 1, 10), testregistry.Start(t, false)+"/tool"
	var signers sync.WaitGroup
	trusted := make([]plugship.PullOptions, 8)
	for i := range trusted {
		var key *verify.Key
		key, trusted[i] = newKey(t)
		signers.Go(func() {
			if _, err := newClient(t, plugship.Options{}).Push(t.Context(), must.Get(plan.Build(dir, plan.Options{})), ref, plugship.PushOptions{Signer: key}); err != nil {
				t.Error(err)
			}
		})
	}
	signers.Wait()
	for _, opts := range trusted {
		pullSame(t, ref, dir, opts)
	}
}

func TestASignatureThatIsDroppedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	registry, dir := newProxy(t, false), testplugin.New(t, "tool", "1.0.0", 1, 10)
	registry.inject(firstTimes(1, on("PUT", "", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }),
		func(r *http.Request) bool {
			return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/sha256-") && !strings.Contains(r.URL.Path, ".")
		}))
	key, trusted := newKey(t)
	pushed := push(t, newClient(t, plugship.Options{}), dir, registry.host+"/tool", key)
	pullSame(t, pushed.Reference, dir, trusted)
	if listed := listedSignatures(t, pushed.Reference); !slices.Equal(listed, []digest.Digest{pushed.Signature}) {
		t.Errorf("the list has %v", listed)
	}
}

// listedSignatures are those that cosign would find.
func listedSignatures(t *testing.T, reference string) (digests []digest.Digest) {
	repo, at, _ := testregistry.Open(reference)
	for _, entry := range must.Get(repo.Referrers(t.Context(), at.Digest)) {
		digests = append(digests, entry.Digest)
	}
	return digests
}

func TestALoginThatMayNotListTagsStillMirrorsAVersion(t *testing.T) {
	registry, client := newProxy(t, false), newClient(t, plugship.Options{})
	key, _ := newKey(t)
	push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", key)
	registry.inject(on("GET", "/tags/list", refusing(403, "DENIED", "no listing")))
	bundle := filepath.Join(t.TempDir(), "bundle.tar")
	mirrored, err := client.Mirror(t.Context(), []string{registry.host + "/tool:1.0.0"}, bundle, plugship.MirrorOptions{})
	if err != nil || mirrored[0].Attachments != 1 {
		t.Fatalf("got %+v, %v", mirrored, err)
	}
}

func TestATagDoesNotGoBackBecauseItsVersionCouldNotBeRead(t *testing.T) {
	source, destination := newProxy(t, true), newProxy(t, true)
	client := newClient(t, plugship.Options{})
	key, _ := newKey(t)
	mirrorLatest := func(version string) error {
		options := plugship.PushOptions{Signer: key, Tags: []string{"latest"}}
		versionless := must.Get(plan.Build(testplugin.New(t, "tool", "", len(version), 10), plan.Options{}))
		must.Get(client.Push(t.Context(), versionless, source.host+"/tool:"+version, options))
		_, err := client.Mirror(t.Context(), []string{source.host + "/tool:latest"}, destination.host, plugship.MirrorOptions{})
		return err
	}
	if err := mirrorLatest("10.0.0"); err != nil {
		t.Fatal(err)
	}
	destination.inject(on("GET", "/referrers/", refusing(403, "DENIED", "not now")))
	wantError(t, mirrorLatest("1.0.0"), nil, "not now")
}
