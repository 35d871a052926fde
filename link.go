package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/internal/project"
)

// Link makes [Client.Locate] give the authored folder for the plugin's name, until [Client.Unlink].
// The folder is a plugin's, or a Python project's that names one.
func (c *Client) Link(dir string) (*Located, error) { return local.Link(c.machine.Settings, dir) }

// Unlink removes the link of that name, or the links to that folder, and gives their names.
func (c *Client) Unlink(nameOrDir string) ([]string, error) {
	return local.Unlink(c.machine.Settings, nameOrDir)
}

// Relinked has the Names that were linked or unlinked in a project, the Changes to its clients, and Notes.
type Relinked = project.Relinked

// LinkInProject lets a linked folder stand in for the locked release, for the enclosing project and its clients.
// No committed file changes. Outside a project it does nothing.
func (c *Client) LinkInProject(ctx context.Context, linked *Located, opts ProjectOptions) (Relinked, error) {
	return project.Link(c.listen(ctx), c.machine, linked, opts)
}

// UnlinkInProject takes back [Client.LinkInProject], by a plugin's name or its folder.
func (c *Client) UnlinkInProject(ctx context.Context, nameOrDir string, opts ProjectOptions) (Relinked, error) {
	return project.Unlink(c.listen(ctx), c.machine, nameOrDir, opts)
}
