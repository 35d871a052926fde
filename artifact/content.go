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

	kind string
}

// Child picks the manifest of an index that holds the plugin. Every platform has
// the same one, so the choice does not depend on the machine.
func (m *Manifest) Child() (oci.Descriptor, error) {
	images := slices.DeleteFunc(slices.Clone(m.Manifests), IsAttestation)
	if len(images) == 0 || len(images) > 1 && slices.ContainsFunc(images, func(d oci.Descriptor) bool { return d.Platform == nil }) {
		return oci.Descriptor{}, fmt.Errorf("it is a collection of %s (%s), not a plugin; pull each by its own reference",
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
func (m *Manifest) Content(limits plan.Limits) (Content, error) {
	c, annotations := Content{Origin: Foreign, Layers: m.Layers, kind: m.describe()}, m.Annotations
	if at := slices.IndexFunc(m.Layers, isPluginLayer); at >= 0 {
		c.Origin, c.Layers, annotations = Attached, m.Layers[at:at+1], m.Layers[at].Annotations
	} else if m.ArtifactType == Type || annotations[AnnotationFormat] != "" {
		c.Origin = Native
	}
	if c.Version = annotations[oci.AnnotationVersion]; c.Origin != Foreign {
		c.Name = annotations[oci.AnnotationTitle]
	}
	// The tag excuses a version that differs from it, so it counts only where attach writes it.
	if c.Origin == Attached {
		c.ImageTag = annotations[annotationImageTag]
	}
	if format := cmp.Or(annotations[AnnotationFormat], formatVersion); format != formatVersion {
		return c, fmt.Errorf("it has format version %.20q, and this plugship reads %s; upgrade plugship", format, formatVersion)
	}
	if c.Origin == Native && len(c.Layers) > MaxLayers {
		return c, fault.New(fault.Invalid, "it has %d layers; the limit is %d", len(c.Layers), MaxLayers)
	}
	// Headers and incompressible files can make layers somewhat larger than what they hold.
	limits = limits.OrDefault()
	room := limits.MaxSize + limits.MaxSize/100 + int64(limits.MaxFiles)*1024
	for _, layer := range c.Layers {
		if room -= layer.Size; room < 0 {
			return c, &portable.LimitError{Limit: text.Size(limits.MaxSize), Flag: "--max-size"}
		}
	}
	return c, nil
}

func (m *Manifest) describe() string {
	if m.ArtifactType == "" && (m.Config.MediaType == oci.MediaTypeImageConfig || m.Config.MediaType == dockerConfig) {
		return "a container image"
	}
	return "an artifact of type " + text.Line(cmp.Or(m.ArtifactType, m.Config.MediaType))
}
