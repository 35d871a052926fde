package plugship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/text"
)

// The bounds on what one release may bring along.
const (
	maxGraphManifests = 2000
	maxGraphBytes     = 64 << 20
	maxGraphDepth     = 8
)

// A graph is a manifest with all that it holds and all that is attached to it.
type graph struct {
	manifest  *artifact.Manifest
	children  []*graph
	referrers []*graph
	tagged    map[string]*artifact.Manifest // cosign's older attachments, by tag
}

type gatherer struct {
	from             remote.Source
	manifests, bytes atomic.Int64
}

func gather(ctx context.Context, from remote.Source, top *artifact.Manifest) (*graph, error) {
	return (&gatherer{from: from}).walk(ctx, top, 0)
}

func (w *gatherer) walk(ctx context.Context, m *artifact.Manifest, depth int) (*graph, error) {
	if w.manifests.Add(1) > maxGraphManifests || w.bytes.Add(int64(len(m.Raw))) > maxGraphBytes || depth > maxGraphDepth {
		return nil, fmt.Errorf("it brings along more than %d manifests, %s of them or %d levels, the limit", maxGraphManifests, text.Size(maxGraphBytes), maxGraphDepth)
	}
	g := &graph{manifest: m, tagged: map[string]*artifact.Manifest{}}
	var group errgroup.Group
	group.Go(func() (err error) {
		g.children, err = w.walkAll(ctx, m.Manifests, depth, false)
		return err
	})
	group.Go(func() error {
		listed, err := w.from.Referrers(ctx, m.Digest)
		if err == nil {
			g.referrers, err = w.walkAll(ctx, listed, depth, true)
		}
		return err
	})
	var mu sync.Mutex
	for _, kind := range []string{".sig", ".att", ".sbom"} {
		if m.Subject != nil {
			break
		}
		group.Go(func() error {
			tag := strings.TrimSuffix(remote.SignatureTag(m.Digest), ".sig") + kind
			attached, err := optional(w.from.Manifest(ctx, tag))
			if mu.Lock(); attached != nil {
				g.tagged[tag] = attached
			}
			mu.Unlock()
			return err
		})
	}
	return g, group.Wait()
}

// walkAll skips a referrer that is listed but gone, as after a registry's clean-up.
func (w *gatherer) walkAll(ctx context.Context, entries []oci.Descriptor, depth int, mayBeGone bool) ([]*graph, error) {
	if len(entries) > maxGraphManifests {
		return nil, fmt.Errorf("it lists more than %d manifests, the limit", maxGraphManifests)
	}
	graphs := make([]*graph, len(entries))
	errs := each(ctx, len(entries), parallelBlobs/2, func(i int) error {
		m, err := w.from.Manifest(ctx, entries[i].Digest.String())
		if mayBeGone {
			m, err = optional(m, err)
		}
		if m != nil && err == nil {
			graphs[i], err = w.walk(ctx, m, depth+1)
		}
		return err
	})
	return slices.DeleteFunc(graphs, func(g *graph) bool { return g == nil }), cmp.Or(errs...)
}

func (g *graph) visit(do func(*artifact.Manifest)) {
	do(g.manifest)
	for _, m := range g.tagged {
		do(m)
	}
	for _, next := range slices.Concat(g.children, g.referrers) {
		next.visit(do)
	}
}

// blobs lists each blob once. A layer that may not be redistributed stays where its address says.
func (g *graph) blobs() (all []oci.Descriptor) {
	seen := map[digest.Digest]bool{}
	g.visit(func(m *artifact.Manifest) {
		for _, blob := range m.Blobs() {
			if !seen[blob.Digest] && len(blob.URLs) == 0 {
				seen[blob.Digest], all = true, append(all, blob)
			}
		}
	})
	return all
}

// remembering asks its source each question once.
type remembering struct {
	remote.Source
	manifests, referrers sync.Map
}

func once[T any](known *sync.Map, key string, ask func() (T, error)) (T, error) {
	answer, _ := known.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}

func (r *remembering) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	return once(&r.manifests, name, func() (*artifact.Manifest, error) { return r.Source.Manifest(ctx, name) })
}

func (r *remembering) Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	return once(&r.referrers, subject.String(), func() ([]oci.Descriptor, error) { return r.Source.Referrers(ctx, subject) })
}
