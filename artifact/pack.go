package artifact

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
)

// The level is part of the format: changing it changes every digest.
const gzipLevel = 5

// PackOptions adjust an artifact's manifest. They never change its layers.
type PackOptions struct {
	// PlainImage leaves out artifactType, for registries that refuse types they do not know.
	PlainImage bool
	// Version stamps a plugin whose manifest has none.
	Version string
	// Annotations are added to the manifest. They cannot replace the plugin's own.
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

// Release gives the name and version under which a plan is published. Either may be empty.
func Release(p *plan.Plan, stamp string) (name, version string, err error) {
	if err := p.Findings.Err(false); err != nil {
		return "", "", err
	}
	m, err := p.Plugin.Manifest()
	if err != nil {
		return "", "", err
	}
	if stamp != "" && m.Version != "" && stamp != m.Version {
		return "", "", fault.New(fault.Usage, "%s gives version %q, so the release cannot be stamped %q; change it there", p.Plugin.Path(m.File), m.Version, stamp)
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
	packed, err := packLayers(ctx, cut(p.Files), "", opts.OnLayer)
	if err != nil {
		return nil, err
	}
	manifest := oci.Manifest{ArtifactType: Type, Annotations: annotations}
	if opts.PlainImage {
		manifest.ArtifactType = ""
	}
	for _, layer := range packed.Layers {
		layer.Annotations = map[string]string{oci.AnnotationTitle: fmt.Sprintf("plugin-%.12s.tar.gz", layer.Digest.Encoded())}
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
	}
	config, err := json.Marshal(oci.Image{Platform: oci.Platform{OS: "linux", Architecture: "amd64"}, RootFS: oci.RootFS{Type: "layers", DiffIDs: packed.DiffIDs}})
	if err == nil {
		packed.Config = NewBlob(oci.MediaTypeImageConfig, config)
		manifest.Config = packed.Config.Descriptor
		packed.Manifest, err = NewManifest(manifest)
	}
	if err != nil {
		packed.Close()
		return nil, err
	}
	return packed, nil
}

func annotate(p *plan.Plan, opts PackOptions) (map[string]string, error) {
	name, version, err := Release(p, opts.Version)
	if err != nil {
		return nil, err
	}
	m, _ := p.Plugin.Manifest()
	annotations := map[string]string{}
	maps.Copy(annotations, opts.Annotations)
	maps.Copy(annotations, map[string]string{
		AnnotationFormat:      formatVersion,
		oci.AnnotationTitle:   name,
		oci.AnnotationVersion: version,
		// Some registries take only small manifests.
		oci.AnnotationDescription: fmt.Sprintf("%.512s", m.Description),
		oci.AnnotationLicenses:    fmt.Sprintf("%.256s", m.License),
	})
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations, nil
}

func packLayers(ctx context.Context, runs []run, prefix string, onLayer func(Blob)) (*Packed, error) {
	packed := &Packed{Layers: make([]Blob, len(runs)), DiffIDs: make([]digest.Digest, len(runs))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	for i, r := range runs {
		out := new(spool)
		packed.spools = append(packed.spools, out)
		group.Go(func() (err error) {
			if packed.Layers[i], packed.DiffIDs[i], err = packLayer(ctx, r.files, prefix, out); err == nil && onLayer != nil {
				onLayer(packed.Layers[i])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		packed.Close()
		return nil, err
	}
	return packed, nil
}

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzipLevel)
	return compressor
}}

func packLayer(ctx context.Context, files []plan.File, prefix string, out *spool) (Blob, digest.Digest, error) {
	compressed, plain := digest.SHA256.Digester(), digest.SHA256.Digester()
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(io.MultiWriter(out, compressed.Hash()))
	archive := tar.NewWriter(io.MultiWriter(cancellable{ctx}, compressor, plain.Hash()))
	for _, f := range files {
		if err := f.WriteTar(archive, prefix); err != nil {
			return Blob{}, "", err
		}
	}
	err := cmp.Or(archive.Close(), compressor.Close(), out.Flush())
	return Blob{oci.Descriptor{MediaType: oci.MediaTypeImageLayerGzip, Digest: compressed.Digest(), Size: out.size}, out.Open}, plain.Digest(), err
}

// cancellable fails once its context ends, which stops a long copy.
type cancellable struct{ ctx context.Context }

func (c cancellable) Write(p []byte) (int, error) { return len(p), c.ctx.Err() }

// Close frees the layers.
func (p *Packed) Close() {
	for _, s := range p.spools {
		s.Close()
	}
}

// DiffID gives the digest of a gzip layer's content.
func DiffID(layer Blob, limits plan.Limits) (digest.Digest, error) {
	r, err := layer.Open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := gzip.NewReader(Verified(r, layer.Descriptor))
	if err != nil {
		return "", err
	}
	return digest.FromReader(io.LimitReader(content, 2*limits.OrDefault().MaxSize))
}
