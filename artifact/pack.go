package artifact

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/secret"
	"github.com/plugship/plugship/plan"
)

// PackOptions adjust an artifact's manifest. They never change its layers.
type PackOptions struct {
	// PlainImage leaves out artifactType, for registries that refuse types they do not know.
	PlainImage bool
	// Version stamps a plugin whose manifest has none.
	Version string
	// Annotations are added to the manifest. They cannot replace the plugin's own.
	// The source's URL loses its user information, query and fragment.
	Annotations map[string]string
	// OnLayer is called, from several goroutines, with each layer as soon as it is packed.
	OnLayer func(Blob)
}

// Packed is a plugin in OCI form. Large layers wait in temporary files until Close.
type Packed struct {
	Manifest *Manifest
	Config   Blob
	Layers   []Blob
	DiffIDs  []digest.Digest // of each layer before compression

	spools []*spool
}

// Close frees the layers.
func (p *Packed) Close() {
	for _, s := range p.spools {
		s.Close()
	}
}

// Release gives the name and version under which a plan is published. Either may be empty.
func Release(p *plan.Plan, stamp string) (name, version string, err error) {
	if err := p.Findings.Err(false); err != nil {
		return "", "", err
	}
	m, err := p.Plugin.Manifest()
	if err != nil {
		return "", "", err
	}
	hasBoth := stamp != "" && m.Version != ""
	if hasBoth && stamp != m.Version {
		return "", "", fault.New(fault.Usage,
			"%s gives version %q, so the release cannot be stamped %q; change it there",
			p.Plugin.Path(m.File), m.Version, stamp)
	}
	return m.Name, cmp.Or(m.Version, stamp), nil
}

// Pack turns a plan into an artifact, whose digest depends only on the files'
// paths, bytes and executable bits, and on opts.
func Pack(ctx context.Context, p *plan.Plan, opts PackOptions) (*Packed, error) {
	annotations, err := annotate(p, opts)
	if err != nil {
		return nil, err
	}
	packed, err := packLayers(ctx, cutIntoLayers(p.Files), "", opts.OnLayer)
	if err != nil {
		return nil, err
	}
	if err := packed.addManifest(annotations, opts.PlainImage); err != nil {
		packed.Close()
		return nil, err
	}
	return packed, nil
}

// addManifest makes the config and the manifest for the layers.
func (p *Packed) addManifest(annotations map[string]string, plainImage bool) error {
	// An image config has to name a platform. A fixed one gives the same digest on every machine.
	config, err := json.Marshal(oci.Image{
		Platform: oci.Platform{OS: "linux", Architecture: "amd64"},
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: p.DiffIDs},
	})
	if err != nil {
		return err
	}
	p.Config = NewBlob(oci.MediaTypeImageConfig, config)

	manifest := oci.Manifest{Config: p.Config.Descriptor, Annotations: annotations}
	if !plainImage {
		manifest.ArtifactType = Type
	}
	for _, layer := range p.Layers {
		// The oras command saves a layer under its title, and skips a layer that has none.
		title := fmt.Sprintf("plugin-%.12s.tar.gz", layer.Digest.Encoded())
		descriptor := layer.Descriptor
		descriptor.Annotations = map[string]string{oci.AnnotationTitle: title}
		manifest.Layers = append(manifest.Layers, descriptor)
	}
	p.Manifest, err = NewManifest(manifest)
	return err
}

// annotate gives the caller's annotations with the plugin's own on top. Empty ones are left out.
func annotate(p *plan.Plan, opts PackOptions) (map[string]string, error) {
	name, version, err := Release(p, opts.Version)
	if err != nil {
		return nil, err
	}
	m, _ := p.Plugin.Manifest() // Release has loaded it without an error.
	annotations := map[string]string{}
	maps.Copy(annotations, opts.Annotations)
	// CI systems put a token in a clone's URL.
	annotations[oci.AnnotationSource] = secret.PublicAddress(annotations[oci.AnnotationSource])
	annotations[AnnotationFormat] = formatVersion
	annotations[oci.AnnotationTitle] = name
	annotations[oci.AnnotationVersion] = version
	// Free text is shortened, because some registries take only small manifests.
	annotations[oci.AnnotationDescription] = fmt.Sprintf("%.512s", m.Description)
	annotations[oci.AnnotationLicenses] = fmt.Sprintf("%.256s", m.License)
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations, nil
}
