package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/project"
)

// A ProjectStatus is what the clients have of one Project: its Plugins, and whether there is Drift.
type ProjectStatus = project.Status

// A PluginStatus is one plugin of a project, with its state in each of its Clients.
type PluginStatus = project.PluginStatus

// A ClientStatus has a client's Name, the State of a plugin in it, and the Detail of any drift.
type ClientStatus = deploy.ClientStatus

// StatusOptions choose the projects of [Client.Status]. The zero value is the enclosing one.
type StatusOptions struct {
	Global bool // the user's own list
	All    bool // every known checkout, and the user's list
}

// Status reads each client's own state, and holds it against the lock and today's policy.
// It changes nothing, and opens no connection.
func (c *Client) Status(ctx context.Context, opts StatusOptions) ([]*ProjectStatus, error) {
	if opts.All {
		return project.StatusOfAll(c.listen(ctx), c.machine)
	}
	return project.StatusOf(c.listen(ctx), c.machine, opts.Global)
}

// SyncAll syncs every checkout that the user has synced before, and the user's list. It vouches for nothing:
// where the lock or the rules have changed since, it only withdraws what is no longer trusted.
func (c *Client) SyncAll(ctx context.Context, opts ProjectOptions) ([]*Synced, error) {
	return project.SyncAll(c.listen(ctx), c.machine, opts)
}
