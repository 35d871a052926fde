package local

import (
	"cmp"
	"context"
	"errors"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Folder loads the plugin at a path. No trust policy applies to it.
func Folder(path string, opts plugin.LoadOptions) (*release.Located, error) {
	return load(path, opts, release.FromFolder)
}

// UseFolder is [Folder] for a caller who will run the plugin. The path may be that of a cached tree.
func UseFolder(c *cache.Cache, path string, opts plugin.LoadOptions) (found *release.Located, done func(), err error) {
	if found, err = Folder(path, opts); err != nil {
		return nil, nil, err
	}
	done, err = c.Use(found.Root)
	return found, done, err
}

// Use is [Locate] for a caller who will run the plugin. The tree is not pruned until done is called.
//
// A server may write beside itself. What it wrote was not signed and might be loaded, so it is
// set aside, and the next start is from the signed files alone. If that server is still
// running it keeps its files, and the next one gets a copy of the signed ones.
func Use(ctx context.Context, job *release.Job, q ref.Query) (found *release.Located, done func(), err error) {
	found, err = Locate(ctx, job, q)
	if damage, isDamaged := errors.AsType[*cache.DamageError](err); isDamaged && damage.OnlyAdded() {
		found, err = tidyAndLocate(ctx, job, q, damage, err)
	}
	if err != nil {
		return nil, nil, err
	}
	done, err = job.Cache.Use(found.Root)
	return found, done, err
}

func tidyAndLocate(ctx context.Context, job *release.Job, q ref.Query, damage *cache.DamageError, refusal error) (
	*release.Located, error,
) {
	if job.Cache.InUse(damage.Key) {
		copying := *job
		copying.CleanCopies = true
		found, err := Locate(ctx, &copying, q)
		if err == nil {
			notice.Send(ctx, "a server that is running has added files to %s, so this one starts from a copy in %s",
				found.Name, found.Root)
		}
		return found, err
	}
	w, err := job.Cache.Begin(ctx)
	if err != nil {
		return nil, errors.Join(refusal, err)
	}
	defer w.Close()
	moved, err := w.SetAsideAdded(ctx, damage.Key)
	if err != nil {
		return nil, errors.Join(refusal, err)
	}
	found, err := Locate(ctx, job, q)
	if err != nil {
		return nil, err
	}
	found.SetAside = moved
	return found, nil
}

// A Preview is a plugin to look at, and perhaps not one to trust. Close it when done.
type Preview struct {
	*release.Located
	// Stated lists who its signatures say signed it, where no rule applied and so none was verified.
	Stated []verify.Identity
	// LeftOut lists the files of a folder that do not ship, although a client that loads the folder would use them.
	LeftOut []string
	done    func()
}

// Close deletes what was fetched.
func (p *Preview) Close() {
	if p.done != nil {
		p.done()
	}
}

// Look gives the plugin that a name or a digest means here, or that a reference means at its source.
func Look(
	ctx context.Context, job *release.Job, q ref.Query, files plan.Options, opts release.Options,
) (*Preview, error) {
	if q.Kind == ref.ByReference {
		return lookAtSource(ctx, job, q.Reference, opts)
	}
	found, err := Locate(ctx, job, q)
	if err != nil {
		return nil, err
	}
	if len(opts.Signers) == 0 && found.Source == release.FromLink {
		return lookAtLink(ctx, job, found, files)
	}
	if len(opts.Signers) == 0 {
		return &Preview{Located: found}, nil
	}
	// Signers that were named are checked, and never passed over.
	if found.Reference == "" {
		return nil, fault.New(fault.Untrusted, "%s is in no repository, so it has no signature", q)
	}
	r, err := ref.Parse(found.Reference)
	if err != nil {
		return nil, err
	}
	opts.Name = cmp.Or(opts.Name, found.Name)
	return lookAtSource(ctx, job, r, opts)
}

func lookAtLink(ctx context.Context, job *release.Job, linked *release.Located, files plan.Options) (*Preview, error) {
	files.Limits = job.Limits
	shipped, err := AsShipped(ctx, job.Cache, linked.Root, files, plugin.LoadOptions{})
	if err != nil {
		return nil, err
	}
	linked.Plugin = shipped.Plugin
	linked.Notes = append(linked.Notes, shipped.Notes...)
	return &Preview{Located: linked, LeftOut: shipped.LeftOut}, nil
}

// lookAtSource shows what a pull would take. A rule that covers it is enforced, and without one it is not verified.
func lookAtSource(ctx context.Context, job *release.Job, r ref.Reference, opts release.Options) (*Preview, error) {
	request, err := job.Request(r, opts)
	if err != nil {
		return nil, err
	}
	request.Demand = request.Demand.OrUnsigned()
	request.AllowDowngrade = true
	if len(opts.Signers) == 0 && opts.Name == "" {
		if found := alreadyPulled(ctx, job, request); found != nil {
			return &Preview{Located: found}, nil
		}
	}
	fetched, done, err := job.ObtainAside(ctx, request)
	if err != nil {
		return nil, err
	}
	preview := &Preview{Located: fetched.Located(), done: done}
	preview.Source = release.FromRegistry
	if len(preview.Signers) == 0 {
		preview.Stated = fetched.Evidence().Stated()
		if fetched.Evidence().Incomplete != nil {
			preview.Notes = append(preview.Notes, "its signatures could not all be read")
		}
	}
	return preview, nil
}

// alreadyPulled spares the download if the cache has the very release that the source gives now. Otherwise it is nil.
func alreadyPulled(ctx context.Context, job *release.Job, request release.Request) *release.Located {
	if len(request.History.Releases) == 0 {
		return nil
	}
	d := request.Ref.Digest
	var notes []string
	if d == "" {
		checked, err := job.Check(ctx, request)
		if err != nil {
			return nil
		}
		d = checked.Top.Digest
		notes = checked.Notes
	}
	cached, isCached := request.History.Release(d)
	if !isCached {
		return nil
	}
	found, _, err := job.Recall(ctx, cache.Entry{Repository: request.History.Repository, Release: cached})
	if err != nil {
		return nil
	}
	found.Notes = notes
	return found
}
