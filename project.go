package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/project"
)

// ProjectOptions are what every project verb takes: Global, DryRun and the Launcher of MCP servers.
type ProjectOptions = project.Options

// Synced is the state of a project after a verb: its Plugins, those Removed, the Changes to clients, and Notes.
type Synced = project.Synced

// A SyncedPlugin is one [Located] plugin of a project, with its Status and what is new among its Activities.
type SyncedPlugin = project.SyncedPlugin

// AgentClients lists the names of the agent clients that a project can deploy to.
func AgentClients() []string { return deploy.Clients() }

// SyncOptions adjust [Client.Sync].
type SyncOptions struct {
	ProjectOptions
	Locked bool // fail if plugship.toml and plugship.lock disagree, in place of changing the lock
}

// Sync fetches what the lock pins, and deploys it to the project's clients. It locks
// entries that are new in plugship.toml. With nothing to do, it makes no request.
//
// It is how the user vouches for a checkout. Until then the checkout's lock has no say in what a
// name means, and its rules only tighten. What they admit is found only inside that checkout.
func (c *Client) Sync(ctx context.Context, opts SyncOptions) (*Synced, error) {
	ctx = c.listen(ctx)
	w, err := project.OpenWorkspace(ctx, c.machine, opts.ProjectOptions, false)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	return w.Sync(ctx, opts.Locked)
}

// AddOptions adjust [Client.Add].
type AddOptions struct {
	ProjectOptions
	// The signers are written into plugship.toml. With none, those of the entry
	// that is replaced are kept, or else those of the trust policy are copied.
	PullOptions
	Clients []string // to deploy to from now on
	// Only makes those the clients of just these plugins, in place of the project's.
	Only bool
	// Personal adds them for this person alone, in plugship.local.toml, which is not committed.
	Personal bool
}

// Add lists plugins in the enclosing project, or starts one, and syncs it. A repository
// that is listed already is replaced. A bare reference keeps the range that it is listed
// with, and otherwise gets a caret range of the version that is locked.
func (c *Client) Add(ctx context.Context, references []string, opts AddOptions) (*Synced, error) {
	ctx = c.listen(ctx)
	w, err := project.OpenWorkspace(ctx, c.machine, opts.ProjectOptions, true)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	clients := project.ClientChoice{Names: opts.Clients, Only: opts.Only, Personal: opts.Personal}
	return w.Add(ctx, references, clients, opts.PullOptions)
}

// Remove takes the plugins that the queries mean out of the project and its clients. It opens no connection.
func (c *Client) Remove(ctx context.Context, queries []string, opts ProjectOptions) (*Synced, error) {
	ctx = c.listen(ctx)
	w, err := project.OpenWorkspace(ctx, c.machine, opts, false)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	return w.Remove(ctx, queries)
}
