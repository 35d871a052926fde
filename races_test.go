package plugship_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

// otherMachine is the same registry under another address, so that its users share no lock with this one's.
func (p *proxy) otherMachine(t *testing.T) string { return testregistry.Serve(t, p.registry) }

// meanwhile runs a rival's step once, just before or just after the registry sees the first request that hit picks.
func (p *proxy) meanwhile(hit func(*http.Request) bool, after bool, rival func()) {
	p.inject(firstTimes(1, func(w http.ResponseWriter, r *http.Request) bool {
		if !after {
			rival()
			return false
		}
		answer := httptest.NewRecorder()
		p.registry.ServeHTTP(answer, r)
		rival()
		w.WriteHeader(answer.Code)
		return true
	}, hit))
}

func putOf(name string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") && strings.HasPrefix(path.Base(r.URL.Path), name)
	}
}

func tagDigest(t *testing.T, reference string) digest.Digest {
	repo, at, _ := testregistry.Open(reference)
	return must.Get(repo.Manifest(t.Context(), at.Tag)).Digest
}

func TestARivalsVersionIsNeverWrittenOver(t *testing.T) {
	for name, c := range map[string]struct {
		at    string
		after bool
	}{"before the tag is written": {"sha256:", false}, "just after": {"1.0.0", true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, client := newProxy(t, true), newClient(t, plugship.Options{})
			key, _ := newKey(t)
			theirs, elsewhere := must.Get(plan.Build(testplugin.New(t, "tool", "1.0.0", 2, 10), plan.Options{})), registry.otherMachine(t)
			var rival *plugship.Pushed
			rivalPushes := func() {
				rival = must.Get(client.Push(t.Context(), theirs, elsewhere+"/tool", plugship.PushOptions{Force: true}))
			}

			registry.meanwhile(putOf(c.at), c.after, rivalPushes)
			ours := must.Get(plan.Build(testplugin.New(t, "tool", "1.0.0", 1, 10), plan.Options{}))
			_, err := client.Push(t.Context(), ours, registry.host+"/tool:latest", plugship.PushOptions{Signer: key, Tags: []string{"1.0.0"}})
			if !errors.Is(err, plugship.ErrConflict) || tagDigest(t, elsewhere+"/tool:1.0.0") != rival.Digest {
				t.Errorf("got %v, and the rival's release is not there", err)
			}
			if moved := registry.seen("PUT", "/manifests/latest"); len(moved) > 0 {
				t.Error("the loser moved latest")
			}
		})
	}
}

func TestOfPushesAtOnceOneWins(t *testing.T) {
	for _, to := range []string{testregistry.Start(t, false) + "/tool", "oci:" + t.TempDir() + "//tool"} {
		var pushes sync.WaitGroup
		winners := make(chan digest.Digest, 6)
		for i := range cap(winners) {
			p := must.Get(plan.Build(testplugin.New(t, "tool", "1.0", i, 10), plan.Options{}))
			pushes.Go(func() {
				pushed, err := newClient(t, plugship.Options{}).Push(t.Context(), p, to, plugship.PushOptions{})
				if err == nil {
					winners <- pushed.Digest
				} else if !errors.Is(err, plugship.ErrConflict) {
					t.Error(err)
				}
			})
		}
		pushes.Wait()
		if len(winners) != 1 || <-winners != tagDigest(t, to+":1.0") {
			t.Errorf("%s: there is not one winner whose content is there", to)
		}
	}
}

func TestMirrorReadsItsTagBack(t *testing.T) {
	t.Parallel()
	source, destination, client := testregistry.Start(t, true), newProxy(t, true), newClient(t, plugship.Options{})
	push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), source+"/tool", nil)
	push(t, client, testplugin.New(t, "tool", "1.0.0", 2, 10), source+"/other/tool", nil)
	elsewhere := destination.otherMachine(t)
	destination.meanwhile(putOf("1.0.0"), true, func() {
		if err := testregistry.Plant(source+"/other/tool:1.0.0", elsewhere+"/tool:1.0.0"); err != nil {
			t.Error(err)
		}
	})
	mirrored, err := client.Mirror(t.Context(), []string{source + "/tool"}, destination.host, plugship.MirrorOptions{})
	wantError(t, err, plugship.ErrConflict, "reads back as")
	if mirrored[0].Status != plugship.Conflicted {
		t.Errorf("got %s", mirrored[0].Status)
	}
}

func TestAttachDoesNotLoseANewerImage(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	elsewhere := registry.otherMachine(t)
	image("old").Publish(t, elsewhere+"/server:stable")
	registry.meanwhile(isUpload, false, func() { image("new").Publish(t, elsewhere+"/server:stable") })
	p := must.Get(plan.Build(testplugin.New(t, "tool", "1.0.0", 1, 10), plan.Options{}))
	_, err := client.Attach(t.Context(), p, registry.host+"/server:stable", plugship.AttachOptions{})
	wantError(t, err, plugship.ErrConflict, "in the meantime")
}

func TestASignatureThatARivalDropsIsNotLost(t *testing.T) {
	t.Parallel()
	registry, dir := newProxy(t, false), testplugin.New(t, "tool", "1.0.0", 1, 10)
	ourKey, trustsUs := newKey(t)
	theirKey, trustsThem := newKey(t)
	elsewhere := registry.otherMachine(t)
	release := push(t, newClient(t, plugship.Options{}), dir, elsewhere+"/tool", nil).Digest

	// We have read the list when the rival signs and finishes. Our write then drops their entry.
	var theirs *plugship.Pushed
	isList := func(r *http.Request) bool {
		return putOf("sha256-")(r) && path.Base(r.URL.Path) == ref.ReferrersTag(release)
	}
	registry.meanwhile(isList, false, func() { theirs = push(t, newClient(t, plugship.Options{}), dir, elsewhere+"/tool", theirKey) })
	ours := push(t, newClient(t, plugship.Options{}), dir, registry.host+"/tool", ourKey)
	if listed := listedSignatures(t, ours.Reference); !slices.Contains(listed, theirs.Signature) || !slices.Contains(listed, ours.Signature) {
		t.Errorf("the list has %v", listed)
	}

	// Another tool writes a list without either. Readers and mirrors still find both.
	repo, _, _ := testregistry.Open(ours.Reference)
	if err := repo.PutManifest(t.Context(), must.Get(artifact.NewIndex([]oci.Descriptor{})), ref.ReferrersTag(release)); err != nil {
		t.Fatal(err)
	}
	copied := testregistry.Start(t, true)
	must.Get(newClient(t, plugship.Options{}).Mirror(t.Context(), []string{registry.host + "/tool"}, copied, plugship.MirrorOptions{}))
	for _, host := range []string{registry.host, copied} {
		pullSame(t, host+"/tool", dir, trustsUs)
		pullSame(t, host+"/tool:1.0.0", dir, trustsThem)
	}
}
