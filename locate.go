package plugship

import (
	"cmp"
	"context"

	"github.com/plugship/plugship/artifact/wheel"
	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/internal/project"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
)

// Located is a plugin on disk: its Name, Version, Reference, Root folder and verified Signers, and the Plugin itself.
type Located = release.Located

// A Source says how a plugin was found.
type Source = release.Source

// The sources.
const (
	FromCache    = release.FromCache    // by a name that a pull gave it
	FromProject  = release.FromProject  // in the cache, by the enclosing project's lock
	FromLink     = release.FromLink     // by [Client.Link]
	FromFolder   = release.FromFolder   // by its path
	FromPython   = release.FromPython   // in an installed Python package
	FromRegistry = release.FromRegistry // only in a [Preview]
)

// Locate finds a plugin in the cache. A bare name means, in this order: the enclosing project's lock,
// once the user has synced it; a link; the release last pulled from the one repository that has that name.
//
// It checks the tree against its inventory, and the signers against today's policy. It never connects,
// and its one write is to delete the bytecode that Python made of the plugin's files.
func (c *Client) Locate(query string) (*Located, error) {
	q, err := ref.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	return withJob(context.Background(), c, func(ctx context.Context, job *release.Job) (*Located, error) {
		return local.Locate(ctx, job, q)
	})
}

// Open is [Client.Locate] that also takes a folder, written as a path.
func (c *Client) Open(query string, opts plugin.LoadOptions) (*Located, error) {
	if ref.IsPath(query) {
		return local.Folder(query, opts)
	}
	return c.Locate(query)
}

// Use is [Client.Open] for a caller who will run the plugin's servers. Files that an earlier run
// added to the tree are set aside first. The tree is not pruned until done is called, nor
// for as long as a program runs that was started before that. A copy that was deployed for
// a client is first held against today's policy, and against the hashes of its files.
func (c *Client) Use(
	ctx context.Context, query string, opts plugin.LoadOptions,
) (found *Located, done func(), err error) {
	q, err := ref.ParseQuery(query)
	if err != nil {
		return nil, nil, err
	}
	if q.Kind == ref.ByPath {
		if err := project.CheckLaunch(c.listen(ctx), c.machine, query); err != nil {
			return nil, nil, err
		}
		return local.UseFolder(c.machine.Cache, query, opts)
	}
	found, err = withJob(ctx, c, func(ctx context.Context, job *release.Job) (found *Located, err error) {
		found, done, err = local.Use(ctx, job, q)
		return found, err
	})
	return found, done, err
}

// DataDir is the persistent folder of a plugin's MCP servers. It goes by repository, so it survives an update,
// and a plugin of the same name from elsewhere cannot read it. A project's plugin shares the folder
// of one that the user pulled only if both have the same signer.
func (c *Client) DataDir(found *Located) (string, error) { return c.machine.DataDir(found) }

// List gives, by name, every link and every cached release that counts in the working folder.
// It checks no tree, and sets no Plugin.
func (c *Client) List() ([]*Located, error) { return withJob(context.Background(), c, local.List) }

// LocatePython finds the plugin that a distribution, installed for that interpreter, carries.
func LocatePython(ctx context.Context, python, distribution string) (*Located, error) {
	d, err := wheel.Locate(ctx, python, distribution)
	if err != nil {
		return nil, err
	}
	return fromPython(*d)
}

// ListPython gives the plugins of every distribution installed for that interpreter.
func ListPython(ctx context.Context, python string) ([]*Located, error) {
	distributions, unreadable := wheel.Installed(ctx, python)
	var all []*Located
	for _, d := range distributions {
		found, err := fromPython(d)
		if err != nil {
			return nil, err
		}
		all = append(all, found)
	}
	return all, unreadable
}

func fromPython(d wheel.Distribution) (*Located, error) {
	found, err := local.Describe(d.Plugin, FromPython)
	if err != nil {
		return nil, err
	}
	found.Distribution = d.Name
	found.Version = cmp.Or(found.Version, d.Version)
	return found, nil
}
