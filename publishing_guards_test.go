package plugship_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	"github.com/plugship/plugship/verify"
)

// smallPlan is a plugin of one layer. With an empty version its manifest has none.
func smallPlan(t *testing.T, name, version string) *plan.Plan {
	t.Helper()
	manifest := `{"name": "` + name + `"}`
	if version != "" {
		manifest = `{"name": "` + name + `", "version": "` + version + `"}`
	}
	dir := testplugin.Dir(t, map[string]string{
		".claude-plugin/plugin.json": manifest,
		"skills/hello/SKILL.md":      testplugin.Skill("hello", "Hello."),
	})
	return must.Get(plan.Build(dir, plan.Options{}))
}

func storedManifest(t *testing.T, reference string) *artifact.Manifest {
	t.Helper()
	repo, at, _ := testregistry.Open(reference)
	m, err := repo.Manifest(t.Context(), at.Target())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantHeld(t *testing.T, reference string, want digest.Digest) {
	t.Helper()
	if got := storedManifest(t, reference).Digest; got != want {
		t.Errorf("%s holds %s, want %s", reference, got, want)
	}
}

func wantOnlyReads(t *testing.T, registry *proxy) {
	t.Helper()
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		if writes := registry.seen(method, ""); len(writes) > 0 {
			t.Errorf("wrote %v", writes)
		}
	}
}

func atRevision(revision string) plugship.PushOptions {
	return plugship.PushOptions{Annotations: map[string]string{oci.AnnotationRevision: revision}}
}

func TestADryRunOfASignedPushWritesNothing(t *testing.T) {
	t.Parallel()
	registry, client, p := newProxy(t, true), newClient(t, plugship.Options{}), smallPlan(t, "tool", "1.0.0")
	key, _ := newKey(t)
	repository, opts := registry.host+"/tool", plugship.PushOptions{Signer: key, DryRun: true}
	planned, err := client.Push(t.Context(), p, repository, opts)
	if err != nil || planned.Status != plugship.Published || planned.Uploaded == 0 || planned.Signature != "" {
		t.Fatalf("got %+v, %v", planned, err)
	}
	wantOnlyReads(t, registry)

	must.Get(client.Push(t.Context(), p, repository, plugship.PushOptions{}))
	wantHeld(t, repository+":1.0.0", planned.Digest)
	registry.inject(nil)
	planned, err = client.Push(t.Context(), p, repository, opts)
	if err != nil || planned.Status != plugship.Signed || planned.Signature != "" {
		t.Fatalf("got %+v, %v", planned, err)
	}
	wantOnlyReads(t, registry)
}

func TestMirrorKeepsLegacySignaturesAddedAtTheDestination(t *testing.T) {
	t.Parallel()
	client, source, destination := newClient(t, plugship.Options{}), testregistry.Start(t, true), newProxy(t, true)
	pushed := must.Get(client.Push(t.Context(), smallPlan(t, "tool", "1.0.0"), source+"/tool", plugship.PushOptions{}))
	mirror := func() *plugship.Mirrored {
		t.Helper()
		results, err := client.Mirror(t.Context(), []string{source + "/tool:1.0.0"}, destination.host+"/copy", plugship.MirrorOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return results[0]
	}
	copied, tag := must.Get(ref.Parse(mirror().Destination)).Name(), ref.SignatureTag(pushed.Digest)
	signedBy := func(repository string, signers ...string) {
		var signatures testregistry.Artifact
		for _, signer := range signers {
			payload := artifact.NewBlob("application/vnd.dev.cosign.simplesigning.v1+json", []byte("{}"))
			payload.Annotations = map[string]string{"dev.cosignproject.cosign/signature": signer}
			signatures.Layers = append(signatures.Layers, payload)
		}
		signatures.Publish(t, repository+":"+tag)
	}

	signedBy(source+"/tool", "author")
	signedBy(copied, "reviewer")
	mirror()
	merged := storedManifest(t, copied+":"+tag)
	var signers []string
	for _, signature := range merged.Layers {
		signers = append(signers, signature.Annotations["dev.cosignproject.cosign/signature"])
	}
	if !slices.Equal(signers, []string{"reviewer", "author"}) {
		t.Errorf("the copy is signed by %v", signers)
	}

	destination.inject(nil)
	if again := mirror(); again.Status != plugship.Unchanged {
		t.Errorf("got %+v", again)
	}
	if writes := destination.seen("PUT", "/manifests/"); len(writes) > 0 {
		t.Errorf("wrote %v", writes)
	}
	wantHeld(t, copied+":"+tag, merged.Digest)
}

func TestNoTagMovesIfTheSignaturesItLeavesCannotBeListed(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	latest := registry.host + "/tool:latest"
	key, _ := newKey(t)
	old := must.Get(client.Push(t.Context(), smallPlan(t, "tool", "1.0.0"), latest, plugship.PushOptions{Signer: key}))
	registry.inject(on("GET", "/manifests/"+old.Signature.String(), refusing(http.StatusBadRequest, "UNKNOWN", "out of order")))
	_, err := client.Push(t.Context(), smallPlan(t, "tool", "2.0.0"), latest, plugship.PushOptions{})
	wantError(t, err, nil, "cannot list the signatures of what would be replaced")
	wantHeld(t, latest, old.Digest)
}

func TestPublishingRefusesWhatItCannotWriteTo(t *testing.T) {
	t.Parallel()
	registry, client, p := newProxy(t, true), newClient(t, plugship.Options{}), smallPlan(t, "tool", "1.0.0")
	key, _ := newKey(t)
	repository := registry.host + "/tool"
	for _, suffix := range []string{"@" + digest.FromString("other").String(), "@^1.0"} {
		_, err := client.Push(t.Context(), p, repository+suffix, plugship.PushOptions{})
		wantError(t, err, plugship.ErrUsage, "has a digest or a range")
	}
	_, err := client.Attach(t.Context(), p, repository+"@^1.0", plugship.AttachOptions{})
	wantError(t, err, plugship.ErrUsage, "attach takes one image")
	_, err = client.Sign(t.Context(), repository+":1.0.0", nil)
	wantError(t, err, plugship.ErrUsage, "signing needs a key")
	wantOnlyReads(t, registry)

	bundle := filepath.Join(t.TempDir(), "plugins.tar")
	_, err = client.Push(t.Context(), p, "oci:"+bundle, plugship.PushOptions{})
	wantError(t, err, plugship.ErrUsage, "only mirror writes")
	_, err = client.Attach(t.Context(), p, "oci:"+bundle, plugship.AttachOptions{})
	wantError(t, err, plugship.ErrUsage, "only mirror writes")
	_, err = client.Sign(t.Context(), "oci:"+bundle, key)
	wantError(t, err, plugship.ErrUsage, "only mirror writes")
	if _, err := os.Stat(bundle); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the bundle was written: %v", err)
	}
}

func TestOnlyForceReplacesTheSameFilesUnderOtherAnnotations(t *testing.T) {
	t.Parallel()
	client, p := newClient(t, plugship.Options{}), smallPlan(t, "tool", "1.0.0")
	reference, opts := testregistry.Start(t, true)+"/tool:1.0.0", atRevision("second")
	first := must.Get(client.Push(t.Context(), p, reference, atRevision("first")))
	if kept := must.Get(client.Push(t.Context(), p, reference, opts)); kept.Status != plugship.Unchanged || kept.Digest != first.Digest {
		t.Errorf("got %+v", kept)
	}
	opts.Force = true
	if forced := must.Get(client.Push(t.Context(), p, reference, opts)); forced.Status != plugship.Published || !forced.ReplacedExistingPlugin {
		t.Errorf("got %+v", forced)
	}
	if got := storedManifest(t, reference).Annotations[oci.AnnotationRevision]; got != "second" {
		t.Errorf("the revision is %q", got)
	}
}

func TestANewVersionTagBesideAMovingTagWithTheSameFiles(t *testing.T) {
	t.Parallel()
	client, p := newClient(t, plugship.Options{}), smallPlan(t, "tool", "1.0.0")
	key, _ := newKey(t)
	for name, c := range map[string]struct {
		signer   *verify.Key
		revision string
	}{
		"an unsigned push keeps the published manifest": {nil, "first"},
		"a signed push puts its own in its place":       {key, "second"},
	} {
		t.Run(name, func(t *testing.T) {
			repository, opts := testregistry.Start(t, true)+"/tool", atRevision("second")
			must.Get(client.Push(t.Context(), p, repository+":latest", atRevision("first")))
			opts.Signer, opts.Tags = c.signer, []string{"1.0.0"}
			pushed, err := client.Push(t.Context(), p, repository+":latest", opts)
			if err != nil {
				t.Fatal(err)
			}
			wantHeld(t, repository+":latest", pushed.Digest)
			wantHeld(t, repository+":1.0.0", pushed.Digest)
			if got := storedManifest(t, pushed.Reference).Annotations[oci.AnnotationRevision]; got != c.revision {
				t.Errorf("the revision is %q, want %q", got, c.revision)
			}
		})
	}
}

func TestTheSameFilesWithANewStampAreANewRelease(t *testing.T) {
	t.Parallel()
	client, p, latest := newClient(t, plugship.Options{}), smallPlan(t, "tool", ""), testregistry.Start(t, true)+"/tool:latest"
	for _, version := range []string{"1.0.0", "2.0.0"} {
		must.Get(client.Push(t.Context(), p, latest, plugship.PushOptions{Version: version}))
		if got := storedManifest(t, latest).Annotations[oci.AnnotationVersion]; got != version {
			t.Errorf("latest is version %q, want %s", got, version)
		}
	}
}

func TestAPushDoesNotTakeALookalikeForItsOwnRelease(t *testing.T) {
	t.Parallel()
	client, p := newClient(t, plugship.Options{}), smallPlan(t, "tool", "1.0.0")
	packed := must.Get(artifact.Pack(t.Context(), p, artifact.PackOptions{}))
	defer packed.Close()
	config := func(architecture any, diffIDs ...digest.Digest) artifact.Blob {
		fields := map[string]any{"architecture": architecture, "rootfs": oci.RootFS{Type: "layers", DiffIDs: diffIDs}}
		return artifact.NewBlob(oci.MediaTypeImageConfig, must.Get(json.Marshal(fields)))
	}
	malformed, otherLayers := config(64, packed.DiffIDs...), config("amd64", digest.FromString("other"))
	extra := layer(oci.MediaTypeImageLayerGzip, "extra.md", "More.")
	for name, change := range map[string]func(*oci.Manifest){
		"another name":             func(m *oci.Manifest) { m.Annotations[oci.AnnotationTitle] = "other" },
		"one layer more":           func(m *oci.Manifest) { m.Layers = append(m.Layers, extra.Descriptor) },
		"one layer fewer":          func(m *oci.Manifest) { m.Layers = m.Layers[:len(m.Layers)-1] },
		"the layer of an image":    func(m *oci.Manifest) { m.Layers[0].Annotations = maps.Clone(m.Annotations) },
		"a malformed config":       func(m *oci.Manifest) { m.Config = malformed.Descriptor },
		"a config of other layers": func(m *oci.Manifest) { m.Config = otherLayers.Descriptor },
	} {
		t.Run(name, func(t *testing.T) {
			reference := testregistry.Start(t, true) + "/tool:1.0.0"
			must.Get(client.Push(t.Context(), p, reference, plugship.PushOptions{}))
			rewrite(t, reference, "1.0.0", change, extra, malformed, otherLayers)
			_, err := client.Push(t.Context(), p, reference, plugship.PushOptions{})
			wantError(t, err, plugship.ErrConflict, "already published with other content")
		})
	}
}

func TestAPushThatKeepsThePublishedLayersUploadsNoneOfItsOwn(t *testing.T) {
	t.Parallel()
	registry, client, p := newProxy(t, true), newClient(t, plugship.Options{}), smallPlan(t, "tool", "1.0.0")
	staged, reference := testregistry.Start(t, true)+"/tool:1.0.0", registry.host+"/tool:1.0.0"
	must.Get(client.Push(t.Context(), p, staged, plugship.PushOptions{}))
	packed := must.Get(artifact.Pack(t.Context(), p, artifact.PackOptions{}))
	defer packed.Close()
	files := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(must.Get(packed.Layers[0].Bytes()))))))
	recompressed := artifact.NewBlob(oci.MediaTypeImageLayerGzip, testplugin.Gzip(files))
	if recompressed.Digest == packed.Layers[0].Digest {
		t.Fatal("the layer is compressed as before")
	}
	rewrite(t, staged, "1.0.0", func(m *oci.Manifest) { m.Layers[0] = recompressed.Descriptor }, recompressed)
	if err := testregistry.Plant(staged, reference); err != nil {
		t.Fatal(err)
	}

	registry.inject(nil)
	pushed, err := client.Push(t.Context(), p, reference, plugship.PushOptions{})
	if err != nil || pushed.Status != plugship.Unchanged || pushed.Uploaded != 0 {
		t.Errorf("got %+v, %v", pushed, err)
	}
	wantOnlyReads(t, registry)
}

func TestPlanAllFailsWhereThereIsNothingToPublish(t *testing.T) {
	t.Parallel()
	dir := testplugin.Dir(t, map[string]string{"draft/plugin.json": testplugin.Manifest("draft", "1.0.0")})
	_, skipped, err := plugship.PlanAll(t.Context(), dir, []string{"draft"}, plan.Options{})
	wantError(t, err, plugship.ErrNotFound, "there is no plugin in")
	if len(skipped) != 1 || skipped[0].Reason != "excluded by draft" {
		t.Errorf("skipped %+v", skipped)
	}
}

func TestPushAllStampsOnlyPluginsWithNoVersion(t *testing.T) {
	t.Parallel()
	client, prefix := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/acme"
	plans := []*plan.Plan{smallPlan(t, "versioned", "1.0.0"), smallPlan(t, "bare", "")}
	results, err := client.PushAll(t.Context(), plans, prefix, plugship.PushOptions{Version: "7.0.0"})
	if err != nil {
		t.Fatal(err)
	}
	wantHeld(t, prefix+"/versioned:1.0.0", results[0].Digest)
	wantHeld(t, prefix+"/bare:7.0.0", results[1].Digest)
}

func TestPushAllStopsAtOnceOnAKeyThatDoesNotOpen(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	dir := testplugin.Dir(t, map[string]string{"damaged.key": "This was a PRIVATE KEY."})
	opts := plugship.PushOptions{Signer: must.Get(verify.OpenKey(t.Context(), filepath.Join(dir, "damaged.key"), nil))}
	plans := []*plan.Plan{smallPlan(t, "first", "1.0.0"), smallPlan(t, "second", "1.0.0")}
	results, err := client.PushAll(t.Context(), plans, registry.host+"/acme", opts)
	if err == nil || strings.Count(err.Error(), "is damaged") != 1 || results != nil {
		t.Errorf("got %v, %v", results, err)
	}
	wantOnlyReads(t, registry)
}

func TestAttachWithNoTagMovesLatest(t *testing.T) {
	t.Parallel()
	client, repository := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/server"
	image("server").Publish(t, repository+":latest")
	attached, err := client.Attach(t.Context(), smallPlan(t, "tool", "1.0.0"), repository, plugship.AttachOptions{})
	if err != nil || !slices.Equal(attached.Tags, []string{"latest"}) {
		t.Fatalf("got %+v, %v", attached, err)
	}
	wantHeld(t, repository+":latest", attached.Digest)
}

func TestAttachByDigestMovesNoTag(t *testing.T) {
	t.Parallel()
	client, repository := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/server"
	image("old").Publish(t, repository+":old")
	image("new").Publish(t, repository+":latest")
	old, latest := storedManifest(t, repository+":old").Digest, storedManifest(t, repository+":latest").Digest
	attached, err := client.Attach(t.Context(), smallPlan(t, "tool", "1.0.0"), repository+"@"+old.String(), plugship.AttachOptions{})
	if err != nil || len(attached.Tags) != 0 || attached.Status != plugship.Published {
		t.Fatalf("got %+v, %v", attached, err)
	}
	wantHeld(t, repository+":old", old)
	wantHeld(t, repository+":latest", latest)
	if layers := storedManifest(t, attached.Reference).Layers; len(layers) != 2 {
		t.Errorf("the new image has the layers %v", layers)
	}
}

func storeIndex(t *testing.T, reference string, entries ...oci.Descriptor) digest.Digest {
	t.Helper()
	repo, at, _ := testregistry.Open(reference)
	index := must.Get(artifact.NewIndex(entries))
	if err := repo.PutManifest(t.Context(), index, at.Tag); err != nil {
		t.Fatal(err)
	}
	return index.Digest
}

func TestAttachDropsAttestationsOfTheOldImage(t *testing.T) {
	t.Parallel()
	client, repository := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/server"
	image("server").Publish(t, repository+":amd64")
	image("provenance").Publish(t, repository+":provenance")
	platform, attestation := storedManifest(t, repository+":amd64").Descriptor(), storedManifest(t, repository+":provenance").Descriptor()
	platform.Platform = &oci.Platform{OS: "linux", Architecture: "amd64"}
	attestation.Annotations = map[string]string{"vnd.docker.reference.type": "attestation-manifest"}
	storeIndex(t, repository+":1", platform, attestation)

	attached, err := client.Attach(t.Context(), smallPlan(t, "tool", "1.0.0"), repository+":1", plugship.AttachOptions{})
	if err != nil || !slices.Equal(attached.RemovedSignatures, []string{attestation.Digest.String()}) {
		t.Errorf("got %+v, %v", attached, err)
	}
	if entries := storedManifest(t, repository+":1").Manifests; len(entries) != 1 || artifact.IsAttestation(entries[0]) {
		t.Errorf("the index lists %+v", entries)
	}
}

func TestAttachRefusesAnIndexOfIndexes(t *testing.T) {
	t.Parallel()
	client, repository := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/server"
	platforms := image("server")
	platforms.Platforms = 2
	platforms.Publish(t, repository+":inner")
	// The first entry is an image and both have a platform, so the index resolves.
	inner := storedManifest(t, repository+":inner")
	nested := inner.Descriptor()
	nested.Platform = inner.Manifests[1].Platform
	outer := storeIndex(t, repository+":outer", inner.Manifests[0], nested)
	_, err := client.Attach(t.Context(), smallPlan(t, "tool", "1.0.0"), repository+":outer", plugship.AttachOptions{})
	wantError(t, err, nil, "it is an index of indexes; attach to each")
	wantHeld(t, repository+":outer", outer)
}

func TestSignAcceptsAnImageWhoseTagIsNotItsPluginsVersion(t *testing.T) {
	t.Parallel()
	client, reference := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/server:9.0.0"
	key, trusted := newKey(t)
	image("server").Publish(t, reference)
	attached := must.Get(client.Attach(t.Context(), smallPlan(t, "tool", "1.0.0"), reference, plugship.AttachOptions{}))
	signed, err := client.Sign(t.Context(), reference, key)
	if err != nil || signed.Status != plugship.Signed || signed.Digest != attached.Digest || signed.Version != "1.0.0" {
		t.Fatalf("got %+v, %v", signed, err)
	}
	if _, err := client.Verify(t.Context(), reference, trusted); err != nil {
		t.Error(err)
	}
}

func TestSignDoesNotDownloadALargeArtifact(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	key, _ := newKey(t)
	reference, large := registry.host+"/model:1.0.0", image("weights")
	large.Type = "application/vnd.example.model.v1"
	large.Publish(t, reference)
	rewrite(t, reference, "1.0.0", func(m *oci.Manifest) { m.Layers[0].Size = 65 << 20 })
	signed, err := client.Sign(t.Context(), reference, key)
	if err != nil || signed.Status != plugship.Signed || signed.Version != "1.0.0" {
		t.Errorf("got %+v, %v", signed, err)
	}
	if fetched := registry.seen("GET", large.Layers[0].Digest.String()); len(fetched) > 0 {
		t.Errorf("fetched %v", fetched)
	}
}
