package release

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/remote"
)

// cacheFirst spares a request for whatever the cache holds whole under its digest.
type cacheFirst struct {
	remote.Source
	cache *cache.Cache
}

// CacheFirst reads from a cache what it holds, and the rest from source.
func CacheFirst(source remote.Source, c *cache.Cache) remote.Source { return cacheFirst{source, c} }

func (s cacheFirst) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	if d := digest.Digest(name); artifact.CheckDigest(d) == nil {
		if m, err := s.cache.Manifest(d); err == nil {
			return m, nil
		}
	}
	return s.Source.Manifest(ctx, name)
}

func (s cacheFirst) Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	if s.cache.Holds(blob) {
		return s.cache.Blob(blob).Open()
	}
	return s.Source.Open(ctx, blob)
}

func notCached(what string) error {
	return fault.New(fault.NotFound, "%s is not in the cache, and this is offline; pull it once with a connection",
		what)
}

// nothing is the source behind the cache, where there is no other.
type nothing struct{}

func (nothing) Manifest(_ context.Context, name string) (*artifact.Manifest, error) {
	return nil, notCached(name)
}

func (nothing) Open(_ context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	return nil, notCached("blob " + blob.Digest.String())
}

func (nothing) Tags(context.Context) ([]string, error) { return nil, notCached("it") }

func (nothing) Referrers(context.Context, digest.Digest) ([]oci.Descriptor, error) {
	return nil, errors.New("they are not all in the cache, and this is offline; pull it once with a connection")
}

func (nothing) Unlisted(context.Context, digest.Digest, []oci.Descriptor) ([]string, error) {
	return nil, nil
}

// offline stands in for a registry, with the names that were pulled from one repository.
type offline struct {
	nothing
	job     *Job
	request Request
}

func (o offline) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	if artifact.CheckDigest(digest.Digest(name)) == nil {
		return o.nothing.Manifest(ctx, name)
	}
	d, cached := o.request.History.CachedTags()[name]
	if !cached {
		return nil, notCached("tag " + name)
	}
	return o.job.Cache.Manifest(d)
}

func (o offline) Tags(ctx context.Context) ([]string, error) {
	if tags := o.request.History.CachedTags(); len(tags) > 0 {
		return slices.Collect(maps.Keys(tags)), nil
	}
	return o.nothing.Tags(ctx)
}

func (o offline) Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	release, _ := o.job.served(o.request, subject)
	if !release.Searched {
		return o.nothing.Referrers(ctx, subject)
	}
	var stored []oci.Descriptor
	for _, d := range release.Signatures {
		stored = append(stored, oci.Descriptor{Digest: d})
	}
	return stored, nil
}

// memo asks its source each question once.
type memo struct {
	remote.Source
	manifests, referrers sync.Map // of the func that gives the answer
}

// Memo makes a source give the same answer each time, so that what is checked is what is then used.
// The first caller's context is the one that is asked with.
func Memo(source remote.Source) remote.Source { return &memo{Source: source} }

func once[T any](known *sync.Map, key string, ask func() (T, error)) (T, error) {
	answer, _ := known.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}

func (m *memo) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	return once(&m.manifests, name, func() (*artifact.Manifest, error) { return m.Source.Manifest(ctx, name) })
}

func (m *memo) Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	return once(&m.referrers, subject.String(), func() ([]oci.Descriptor, error) {
		return m.Source.Referrers(ctx, subject)
	})
}
