package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/plan"
)

const (
	annotationImageTag = "dev.plugship.image-tag"
	attachedBy         = "plugship attach"

	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerConfig   = "application/vnd.docker.container.image.v1+json"
	dockerLayer    = "application/vnd.docker.image.rootfs.diff.tar.gzip"
)

// PackLayer packs a plan as one layer that puts the plugin at /.agent-plugin of
// a container image, whose tag it remembers. The result has no manifest or config.
func PackLayer(ctx context.Context, p *plan.Plan, imageTag string) (*Packed, error) {
	annotations, err := annotate(p, PackOptions{Annotations: map[string]string{annotationImageTag: imageTag}})
	if err != nil {
		return nil, err
	}
	packed, err := packLayers(ctx, []run{newRun(p.Files)}, plan.Staged+"/", nil)
	if err == nil {
		packed.Layers[0].Annotations = annotations
	}
	return packed, err
}

// An Image is a container image with a plugin attached.
type Image struct {
	Manifest *Manifest
	Config   Blob
	Replaced bool // it had a plugin before
}

// Attach adds the layer from [PackLayer] to an image, in place of any earlier one.
func Attach(image *Manifest, config []byte, plugin *Packed) (*Image, error) {
	var old oci.Image
	if image.ArtifactType != "" || image.Annotations[AnnotationFormat] != "" || image.describe() != "a container image" {
		return nil, fmt.Errorf("it is %s; a plugin attaches only to a container image", image.describe())
	} else if err := json.Unmarshal(config, &old); err != nil {
		return nil, fmt.Errorf("its config is malformed: %w", err)
	} else if len(old.RootFS.DiffIDs) != len(image.Layers) {
		return nil, errors.New("its config and its manifest list different numbers of layers")
	}
	result := &Image{}
	layers, diffIDs := []oci.Descriptor{}, []digest.Digest{}
	for i, layer := range image.Layers {
		if isPluginLayer(layer) {
			result.Replaced = true
		} else {
			layers, diffIDs = append(layers, layer), append(diffIDs, old.RootFS.DiffIDs[i])
		}
	}
	layer := plugin.Layers[0].Descriptor
	if image.MediaType == dockerManifest {
		layer.MediaType = dockerLayer
	}
	changes := map[string]any{"rootfs": oci.RootFS{Type: "layers", DiffIDs: append(diffIDs, plugin.DiffIDs[0])}}
	if len(old.History) > 0 {
		history := slices.DeleteFunc(old.History, func(h oci.History) bool { return result.Replaced && h.CreatedBy == attachedBy })
		changes["history"] = append(history, oci.History{CreatedBy: attachedBy})
	}
	config, err := amend(config, changes)
	if err != nil {
		return nil, err
	}
	result.Config = NewBlob(image.Config.MediaType, config)
	result.Manifest, err = image.amended(map[string]any{"config": result.Config.Descriptor, "layers": append(layers, layer)})
	return result, err
}

// WithManifests is the same index over other manifests.
func (m *Manifest) WithManifests(manifests []oci.Descriptor) (*Manifest, error) {
	return m.amended(map[string]any{"manifests": manifests})
}

func (m *Manifest) amended(changes map[string]any) (*Manifest, error) {
	raw, err := amend(m.Raw, changes)
	if err != nil {
		return nil, err
	}
	return ParseManifest(raw)
}

// amend replaces members of a JSON object and keeps the others, known to plugship or not.
func amend(document []byte, changes map[string]any) ([]byte, error) {
	var kept map[string]json.RawMessage
	if err := json.Unmarshal(document, &kept); err != nil {
		return nil, err
	}
	members := map[string]any{}
	for key, value := range kept {
		members[key] = value
	}
	maps.Copy(members, changes)
	return json.Marshal(members)
}
