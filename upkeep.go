package plugship

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/project"
)

// DefaultKeep is how long a release counts as recent.
const DefaultKeep = 14 * 24 * time.Hour

// PruneOptions adjust [Client.Prune].
type PruneOptions struct {
	// Keep spares what was pulled within that time: [DefaultKeep] if zero, nothing if negative.
	Keep   time.Duration
	DryRun bool
}

// Prune drops what is no longer needed. It keeps each repository's current
// release, whatever a known project locks, and anything recent.
func (c *Client) Prune(ctx context.Context, opts PruneOptions) (*cache.Evicted, error) {
	if opts.Keep == 0 {
		opts.Keep = DefaultKeep
	}
	// The projects are read once writers are shut out, so a sync that ends meanwhile is counted.
	var locked map[digest.Digest]bool
	return c.cache.Evict(ctx, cache.EvictOptions{
		DryRun: opts.DryRun,
		Prepare: func() (err error) {
			locked, err = c.lockedDigests()
			return err
		},
		Drop: func(r *cache.Record, release cache.Release) bool {
			return release.Digest != r.Current && !locked[release.Digest] && time.Since(release.Pulled) > opts.Keep
		},
	})
}

func (c *Client) lockedDigests() (map[digest.Digest]bool, error) {
	approvals, err := c.approvals().all()
	locked := map[digest.Digest]bool{}
	for _, a := range approvals {
		lock, unread := project.ReadLock(a.Dir)
		if unread != nil {
			// It may be in the middle of a merge.
			lock = new(project.Lock)
			for _, d := range a.Digests {
				locked[d] = true
			}
		}
		for _, p := range lock.Plugins {
			locked[p.Digest] = true
		}
	}
	return locked, err
}

// Evict removes from the cache the releases that each query names: all those of a
// name or a repository, or one by version, tag or digest. They need not be intact or trusted.
func (c *Client) Evict(ctx context.Context, queries []string, dryRun bool) (*cache.Evicted, error) {
	return c.cache.Evict(ctx, cache.EvictOptions{
		DryRun: dryRun, Forget: true,
		Prepare: func() error {
			records, _ := c.cache.Records()
			for _, query := range queries {
				if !slices.ContainsFunc(records, func(r *cache.Record) bool {
					return slices.ContainsFunc(r.Releases, func(release cache.Release) bool { return names(query, r, release) })
				}) {
					return fault.New(fault.NotFound, "%s is not in the cache; see what is: plugship list", query)
				}
			}
			return nil
		},
		Drop: func(r *cache.Record, release cache.Release) bool {
			return slices.ContainsFunc(queries, func(query string) bool { return names(query, r, release) })
		},
	})
}

func names(query string, r *cache.Record, release cache.Release) bool {
	if ref, err := remote.ParseReference(query); err == nil {
		return ref.Name() == r.Repository && (ref == ref.Bare() || ref.Digest == release.Digest || ref.Digest == "" && cachedTags(r)[ref.Tag] == release.Digest)
	}
	name, version, _ := strings.Cut(query, "@")
	return query == release.Digest.String() || name == release.Name && (version == "" || pick(r, name, version) == release.Digest)
}
