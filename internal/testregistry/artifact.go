package testregistry

import (
	"cmp"
	"context"
	"encoding/json"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/remote"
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
	if err := a.publish(t.Context(), reference); err != nil {
		t.Fatal(err)
	}
}

func (a Artifact) publish(ctx context.Context, reference string) error {
	repo, at, err := Open(reference)
	if err != nil {
		return err
	}
	architectures := []string{"amd64", "arm64"}
	var top *artifact.Manifest
	var entries []oci.Descriptor
	for _, architecture := range architectures[:max(a.Platforms, 1)] {
		platform := oci.Platform{OS: "linux", Architecture: architecture}
		top, err = a.putImage(ctx, repo, platform)
		if err != nil {
			return err
		}
		entry := top.Descriptor()
		entry.Platform = &platform
		entries = append(entries, entry)
	}
	if a.Platforms > 0 {
		top, err = artifact.NewIndex(entries)
		if err != nil {
			return err
		}
	}
	return repo.PutManifest(ctx, top, at.Tag)
}

// putImage stores the layers, the config and the manifest for one platform, without a tag.
func (a Artifact) putImage(
	ctx context.Context, repo remote.Repository, platform oci.Platform,
) (*artifact.Manifest, error) {
	image := oci.Image{Platform: platform}
	document := oci.Manifest{ArtifactType: a.Type, Annotations: a.Annotations}
	for _, layer := range a.Layers {
		if err := repo.PutBlob(ctx, layer); err != nil {
			return nil, err
		}
		document.Layers = append(document.Layers, layer.Descriptor)
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.Digest)
	}
	data, err := json.Marshal(image)
	if err != nil {
		return nil, err
	}
	config := artifact.NewBlob(cmp.Or(a.ConfigType, oci.MediaTypeImageConfig), data)
	if err := repo.PutBlob(ctx, config); err != nil {
		return nil, err
	}
	document.Config = config.Descriptor
	m, err := artifact.NewManifest(document)
	if err != nil {
		return nil, err
	}
	return m, repo.PutManifest(ctx, m, "")
}
