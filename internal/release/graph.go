package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// The bounds on what one release may bring along.
const (
	maxGraphManifests = 2000
	maxGraphBytes     = 64 << 20
	maxGraphDepth     = 8
)

// A Graph is a manifest with all that it holds and all that is attached to it.
type Graph struct {
	Manifest  *artifact.Manifest
	Children  []*Graph
	Referrers []*Graph
	Legacy    []Legacy
}

// Legacy is an attachment in cosign's older form, which a tag holds.
type Legacy struct {
	Tag      string
	Manifest *artifact.Manifest
}

// Walk reads the graph under a manifest.
func Walk(ctx context.Context, source remote.Source, top *artifact.Manifest) (*Graph, error) {
	w := &walker{source: source}
	if err := w.count(top, 0); err != nil {
		return nil, err
	}
	return w.walk(ctx, top, 0)
}

// BlobsAt lists the blobs of the release that a reference names exactly, and of all that is attached to it.
func BlobsAt(ctx context.Context, source remote.Source, r ref.Reference) ([]oci.Descriptor, error) {
	top, err := source.Manifest(ctx, r.Target())
	if err != nil {
		return nil, err
	}
	graph, err := Walk(ctx, source, top)
	if err != nil {
		return nil, err
	}
	return graph.Blobs(), nil
}

type walker struct {
	source           remote.Source
	manifests, bytes atomic.Int64
	isOverBounds     atomic.Bool
}

var errTooMuch = fmt.Errorf("it brings along more than %d manifests, %s of them or %d levels, the limit",
	maxGraphManifests, text.Size(maxGraphBytes), maxGraphDepth)

// fetch counts each manifest that it reads. Once a bound is passed it reads no more, on any branch.
func (w *walker) fetch(ctx context.Context, name string, depth int, mayBeGone bool) (*artifact.Manifest, error) {
	if w.isOverBounds.Load() {
		return nil, errTooMuch
	}
	m, err := w.source.Manifest(ctx, name)
	if mayBeGone && errors.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return m, w.count(m, depth)
}

func (w *walker) count(m *artifact.Manifest, depth int) error {
	manifests := w.manifests.Add(1)
	bytes := w.bytes.Add(int64(len(m.Raw)))
	if manifests > maxGraphManifests || bytes > maxGraphBytes || depth > maxGraphDepth {
		w.isOverBounds.Store(true)
		return errTooMuch
	}
	return nil
}

func (w *walker) walk(ctx context.Context, m *artifact.Manifest, depth int) (*Graph, error) {
	// Each goroutine fills a field of its own.
	g := &Graph{Manifest: m}
	var group errgroup.Group
	group.Go(func() (err error) {
		g.Children, err = w.walkAll(ctx, digestsOf(m.Manifests), depth, false)
		return err
	})
	group.Go(func() (err error) {
		g.Referrers, err = w.walkReferrers(ctx, m.Digest, depth)
		return err
	})
	if m.Subject == nil {
		group.Go(func() (err error) {
			g.Legacy, err = w.legacy(ctx, m.Digest)
			return err
		})
	}
	return g, group.Wait()
}

func digestsOf(entries []oci.Descriptor) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Digest.String()
	}
	return names
}

func (w *walker) walkReferrers(ctx context.Context, subject digest.Digest, depth int) ([]*Graph, error) {
	listed, err := w.source.Referrers(ctx, subject)
	if err != nil {
		return nil, err
	}
	// The tags are listed while the referrers are read, so that they add no round trip.
	var unlisted []*Graph
	var group errgroup.Group
	group.Go(func() error {
		tags, err := w.source.Unlisted(ctx, subject, listed)
		if err == nil {
			unlisted, err = w.walkAll(ctx, tags, depth, true)
		}
		return err
	})
	referrers, err := w.walkAll(ctx, digestsOf(listed), depth, true)
	if unlistedErr := group.Wait(); err == nil {
		err = unlistedErr
	}
	return append(referrers, unlisted...), err
}

// walkAll takes tags or digests. A referrer may be listed and gone, as after a registry's clean-up.
func (w *walker) walkAll(ctx context.Context, names []string, depth int, mayBeGone bool) ([]*Graph, error) {
	if len(names) > maxGraphManifests {
		return nil, fmt.Errorf("it lists more than %d manifests, the limit", maxGraphManifests)
	}
	graphs, errs := parallel.Map(ctx, parallel.Blobs/2, names, func(name string) (*Graph, error) {
		m, err := w.fetch(ctx, name, depth+1, mayBeGone)
		if m == nil || err != nil {
			return nil, err
		}
		return w.walk(ctx, m, depth+1)
	})
	return slices.DeleteFunc(graphs, func(g *Graph) bool { return g == nil }), parallel.First(errs)
}

func (w *walker) legacy(ctx context.Context, subject digest.Digest) ([]Legacy, error) {
	found, errs := parallel.Map(ctx, parallel.Blobs, ref.LegacyTags(subject), func(tag string) (Legacy, error) {
		m, err := w.fetch(ctx, tag, 0, true)
		return Legacy{tag, m}, err
	})
	return slices.DeleteFunc(found, func(l Legacy) bool { return l.Manifest == nil }), parallel.First(errs)
}

// all gives the graph and every graph under it.
func (g *Graph) all() []*Graph {
	graphs := []*Graph{g}
	for _, next := range slices.Concat(g.Children, g.Referrers) {
		graphs = append(graphs, next.all()...)
	}
	return graphs
}

// Attachments counts the signatures, attestations and the like.
func (g *Graph) Attachments() (count int) {
	for _, node := range g.all() {
		count += len(node.Referrers) + len(node.Legacy)
	}
	return count
}

// Blobs lists each blob once. A layer that may not be redistributed stays where its address says.
func (g *Graph) Blobs() []oci.Descriptor {
	var named []oci.Descriptor
	for _, node := range g.all() {
		named = append(named, node.Manifest.Blobs()...)
		for _, legacy := range node.Legacy {
			named = append(named, legacy.Manifest.Blobs()...)
		}
	}
	var blobs []oci.Descriptor
	seen := map[digest.Digest]bool{}
	for _, blob := range named {
		if !seen[blob.Digest] && len(blob.URLs) == 0 {
			seen[blob.Digest] = true
			blobs = append(blobs, blob)
		}
	}
	return blobs
}
