package project

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
)

// siteOf is where a checkout deploys or, if that is empty, where the user's list does.
func siteOf(s *settings.Settings, checkout string) deploy.Site {
	home, _ := os.UserHomeDir()
	return deploy.Site{Project: checkout, Home: home, DataDir: s.Data, ConfigDir: s.Config}
}

func (w *Workspace) site() deploy.Site { return siteOf(w.job.Settings, w.job.Approval.Dir) }

func (w *Workspace) toDeploy(
	m *Member, found *release.Located, record cache.Release, tree *artifact.Tree, dataDir string,
) deploy.Plugin {
	return deploy.Plugin{
		Origin:  deploy.Origin{Repository: found.Repository, Release: originOf(record)},
		Name:    found.Name,
		Clients: w.clientsOf(m),
		Files:   deploy.FilesOf(tree),
		View:    found.Plugin,
		DataDir: dataDir,
	}
}

// originOf leaves out what differs from one sync of a release to the next, so that an idle sync writes nothing.
func originOf(record cache.Release) cache.Release {
	record.Pulled = cache.Release{}.Pulled
	record.Searched = false
	return record
}

// deploy brings the clients to those plugins, with each linked folder in place of the plugin of its name.
func (w *Workspace) deploy(ctx context.Context, plugins []deploy.Plugin, keep []string) (deploy.Report, error) {
	plugins, keep, linkErr := w.withLinks(ctx, plugins, keep)
	job := deploy.Job{
		Site:     w.site(),
		Launcher: cmp.Or(w.opts.Launcher, "plugship"),
		Plugins:  plugins,
		Keep:     keep,
		DryRun:   w.opts.DryRun,
	}
	for _, m := range w.members {
		job.Listed = append(job.Listed, m.presumedName())
	}
	hasClients := slices.ContainsFunc(plugins, func(p deploy.Plugin) bool { return len(p.Clients) > 0 })
	if hasClients && (job.Home == "" || job.DataDir == "") {
		return deploy.Report{}, settings.ErrNoHome
	}
	report, err := deploy.Run(ctx, job)
	return report, errors.Join(linkErr, err)
}

// redeploy deploys from the cache alone, and vouches for nothing. What stays is deployed again where it
// can be, since a skill of its own may have been overridden. The rest is kept, for as long as it is trusted.
func (w *Workspace) redeploy(ctx context.Context) (deploy.Report, error) {
	deployed, err := deploy.Plugins(ctx, w.site())
	if err != nil {
		return deploy.Report{}, err
	}
	var plugins []deploy.Plugin
	var kept []string
	for _, m := range w.members {
		if p, inCache := w.fromCache(ctx, m); inCache && w.lockWasSynced {
			plugins = append(plugins, p)
			continue
		}
		for _, name := range w.deployedNames(m) {
			wasLinked := deployed[name] != nil && deployed[name].Link != ""
			if !wasLinked && !w.lockedIsBarred(m) {
				kept = append(kept, name)
			}
		}
	}
	return w.deploy(ctx, plugins, kept)
}

// deployedNames are all that a member may be in the clients as. If its lock was lost, the cache may still know.
func (w *Workspace) deployedNames(m *Member) []string {
	names := []string{m.presumedName()}
	if record, err := w.job.Names.Record(m.Ref.Name()); err == nil && m.Locked == nil {
		for _, pulled := range record.Releases {
			names = append(names, pulled.Name)
		}
	}
	return names
}

func (w *Workspace) fromCache(ctx context.Context, m *Member) (deploy.Plugin, bool) {
	if m.Locked == nil {
		return deploy.Plugin{}, false
	}
	entry, isCached := w.cached(m)
	if !isCached {
		return deploy.Plugin{}, false
	}
	found, tree, err := w.job.RecallLocked(ctx, entry)
	if err != nil {
		return deploy.Plugin{}, false
	}
	found.Name = m.Locked.Name
	dataDir, err := w.job.DataDir(found)
	return w.toDeploy(m, found, entry.Release, tree, dataDir), err == nil
}
