package testregistry

import (
	"cmp"
	"encoding/json"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
)

// An Artifact is what another tool, or an attacker, could publish.
type Artifact struct {
	Type, ConfigType string
	Annotations      map[string]string
	Layers           []artifact.Blob
	Platforms        int // with one or two, the tag is an index
}

// Publish puts the artifact at a reference with a tag.
func (a Artifact) Publish(t testing.TB, reference string) {
	t.Helper()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	repo, at, err := Open(reference)
	check(err)
	var top *artifact.Manifest
	var entries []oci.Descriptor
	for _, architecture := range []string{"amd64", "arm64"}[:max(a.Platforms, 1)] {
		image := oci.Image{Platform: oci.Platform{OS: "linux", Architecture: architecture}}
		m := oci.Manifest{ArtifactType: a.Type, Annotations: a.Annotations}
		for _, layer := range a.Layers {
			check(repo.PutBlob(t.Context(), layer))
			m.Layers, image.RootFS.DiffIDs = append(m.Layers, layer.Descriptor), append(image.RootFS.DiffIDs, layer.Digest)
		}
		data, _ := json.Marshal(image)
		config := artifact.NewBlob(cmp.Or(a.ConfigType, oci.MediaTypeImageConfig), data)
		m.Config = config.Descriptor
		top, err = artifact.NewManifest(m)
		check(cmp.Or(err, repo.PutBlob(t.Context(), config), repo.PutManifest(t.Context(), top, "")))
		entry := top.Descriptor()
		entry.Platform = &image.Platform
		entries = append(entries, entry)
	}
	if a.Platforms > 0 {
		top, err = artifact.NewIndex(entries)
	}
	check(cmp.Or(err, repo.PutManifest(t.Context(), top, at.Tag)))
}
