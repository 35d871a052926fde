package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/project"
)

// UpdateOptions adjust [Client.Update]. The zero value refuses a release that adds or changes what runs.
type UpdateOptions struct {
	ProjectOptions
	AllowSignerChange bool
	AllowDowngrade    bool
	// Latest also moves the ranges, version tags and digests in plugship.toml that leave out the newest release.
	Latest bool
	// LockOnly writes plugship.toml and its lock, and nothing else. The lock counts once [Client.Sync] has run.
	LockOnly bool

	// Confirm is asked, before anything is changed, about the plugins that add or change what runs. No lock is held
	// meanwhile, and it is asked again if a release changes in that time. If it is nil or answers false, the
	// error is an [UnconfirmedError]. It is not asked with DryRun or LockOnly.
	Confirm func(ctx context.Context, plugins []*SyncedPlugin) (bool, error)
	// RunUnconfirmed deploys whatever a release runs, and asks nobody.
	RunUnconfirmed bool
}

// An UnconfirmedError matches [ErrUntrusted], and has the Plugins that add or change what runs.
type UnconfirmedError = project.UnconfirmedError

// Update moves the plugins that the queries mean, or all, within their ranges. If one fails, the lock stays as it was.
func (c *Client) Update(ctx context.Context, queries []string, opts UpdateOptions) (*Synced, error) {
	return project.Update(c.listen(ctx), c.machine, queries, project.UpdatePlan{
		Options: opts.ProjectOptions,
		Allow: project.Allow{
			SignerChange: opts.AllowSignerChange,
			Downgrade:    opts.AllowDowngrade,
			LockOnly:     opts.LockOnly,
		},
		Latest:      opts.Latest,
		Confirm:     opts.Confirm,
		SkipConfirm: opts.RunUnconfirmed,
	})
}

// Outdated is a plugin's Locked release, beside the Wanted one within its range and the Latest one.
type Outdated = project.Outdated

// Outdated lists the plugins that [Client.Update] would move, and changes nothing.
// One that could not be checked is listed too, with its Problem, and then there is also an error.
func (c *Client) Outdated(ctx context.Context, opts ProjectOptions) ([]Outdated, error) {
	ctx = c.listen(ctx)
	w, err := project.OpenWorkspace(ctx, c.machine, opts, false)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	return w.Outdated(ctx)
}
