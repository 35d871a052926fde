package plugship_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

func image(content string) testregistry.Artifact {
	return testregistry.Artifact{Layers: []artifact.Blob{layer(oci.MediaTypeImageLayerGzip, "bin/server", content)}}
}

// rewrite puts a changed copy of a manifest under a tag, as anyone could who may write to the repository.
func rewrite(t *testing.T, reference, tag string, change func(*oci.Manifest), blobs ...artifact.Blob) {
	t.Helper()
	repo, at, _ := testregistry.Open(reference)
	var m oci.Manifest
	if err := json.Unmarshal(must.Get(repo.Manifest(t.Context(), at.Target())).Raw, &m); err != nil {
		t.Fatal(err)
	}
	change(&m)
	for _, blob := range blobs {
		if err := repo.PutBlob(t.Context(), blob); err != nil {
			t.Fatal(err)
		}
	}
	if err := repo.PutManifest(t.Context(), must.Get(artifact.NewManifest(m)), tag); err != nil {
		t.Fatal(err)
	}
}

func TestAnImageTagExcusesOnlyAnImage(t *testing.T) {
	t.Parallel()
	client, repository := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/tool"
	pushed := push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), repository, nil)
	rewrite(t, pushed.Reference, "9.0.0", func(m *oci.Manifest) { m.Annotations["dev.plugship.image-tag"] = "9.0.0" })
	_, err := client.Pull(t.Context(), repository+":9.0.0", plugship.PullOptions{AllowUnsigned: true})
	wantError(t, err, plugship.ErrUntrusted, `tag 9.0.0 holds version "1.0.0"`)
}

// The config says that the layers hold our files. Only reading them shows whether they do.
func TestARepeatedPushReadsLayersThatDiffer(t *testing.T) {
	t.Parallel()
	client, dir := newClient(t, plugship.Options{}), testplugin.New(t, "tool", "1.0.0", 1, 10)
	p := must.Get(plan.Build(dir, plan.Options{}))
	packed := must.Get(artifact.Pack(t.Context(), p, artifact.PackOptions{}))
	defer packed.Close()
	sameFiles := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(must.Get(packed.Layers[0].Bytes()))))))
	otherFiles := testplugin.Tar(testplugin.Entries("plugin.json", testplugin.Manifest("tool", "1.0.0"))...)

	for content, conflicts := range map[*[]byte]bool{&sameFiles: false, &otherFiles: true} {
		repository := testregistry.Start(t, true) + "/tool"
		theirs := artifact.NewBlob(oci.MediaTypeImageLayerGzip, testplugin.Gzip(*content))
		rewrite(t, push(t, client, dir, repository, nil).Reference, "1.0.0", func(m *oci.Manifest) { m.Layers[0] = theirs.Descriptor }, theirs)
		pushed, err := client.Push(t.Context(), p, repository, plugship.PushOptions{})
		if conflicts {
			wantError(t, err, plugship.ErrConflict, "already published with other content")
		} else if err != nil || pushed.Status != plugship.Unchanged || pushed.Uploaded > 0 {
			t.Errorf("got %+v, %v", pushed, err)
		}
	}
}

func TestAttachVouchesOnlyForWhatItShould(t *testing.T) {
	t.Parallel()
	client, host := newClient(t, plugship.Options{}), testregistry.Start(t, true)
	key, _ := newKey(t)
	otherKey, _ := newKey(t)
	attach := func(name, to string, key *verify.Key) (*plugship.Pushed, error) {
		p := must.Get(plan.Build(testplugin.New(t, name, "1.0.0", 1, 10), plan.Options{}))
		return client.Attach(t.Context(), p, to, plugship.AttachOptions{Signer: key})
	}

	// A denial of the index, or of any one platform, is not escaped by a new digest.
	for i, tag := range []string{"index", "first", "second"} {
		platforms := image(tag)
		platforms.Platforms = 2
		platforms.Publish(t, host+"/denied:"+tag)
		repo, _, _ := testregistry.Open(host + "/denied")
		index := must.Get(repo.Manifest(t.Context(), tag))
		denied := append([]oci.Descriptor{index.Descriptor()}, index.Manifests...)[i].Digest
		if _, _, err := client.Deny(t.Context(), verify.User, denied.String(), ""); err != nil {
			t.Fatal(err)
		}
		_, err := attach("tool", host+"/denied:"+tag, nil)
		wantError(t, err, plugship.ErrUntrusted, "is denied")
	}

	// Another image, with another plugin, was put under the tag.
	image("other").Publish(t, host+"/other:1")
	swapped := must.Get(attach("other-thing", host+"/other:1", otherKey))
	if err := testregistry.Plant(swapped.Reference, host+"/server:1"); err != nil {
		t.Fatal(err)
	}
	_, err := attach("tool", host+"/server:1", key)
	wantError(t, err, plugship.ErrUntrusted, `it holds the plugin "other-thing"`)
	must.Get(attach("tool", host+"/server:1@"+swapped.Digest.String(), key))
	must.Get(attach("renamed", host+"/server:1", key))
}

func TestAnotherToolsArtifactIsNamedBeforeItIsSigned(t *testing.T) {
	t.Parallel()
	client, reference := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/reviewer:1.0.0"
	key, trusted := newKey(t)
	holding := func(name string) testregistry.Artifact {
		return testregistry.Artifact{Layers: []artifact.Blob{layer(oci.MediaTypeImageLayerGzip, "plugin.json", testplugin.Manifest(name, "1.0.0"))}}
	}
	holding("other-thing").Publish(t, reference)
	_, err := client.Sign(t.Context(), reference, key)
	wantError(t, err, plugship.ErrUntrusted, `it holds the plugin "other-thing"`)

	// Its name is known only once it is unpacked, and it is refused before it gets a place in the cache.
	elsewhere := strings.Replace(reference, "reviewer", "other-thing", 1)
	holding("other-thing").Publish(t, elsewhere)
	must.Get(client.Sign(t.Context(), elsewhere, key))
	if err := testregistry.Plant(elsewhere, reference); err != nil {
		t.Fatal(err)
	}
	_, err = client.Pull(t.Context(), reference, trusted)
	wantError(t, err, plugship.ErrUntrusted, `it is for the plugin "other-thing"`)
	wantNoTree(t, client)
}

func TestNothingIsUnpackedBeforeItIsAccepted(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	_, trusted := newKey(t)
	// Unpacking would refuse this layer, and its error would take the place of the refusal.
	link := testplugin.Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: "/"}}
	hostile := artifact.NewBlob(oci.MediaTypeImageLayer, testplugin.Tar(link))
	testregistry.Artifact{Layers: []artifact.Blob{hostile}}.Publish(t, registry.host+"/tool:1.0.0")
	registry.inject(on("GET", "/referrers/", func(w http.ResponseWriter, r *http.Request) {
		// The layer arrives meanwhile, and has every chance to be unpacked too soon.
		for !client.Cache().Holds(hostile.Descriptor) && r.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		registry.registry.ServeHTTP(w, r)
	}))
	_, err := client.Pull(t.Context(), registry.host+"/tool:1.0.0", trusted)
	wantError(t, err, plugship.ErrUntrusted, "it has no signature")

	// With no rule, nothing is even downloaded.
	registry.inject(nil)
	_, err = newClient(t, plugship.Options{}).Pull(t.Context(), registry.host+"/tool:1.0.0", plugship.PullOptions{})
	wantError(t, err, plugship.ErrUntrusted, "it has no signature")
	if fetched := registry.seen("GET", "/blobs/"); len(fetched) > 0 {
		t.Errorf("fetched %v", fetched)
	}
}

func TestSpellingsOfAHostShareRulesAndMemory(t *testing.T) {
	t.Parallel()
	client, host := newClient(t, plugship.Options{}), testregistry.Start(t, true)
	named := strings.Replace(host, "127.0.0.1", "localhost", 1)
	key, trusted := newKey(t)
	must.Get(client.AddRule(t.Context(), verify.User, verify.Rule{Prefix: named + "/acme", Signers: trusted.Signers}))
	push(t, client, testplugin.New(t, "loose", "1.0.0", 1, 10), host+"/acme/loose", nil)
	_, err := client.Pull(t.Context(), host+"/acme/loose", plugship.PullOptions{AllowUnsigned: true})
	wantError(t, err, plugship.ErrUntrusted, "the rule for "+named)

	old := push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), host+"/acme/tool:latest", key)
	push(t, client, testplugin.New(t, "tool", "2.0.0", 1, 10), host+"/acme/tool:latest", key)
	must.Get(client.Pull(t.Context(), named+"/acme/tool:latest", plugship.PullOptions{}))
	must.Get(client.Pull(t.Context(), host+"/acme/tool:latest", plugship.PullOptions{}))
	must.Get(client.Locate("tool"))
	if err := testregistry.Plant(old.Reference, host+"/acme/tool:latest"); err != nil {
		t.Fatal(err)
	}
	_, err = client.Pull(t.Context(), strings.Replace(named, "localhost", "LOCALHOST.", 1)+"/acme/tool:latest", plugship.PullOptions{})
	wantError(t, err, plugship.ErrUntrusted, "older than 2.0.0")
}

func TestVerifyMissesASignatureThatWasWithdrawn(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	key, trusted := newKey(t)
	pushed := push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", key)
	must.Get(client.Pull(t.Context(), pushed.Reference, trusted))
	registry.inject(on("GET", "/manifests/"+pushed.Signature.String(), http.NotFound))
	_, err := client.Verify(t.Context(), pushed.Reference, trusted)
	wantError(t, err, plugship.ErrUntrusted, "it has no signature")
}

func TestTwoPlatformsOfOneReleaseWouldNotShareATree(t *testing.T) {
	t.Parallel()
	client, reference := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/tool:1.0.0"
	testregistry.Artifact{Platforms: 2, Layers: []artifact.Blob{layer(oci.MediaTypeImageLayerGzip, "plugin.json", testplugin.Manifest("tool", "1.0.0"))}}.Publish(t, reference)
	pulled := must.Get(client.Pull(t.Context(), reference, plugship.PullOptions{AllowUnsigned: true}))
	repo, _, _ := testregistry.Open(reference)
	platform := must.Get(repo.Manifest(t.Context(), "1.0.0")).Manifests[0].Digest
	must.Get(client.Prune(t.Context(), plugship.PruneOptions{Keep: -1}))
	if found := must.Get(client.Locate(pulled.Digest.String())); filepath.Base(found.Root) != platform.Encoded() {
		t.Errorf("the tree is at %s", found.Root)
	}

	// The platform's own digest can be denied, too.
	if _, _, err := client.Deny(t.Context(), verify.User, platform.String(), ""); err != nil {
		t.Fatal(err)
	}
	_, err := client.Locate("tool")
	wantError(t, err, plugship.ErrUntrusted, "is denied")
	_, err = client.Pull(t.Context(), reference, plugship.PullOptions{AllowUnsigned: true})
	wantError(t, err, plugship.ErrUntrusted, "is denied")
}

// The counts are the round trips and the registry's writes that the speed figures rest on.
func TestRequestCounts(t *testing.T) {
	t.Parallel()
	for api, want := range map[bool]string{true: "push 20, again 7, pull 5, cached 1, sync 3, idle 0", false: "push 23, again 6, pull 5, cached 1, sync 3, idle 0"} {
		registry, dir, project := newProxy(t, api), testplugin.New(t, "tool", "1.0.0", 1, 10), t.TempDir()
		key, trusted := newKey(t)
		client, reference := newClient(t, plugship.Options{}), registry.host+"/tool:1.0.0"
		var got []string
		count := func(name string, job func()) {
			registry.inject(nil)
			job()
			got = append(got, fmt.Sprint(name, " ", len(registry.seen("", "/tool/"))))
		}
		count("push", func() { push(t, client, dir, reference, key) })
		count("again", func() { push(t, client, dir, reference, key) })
		reader := newClient(t, plugship.Options{})
		count("pull", func() { must.Get(reader.Pull(t.Context(), reference, trusted)) })
		count("cached", func() { must.Get(reader.Pull(t.Context(), reference, trusted)) })
		must.Get(newClient(t, plugship.Options{Dir: project}).Add(t.Context(), []string{reference}, plugship.AddOptions{PullOptions: trusted}))
		colleague := newClient(t, plugship.Options{Dir: project})
		count("sync", func() { must.Get(colleague.Sync(t.Context(), plugship.SyncOptions{})) })
		count("idle", func() { must.Get(colleague.Sync(t.Context(), plugship.SyncOptions{})) })
		if strings.Join(got, ", ") != want {
			t.Errorf("with the referrers API %v: got %s, want %s", api, strings.Join(got, ", "), want)
		}
	}
}
