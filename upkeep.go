package plugship

import (
	"cmp"
	"context"
	"time"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/ref"
)

// DefaultKeep is how long a release counts as recent.
const DefaultKeep = 14 * 24 * time.Hour

// PruneOptions adjust [Client.Prune].
type PruneOptions struct {
	// Keep spares what was pulled within that time: [DefaultKeep] if zero, nothing if negative.
	Keep   time.Duration
	DryRun bool
}

// Prune drops what is no longer needed. It keeps each repository's current release, whatever
// any project that uses the cache locks, whatever a server is running from, and anything recent.
func (c *Client) Prune(ctx context.Context, opts PruneOptions) (*cache.Evicted, error) {
	return local.Prune(c.listen(ctx), c.machine, max(cmp.Or(opts.Keep, DefaultKeep), 0), opts.DryRun)
}

// Evict removes from the cache every release that one of the queries covers: all those of a name, a repository
// or a range, or one by version, tag or digest. They need not be intact or trusted.
func (c *Client) Evict(ctx context.Context, queries []string, dryRun bool) (*cache.Evicted, error) {
	var parsed []ref.Query
	for _, query := range queries {
		q, err := ref.ParseQuery(query)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, q)
	}
	return local.Evict(c.listen(ctx), c.machine, parsed, dryRun)
}
