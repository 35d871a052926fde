package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

func TestTheBoundsOnAGraph(t *testing.T) {
	largest := make([]byte, text.MaxDocument)
	for name, c := range map[string]struct {
		most int
		// build makes a graph of size n.
		build func(s *memory, top *artifact.Manifest, n int)
	}{
		"manifests": {maxGraphManifests, func(s *memory, top *artifact.Manifest, n int) {
			for i := range n - 1 {
				s.attach(top.Digest, fmt.Sprint(i))
			}
		}},
		"bytes": {maxGraphBytes, func(s *memory, top *artifact.Manifest, n int) {
			for ; n > 0; n -= len(largest) {
				s.attach(top.Digest, fmt.Sprint(n)).Raw = largest[:min(n, len(largest))]
			}
		}},
		"levels of referrers": {maxGraphDepth, func(s *memory, top *artifact.Manifest, n int) {
			for i := range n {
				top = s.attach(top.Digest, fmt.Sprint(i))
			}
		}},
		"levels of indexes": {maxGraphDepth, func(s *memory, top *artifact.Manifest, n int) {
			for i := range n {
				child := s.add(fmt.Sprint(i))
				top.Manifests = []oci.Descriptor{child.Descriptor()}
				top = child
			}
		}},
		"listed referrers that are gone": {maxGraphManifests, func(s *memory, top *artifact.Manifest, n int) {
			s.referrers[top.Digest] = slices.Repeat([]oci.Descriptor{{Digest: someDigest}}, n)
		}},
		"unlisted referrers that are gone": {maxGraphManifests, func(s *memory, top *artifact.Manifest, n int) {
			s.unlisted[top.Digest] = slices.Repeat([]string{"gone"}, n)
		}},
	} {
		for n, says := range map[int]string{c.most: "", c.most + 1: "the limit"} {
			source := newMemory()
			top := source.add("top")
			c.build(source, top, n)
			_, err := Walk(t.Context(), source, top)
			wantError(t, fmt.Sprint(n, " ", name), err, says)
		}
	}
}

func TestAGraphThatLoopsEnds(t *testing.T) {
	source := newMemory()
	top := source.add("top")
	source.referrers[top.Digest] = []oci.Descriptor{top.Descriptor()}
	_, err := Walk(t.Context(), source, top)
	wantError(t, "its own referrer", err, "the limit")
}

func blobNamed(name string) oci.Descriptor { return oci.Descriptor{Digest: digest.Digest(name)} }

// signedIndex has a platform, and an attachment of every form.
func signedIndex() (*memory, *artifact.Manifest) {
	source := newMemory()
	top := source.add("top")
	foreign := oci.Descriptor{Digest: "foreign", URLs: []string{"https://vendor.example/layer"}}
	platform := source.add("platform", blobNamed("layer"), foreign)
	top.Manifests = []oci.Descriptor{platform.Descriptor()}
	source.attach(platform.Digest, "listed", blobNamed("listed"), blobNamed("layer"))
	source.referrers[top.Digest] = []oci.Descriptor{{Digest: digest.FromString("gone")}}
	source.unlisted[top.Digest] = []string{"dropped"}
	source.manifests["dropped"] = source.add("unlisted", blobNamed("unlisted"))
	source.manifests[ref.SignatureTag(top.Digest)] = source.add("legacy", blobNamed("legacy"))
	for _, m := range source.manifests {
		if !m.IsIndex() {
			m.Config = blobNamed("config")
		}
	}
	return source, top
}

func TestAGraphHoldsAllThatIsAttached(t *testing.T) {
	source, top := signedIndex()
	graph := must.Get(Walk(t.Context(), source, top))
	want := []string{"config", "layer", "legacy", "listed", "unlisted"}
	if got := slices.Sorted(slices.Values(digestsOf(graph.Blobs()))); !slices.Equal(got, want) {
		t.Errorf("the blobs are %q, want %q", got, want)
	}
	if got := graph.Attachments(); got != 3 {
		t.Errorf("it has %d attachments, want 3", got)
	}
}

func TestAGraphIsWholeOrAnError(t *testing.T) {
	broken := errors.New("the registry went away")
	platform := digest.FromString("platform").String()
	for failing, err := range map[string]error{
		"Referrers":                          broken,
		"Unlisted":                           broken,
		"dropped":                            broken,
		digest.FromString("listed").String(): broken,
		ref.SignatureTag(digest.FromString("top")): broken,
		platform: fault.NotFound, // Only an attachment may be gone.
	} {
		source, top := signedIndex()
		source.failures[failing] = err
		if _, got := Walk(t.Context(), source, top); !errors.Is(got, err) {
			t.Errorf("%s: got %v, want %v", failing, got, err)
		}
	}
}

type counting struct {
	*memory
	reads atomic.Int64
}

func (s *counting) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	s.reads.Add(1)
	return s.memory.Manifest(ctx, name)
}

func TestAWalkStopsAtTheFirstBound(t *testing.T) {
	source := &counting{memory: newMemory()}
	top := source.add("leaf")
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		index := source.add(name)
		index.Manifests = slices.Repeat([]oci.Descriptor{top.Descriptor()}, maxGraphManifests)
		top = index
	}
	_, err := Walk(t.Context(), source, top)
	wantError(t, "nested indexes", err, "the limit")
	if reads := source.reads.Load(); reads > 20*maxGraphManifests {
		t.Errorf("it read %d manifests", reads)
	}
}

func TestOlderSignaturesCountTowardsTheBounds(t *testing.T) {
	source := newMemory()
	top := source.add("release")
	huge := &artifact.Manifest{Raw: make([]byte, maxGraphBytes/2)}
	for _, tag := range ref.LegacyTags(top.Digest) {
		source.manifests[tag] = huge
	}
	_, err := Walk(t.Context(), source, top)
	wantError(t, "three huge manifests", err, "the limit")
}
