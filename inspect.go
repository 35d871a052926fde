package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
)

// Verified is a plugin that passed every check of a pull, with its Signers and, for each rule, one of the Decisions.
type Verified = release.Verified

// Verify makes every check of a pull, on what the source holds now, and keeps nothing.
// Given a bundle or a layout, it checks every release in it, and every blob of each.
func (c *Client) Verify(ctx context.Context, query string, opts PullOptions) ([]Verified, error) {
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) ([]Verified, error) {
		if path, isLayout := remote.WholeLayout(query); isLayout {
			return job.VerifyLayout(ctx, path, opts)
		}
		request, err := requestFor(job, query, opts)
		if err != nil {
			return nil, err
		}
		verified, err := job.Verify(ctx, request)
		if err != nil {
			return nil, err
		}
		return []Verified{verified}, nil
	})
}

// IsLayout reports an argument that names a whole bundle or layout, and no release in it.
func IsLayout(argument string) bool {
	_, isLayout := remote.WholeLayout(argument)
	return isLayout
}

// A Preview is a [Located] plugin to look at, and perhaps not one to trust. Close it when done.
type Preview = local.Preview

// Preview gives what [Client.Open] does, except that a reference is resolved at its source, as a pull
// would. Unless that release is in the cache, it is fetched into a temporary folder: a rule that
// covers it is enforced, and without one it is not verified. A folder, named by its path or
// by a link, has only the files that would ship from it with the options in files.
func (c *Client) Preview(
	ctx context.Context, query string, load plugin.LoadOptions, files plan.Options, opts PullOptions,
) (*Preview, error) {
	q, err := ref.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	if q.Kind != ref.ByPath {
		return withJob(ctx, c, func(ctx context.Context, job *release.Job) (*Preview, error) {
			return local.Look(ctx, job, q, files, opts)
		})
	}
	files.Limits = c.machine.Limits
	return local.AsShipped(ctx, c.Cache(), query, files, load)
}

// A Carried release is one in a bundle or a layout. Nothing in it is verified.
type Carried = release.Carried

// Contents lists a bundle or a layout.
func (c *Client) Contents(ctx context.Context, layout string) ([]Carried, error) {
	path, isLayout := remote.WholeLayout(layout)
	if !isLayout {
		return nil, fault.New(fault.Usage, "%s is not a bundle or a layout", layout)
	}
	return c.machine.Contents(c.listen(ctx), path)
}
