package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/plan"
)

const (
	// annotationImageTag holds the tag that an image had when the plugin was attached.
	annotationImageTag = "dev.plugship.image-tag"
	// attachedBy marks the plugin's entry in an image's history, so that a later attach can replace it.
	attachedBy = "plugship attach"

	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerConfig   = "application/vnd.docker.container.image.v1+json"
	dockerLayer    = "application/vnd.docker.image.rootfs.diff.tar.gzip"
)

// PackLayer packs a plan as one layer that puts the plugin at /.agent-plugin of
// a container image, whose tag it remembers. The result has no manifest or config.
func PackLayer(ctx context.Context, p *plan.Plan, imageTag string) (*Packed, error) {
	opts := PackOptions{Annotations: map[string]string{annotationImageTag: imageTag}}
	annotations, err := annotate(p, opts)
	if err != nil {
		return nil, err
	}
	packed, err := packLayers(ctx, []fileGroup{newFileGroup(p.Files)}, plan.Staged+"/", nil)
	if err != nil {
		return nil, err
	}
	packed.Layers[0].Annotations = annotations
	return packed, nil
}

// An Image is a container image with a plugin attached.
type Image struct {
	Manifest *Manifest
	Config   Blob
	Replaced bool // it had a plugin before
}

// configChanges are the members of an image's config that [Attach] replaces.
type configChanges struct {
	RootFS  oci.RootFS    `json:"rootfs"`
	History []oci.History `json:"history,omitempty"`
}

// manifestChanges are the members of an image's manifest that [Attach] replaces.
type manifestChanges struct {
	Config oci.Descriptor   `json:"config"`
	Layers []oci.Descriptor `json:"layers"`
}

// indexChanges are the members of an index that [Manifest.WithManifests] replaces.
type indexChanges struct {
	Manifests []oci.Descriptor `json:"manifests"`
}

// Attach adds the layer from [PackLayer] to an image, in place of any earlier one.
func Attach(image *Manifest, config []byte, plugin *Packed) (*Image, error) {
	old, err := parseImageConfig(image, config)
	if err != nil {
		return nil, err
	}
	layers, diffIDs := withoutPlugin(image.Layers, old.RootFS.DiffIDs)
	replaced := len(layers) < len(image.Layers)

	pluginLayer := plugin.Layers[0].Descriptor
	if image.MediaType == dockerManifest {
		// A Docker manifest has its own media type for the same bytes.
		pluginLayer.MediaType = dockerLayer
	}
	layers = append(layers, pluginLayer)
	diffIDs = append(diffIDs, plugin.DiffIDs[0])

	config, err = amend(config, configChanges{
		RootFS:  oci.RootFS{Type: "layers", DiffIDs: diffIDs},
		History: historyWithPlugin(old.History, replaced),
	})
	if err != nil {
		return nil, err
	}
	result := &Image{Config: NewBlob(image.Config.MediaType, config), Replaced: replaced}
	result.Manifest, err = amendManifest(image, manifestChanges{Config: result.Config.Descriptor, Layers: layers})
	return result, err
}

// parseImageConfig reads the config of an image that can take a plugin. The result has one diff ID for each layer.
func parseImageConfig(image *Manifest, config []byte) (*oci.Image, error) {
	// A plugin that was packed with PlainImage differs from a container image only by its annotation.
	isPlugin := image.Annotations[AnnotationFormat] != ""
	if isPlugin || !image.isContainerImage() {
		return nil, fmt.Errorf("it is %s; a plugin attaches only to a container image", image.describe())
	}
	var parsed oci.Image
	if err := json.Unmarshal(config, &parsed); err != nil {
		return nil, fmt.Errorf("its config is malformed: %w", err)
	}
	if len(parsed.RootFS.DiffIDs) != len(image.Layers) {
		return nil, errors.New("its config and its manifest list different numbers of layers")
	}
	return &parsed, nil
}

// withoutPlugin gives the layers that hold no plugin, and their diff IDs.
func withoutPlugin(layers []oci.Descriptor, diffIDs []digest.Digest) ([]oci.Descriptor, []digest.Digest) {
	var keptLayers []oci.Descriptor
	var keptDiffIDs []digest.Digest
	for i, layer := range layers {
		if isPluginLayer(layer) {
			continue
		}
		keptLayers = append(keptLayers, layer)
		keptDiffIDs = append(keptDiffIDs, diffIDs[i])
	}
	return keptLayers, keptDiffIDs
}

// historyWithPlugin adds an entry for the plugin's layer, in place of the entry of a layer that it replaced.
// An image without a history gets none, because a history has to account for every layer.
func historyWithPlugin(history []oci.History, replaced bool) []oci.History {
	if len(history) == 0 {
		return nil
	}
	if replaced {
		history = slices.DeleteFunc(history, func(h oci.History) bool { return h.CreatedBy == attachedBy })
	}
	return append(history, oci.History{CreatedBy: attachedBy})
}

// WithManifests is the same index over other manifests.
func (m *Manifest) WithManifests(manifests []oci.Descriptor) (*Manifest, error) {
	return amendManifest(m, indexChanges{Manifests: manifests})
}

func amendManifest[T manifestChanges | indexChanges](m *Manifest, changes T) (*Manifest, error) {
	raw, err := amend(m.Raw, changes)
	if err != nil {
		return nil, err
	}
	return ParseManifest(raw)
}

// amend replaces members of a JSON object and keeps the others, known to plugship or not.
// The members come out sorted by key, so the same input always gives the same digest.
func amend[T configChanges | manifestChanges | indexChanges](document []byte, changes T) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(document, &members); err != nil {
		return nil, err
	}
	changed, err := json.Marshal(changes)
	if err != nil {
		return nil, err
	}
	// Decoding into a map keeps the entries that the new document does not name.
	if err := json.Unmarshal(changed, &members); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}
