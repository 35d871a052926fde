package artifact

import (
	"cmp"
	"fmt"
	"slices"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
)

// An Origin says what made an artifact.
type Origin int

// The origins.
const (
	Native   Origin = iota // packed by plugship
	Attached               // one layer of a container image
	Foreign                // published by another tool
)

// Content is the part of a manifest that holds a plugin.
type Content struct {
	Origin Origin
	Layers []oci.Descriptor
	// Name and Version are what the manifest claims; unpacking checks them.
	Name, Version string
	// ImageTag is the tag that a container image had when the plugin was attached.
	ImageTag string

	kind string // what the manifest is, for messages
}

// Child picks the manifest of an index that holds the plugin. Every platform has
// the same one, so the choice does not depend on the machine.
func (m *Manifest) Child() (oci.Descriptor, error) {
	images := slices.DeleteFunc(slices.Clone(m.Manifests), IsAttestation)
	lacksPlatform := func(d oci.Descriptor) bool { return d.Platform == nil }
	isCollection := len(images) > 1 && slices.ContainsFunc(images, lacksPlatform)
	if len(images) == 0 || isCollection {
		return oci.Descriptor{}, fmt.Errorf(
			"it is a collection of %s (%s), not a plugin; pull each by its own reference",
			text.Count(len(images), "artifact"), text.Line(cmp.Or(m.ArtifactType, m.MediaType)))
	}
	return images[0], nil
}

// IsAttestation reports an entry of an index that is BuildKit's statement about another entry.
func IsAttestation(d oci.Descriptor) bool {
	return d.Annotations["vnd.docker.reference.type"] == "attestation-manifest"
}

func isPluginLayer(d oci.Descriptor) bool { return d.Annotations[AnnotationFormat] != "" }

// Content finds the layers to unpack, and refuses at once what is past the limits.
// Even with an error, the result holds what the manifest claims.
func (m *Manifest) Content(limits plan.Limits) (Content, error) {
	origin, layers, annotations := m.findPlugin()
	c := Content{
		Origin:  origin,
		Layers:  layers,
		Version: annotations[oci.AnnotationVersion],
		kind:    m.describe(),
	}
	// Another tool's title need not be the name of a plugin.
	if origin != Foreign {
		c.Name = annotations[oci.AnnotationTitle]
	}
	// The tag excuses a version that differs from it, so it counts only where attach writes it.
	if origin == Attached {
		c.ImageTag = annotations[annotationImageTag]
	}
	format := cmp.Or(annotations[AnnotationFormat], formatVersion)
	if format != formatVersion {
		return c, fmt.Errorf("it has format version %.20q, and this plugship reads %s; upgrade plugship",
			format, formatVersion)
	}
	return c, c.checkLimits(limits.OrDefault())
}

// findPlugin says what made the artifact, which layers hold the plugin, and which annotations describe it.
func (m *Manifest) findPlugin() (Origin, []oci.Descriptor, map[string]string) {
	if at := slices.IndexFunc(m.Layers, isPluginLayer); at >= 0 {
		return Attached, m.Layers[at : at+1], m.Layers[at].Annotations
	}
	if m.ArtifactType == Type || m.Annotations[AnnotationFormat] != "" {
		return Native, m.Layers, m.Annotations
	}
	return Foreign, m.Layers, m.Annotations
}

// checkLimits goes by the sizes that the manifest states, so it needs no download.
func (c Content) checkLimits(limits plan.Limits) error {
	if c.Origin == Native && len(c.Layers) > MaxLayers {
		return fault.New(fault.Invalid, "it has %d layers; the limit is %d", len(c.Layers), MaxLayers)
	}
	// Headers and incompressible files can make layers somewhat larger than what they hold.
	overhead := limits.MaxSize/100 + int64(limits.MaxFiles)*1024
	// The sizes are subtracted one by one, because their sum could overflow.
	remaining := limits.MaxSize + overhead
	for _, layer := range c.Layers {
		remaining -= layer.Size
		if remaining < 0 {
			return &portable.LimitError{Limit: text.Size(limits.MaxSize), Flag: "--max-size"}
		}
	}
	return nil
}

func (m *Manifest) isContainerImage() bool {
	hasImageConfig := m.Config.MediaType == oci.MediaTypeImageConfig || m.Config.MediaType == dockerConfig
	return m.ArtifactType == "" && hasImageConfig
}

// describe says what the manifest is, in words that complete "it is".
func (m *Manifest) describe() string {
	if m.isContainerImage() {
		return "a container image"
	}
	return "an artifact of type " + text.Line(cmp.Or(m.ArtifactType, m.Config.MediaType))
}
