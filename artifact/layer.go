package artifact

import (
	"archive/tar"
	"context"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/plan"
)

const (
	// gzipLevel is part of the format: changing it changes every digest.
	gzipLevel = 5
	// maxParallelLayers bounds the memory that compressors and spools take on a machine with many cores.
	maxParallelLayers = 16
)

// packLayers packs each group of files as one layer, with prefix before every path.
//
// The layers are packed in parallel and need no lock. Each goroutine has its own spool and writes only its own
// element of Layers and DiffIDs. Nothing else reads those elements, or closes a spool, until Wait has returned.
func packLayers(ctx context.Context, groups []fileGroup, prefix string, onLayer func(Blob)) (*Packed, error) {
	packed := &Packed{
		Layers:  make([]Blob, len(groups)),
		DiffIDs: make([]digest.Digest, len(groups)),
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), maxParallelLayers))
	for i, group := range groups {
		out := new(spool)
		packed.spools = append(packed.spools, out)
		workers.Go(func() error {
			layer, diffID, err := packLayer(ctx, group.files, prefix, out)
			if err != nil {
				return err
			}
			packed.Layers[i] = layer
			packed.DiffIDs[i] = diffID
			if onLayer != nil {
				onLayer(layer)
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		packed.Close()
		return nil, err
	}
	return packed, nil
}

// compressors saves each layer from allocating a compressor's large tables.
var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzipLevel) // Only an invalid level is an error.
	return compressor
}}

// packLayer writes files to out as a tar+gzip archive, and gives the layer and its diff ID.
func packLayer(ctx context.Context, files []plan.File, prefix string, out *spool) (Blob, digest.Digest, error) {
	compressed := digest.SHA256.Digester()
	uncompressed := digest.SHA256.Digester()
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(io.MultiWriter(out, compressed.Hash()))

	archive := tar.NewWriter(io.MultiWriter(contextWriter{ctx}, compressor, uncompressed.Hash()))
	for _, f := range files {
		if err := f.WriteTar(archive, prefix); err != nil {
			return Blob{}, "", err
		}
	}
	if err := archive.Close(); err != nil {
		return Blob{}, "", err
	}
	if err := compressor.Close(); err != nil {
		return Blob{}, "", err
	}
	if err := out.Flush(); err != nil {
		return Blob{}, "", err
	}
	descriptor := oci.Descriptor{MediaType: oci.MediaTypeImageLayerGzip, Digest: compressed.Digest(), Size: out.size}
	return Blob{Descriptor: descriptor, Open: out.Open}, uncompressed.Digest(), nil
}

// A contextWriter discards what it is given, and fails once its context ends.
// As part of an [io.MultiWriter], it stops a long copy.
type contextWriter struct{ ctx context.Context }

func (w contextWriter) Write(p []byte) (int, error) { return len(p), w.ctx.Err() }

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
	// A small layer can decompress to a huge one, so reading stops well past the size of any allowed plugin.
	maxSize := 2 * limits.OrDefault().MaxSize
	return digest.FromReader(io.LimitReader(content, maxSize))
}
