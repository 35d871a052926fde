package plugship

import (
	"context"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plan"
)

// PullOptions say what a caller demands, on top of the trust policy: Signers of which any one suffices, or
// AllowUnsigned, and perhaps the plugin's Name or AllowDowngrade. With the zero value only the policy can allow a pull.
type PullOptions = release.Options

// Pull verifies a plugin and unpacks it into the cache. Nothing is unpacked before its signature holds.
// What is cached already is verified again, and repaired if it is damaged. A range passes over denied releases.
//
// What only the enclosing project's rules admit is found only inside that project.
func (c *Client) Pull(ctx context.Context, query string, opts PullOptions) (*Located, error) {
	pulled, err := c.PullAll(ctx, []string{query}, opts)
	if err != nil {
		return nil, err
	}
	return pulled[0], nil
}

// PullAll pulls several plugins at once. It gives those that succeeded, in order, beside the errors of the rest.
func (c *Client) PullAll(ctx context.Context, queries []string, opts PullOptions) ([]*Located, error) {
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) ([]*Located, error) {
		var requests []release.Request
		for _, query := range queries {
			request, err := requestFor(job, query, opts)
			if err != nil {
				return nil, err
			}
			requests = append(requests, request)
		}
		return job.Pull(ctx, requests)
	})
}

func requestFor(job *release.Job, query string, opts PullOptions) (release.Request, error) {
	r, err := local.Refer(job, query)
	if err != nil {
		return release.Request{}, err
	}
	return job.Request(r, opts)
}

// Pack puts a plan into the cache as a pull would, and gives it no name but its digest.
func (c *Client) Pack(ctx context.Context, p *plan.Plan, opts artifact.PackOptions) (*Located, error) {
	return c.machine.Pack(c.listen(ctx), p, opts)
}

// A Version is one Tag of a repository, and says whether it is the Default and whether it is Cached.
type Version = release.Version

// Versions lists a repository's version tags within the query's range, highest first.
// With no range, its other tags follow.
func (c *Client) Versions(ctx context.Context, query string) ([]Version, error) {
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) ([]Version, error) {
		r, err := local.Refer(job, query)
		if err != nil {
			return nil, err
		}
		return job.Versions(ctx, r)
	})
}
