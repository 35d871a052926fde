// Package artifact is the OCI form of a plugin. It packs a plan into
// reproducible layers, unpacks layers that it does not trust, and adds a plugin
// to a container image. It never talks to a registry.
package artifact

import (
	"cmp"
	_ "crypto/sha256" // go-digest needs it linked
	"encoding/json"
	"slices"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

const (
	// Type is a plugin's artifactType.
	Type = "application/vnd.plugship.plugin.v1"
	// AnnotationFormat holds the version of plugship's format. It is on the
	// manifest of a plugin, and on the plugin's layer in a container image.
	AnnotationFormat = "dev.plugship.format"

	formatVersion = "1"
)

// A Manifest is an image manifest or an index, with the bytes that its digest covers.
type Manifest struct {
	Digest digest.Digest `json:"-"`
	Raw    []byte        `json:"-"`

	MediaType    string            `json:"mediaType"`
	ArtifactType string            `json:"artifactType"`
	Config       oci.Descriptor    `json:"config"`
	Layers       []oci.Descriptor  `json:"layers"`
	Manifests    []oci.Descriptor  `json:"manifests"`
	Subject      *oci.Descriptor   `json:"subject"`
	Annotations  map[string]string `json:"annotations"`
}

// ParseManifest reads a manifest. Every digest in the result is safe to use as a file name.
func ParseManifest(raw []byte) (*Manifest, error) {
	if len(raw) > text.MaxDocument {
		return nil, fault.New(fault.Invalid, "the manifest is larger than %s, the limit", text.Size(text.MaxDocument))
	}
	m := &Manifest{Digest: digest.FromBytes(raw), Raw: raw}
	if err := json.Unmarshal(raw, m); err != nil {
		return nil, fault.New(fault.Invalid, "manifest %s is malformed: %w", m.Digest, err)
	}
	// The OCI specification lets a manifest leave out its media type.
	if m.IsIndex() {
		m.MediaType = cmp.Or(m.MediaType, oci.MediaTypeImageIndex)
	} else {
		m.MediaType = cmp.Or(m.MediaType, oci.MediaTypeImageManifest)
	}
	if err := m.checkDescriptors(); err != nil {
		return nil, err
	}
	return m, nil
}

// checkDescriptors refuses a manifest that names anything by a malformed digest or a negative size.
func (m *Manifest) checkDescriptors() error {
	named := slices.Concat(m.Blobs(), m.Manifests)
	if m.Subject != nil {
		named = append(named, *m.Subject)
	}
	for _, d := range named {
		if CheckDigest(d.Digest) != nil || d.Size < 0 {
			return fault.New(fault.Invalid,
				"manifest %s names %.100q of size %d, which is not a SHA-256 digest with a size",
				m.Digest, string(d.Digest), d.Size)
		}
	}
	return nil
}

// NewManifest makes an image manifest.
func NewManifest(m oci.Manifest) (*Manifest, error) {
	m.Versioned = specs.Versioned{SchemaVersion: 2}
	m.MediaType = oci.MediaTypeImageManifest
	return encode(m)
}

// NewIndex makes an index of the given manifests.
func NewIndex(manifests []oci.Descriptor) (*Manifest, error) {
	return encode(oci.Index{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: oci.MediaTypeImageIndex,
		Manifests: manifests,
	})
}

func encode[T oci.Manifest | oci.Index](document T) (*Manifest, error) {
	raw, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return ParseManifest(raw)
}

// IsIndex reports whether the manifest lists other manifests in place of layers.
func (m *Manifest) IsIndex() bool { return m.Config.Digest == "" && m.Layers == nil }

// Descriptor points to the manifest.
func (m *Manifest) Descriptor() oci.Descriptor {
	return oci.Descriptor{MediaType: m.MediaType, Digest: m.Digest, Size: int64(len(m.Raw))}
}

// Listing is the manifest's entry in a list of referrers.
func (m *Manifest) Listing() oci.Descriptor {
	d := m.Descriptor()
	d.ArtifactType = cmp.Or(m.ArtifactType, m.Config.MediaType)
	d.Annotations = m.Annotations
	return d
}

// Blobs lists the config and the layers.
func (m *Manifest) Blobs() []oci.Descriptor {
	if m.IsIndex() {
		return nil
	}
	return append([]oci.Descriptor{m.Config}, m.Layers...)
}
