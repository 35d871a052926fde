package project

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
)

// Relinked is what a change of links did in a project.
type Relinked struct {
	Names []string `json:"names"`
	deploy.Report
}

// Link lets a working folder stand in for the plugin of its name, in the enclosing project if there is one.
func Link(ctx context.Context, m release.Machine, linked *release.Located, opts Options) (Relinked, error) {
	return relink(ctx, m, opts, func(links map[string]string) []string {
		links[linked.Name] = linked.Root
		return []string{linked.Name}
	})
}

// Unlink removes the enclosing project's link of that name, or its links to that folder.
func Unlink(ctx context.Context, m release.Machine, nameOrDir string, opts Options) (Relinked, error) {
	folder := LinkedFolder(nameOrDir)
	return relink(ctx, m, opts, func(links map[string]string) (names []string) {
		for _, name := range slices.Sorted(maps.Keys(links)) {
			if name == nameOrDir || links[name] == folder {
				names = append(names, name)
				delete(links, name)
			}
		}
		return names
	})
}

// LinkedFolder gives the folder that a link to dir would have. That folder may be gone.
func LinkedFolder(dir string) string {
	root, err := plan.Root(dir)
	if err != nil {
		root, _ = portable.Resolve(dir)
	}
	return root
}

// relink applies a change, which gives the names that it touched, and deploys the result.
func relink(
	ctx context.Context, m release.Machine, opts Options, change func(map[string]string) []string,
) (Relinked, error) {
	opts.Global = false
	w, err := OpenWorkspace(ctx, m, opts, false)
	if errors.Is(err, fault.NotFound) {
		return Relinked{}, nil
	}
	if err != nil {
		return Relinked{}, err
	}
	defer w.Close()
	approval := w.approval
	approval.Links = map[string]string{}
	maps.Copy(approval.Links, w.approval.Links)
	relinked := Relinked{Names: change(approval.Links)}
	if len(relinked.Names) == 0 {
		return relinked, nil
	}
	if err := w.save(w.lock, approval); err != nil {
		return relinked, err
	}
	w.approval = approval
	relinked.Report, err = w.redeploy(ctx)
	for _, name := range relinked.Names {
		member := w.memberNamed(name)
		if member == nil || approval.Links[name] != "" {
			continue
		}
		if _, inCache := w.fromCache(ctx, member); !inCache || !w.lockWasSynced {
			relinked.Notes = append(relinked.Notes, "to get the locked release of "+name+", run plugship sync")
		}
	}
	return relinked, err
}

func (w *Workspace) memberNamed(name string) *Member {
	at := slices.IndexFunc(w.members, func(m *Member) bool { return m.presumedName() == name })
	if at < 0 {
		return nil
	}
	return w.members[at]
}

// withLinks puts each linked folder in place of the plugin of its name. One that does not load stays as it was.
func (w *Workspace) withLinks(
	ctx context.Context, plugins []deploy.Plugin, keep []string,
) ([]deploy.Plugin, []string, error) {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(w.approval.Links)) {
		plugins = slices.DeleteFunc(plugins, func(p deploy.Plugin) bool { return p.Name == name })
		keep = slices.DeleteFunc(keep, func(kept string) bool { return kept == name })
		linked, err := w.linked(ctx, name)
		if err != nil {
			errs = append(errs, err)
			keep = append(keep, name)
			continue
		}
		plugins = append(plugins, linked)
	}
	return plugins, keep, errors.Join(errs...)
}

// linked gives the files that would ship from a linked folder, so that nothing private is copied to a client.
func (w *Workspace) linked(ctx context.Context, name string) (deploy.Plugin, error) {
	root := w.approval.Links[name]
	p, err := w.planLinked(ctx, name, root)
	if err != nil {
		return p, fault.Advise(fmt.Errorf("%s is linked to a folder that does not load: %w", name, err),
			"to drop the link: plugship link --remove %s", text.Word(name))
	}
	return p, nil
}

func (w *Workspace) planLinked(ctx context.Context, name, root string) (deploy.Plugin, error) {
	shipped, err := plan.Outline(ctx, root, plan.Options{Never: []string{w.job.Cache.Dir, w.job.Settings.Data}})
	if err != nil {
		return deploy.Plugin{}, err
	}
	manifest, err := shipped.Plugin.Manifest()
	if err != nil {
		return deploy.Plugin{}, err
	}
	p := deploy.Plugin{Name: name, Clients: w.clientsOf(w.memberNamed(name)), View: shipped.Plugin}
	listing := digest.Canonical.Digester()
	for _, f := range shipped.Files {
		hash := sha256.New()
		if _, err := f.WriteTo(hash); err != nil {
			return deploy.Plugin{}, err
		}
		file := deploy.File{File: f, SHA256: hex.EncodeToString(hash.Sum(nil))}
		p.Files = append(p.Files, file)
		fmt.Fprintln(listing.Hash(), file.SHA256, f.Executable, f.Target)
	}
	p.Link = root
	p.Release = cache.Release{Digest: listing.Digest(), Name: name, Version: manifest.Version}
	p.DataDir, err = w.job.Settings.DataDir(root)
	return p, err
}
