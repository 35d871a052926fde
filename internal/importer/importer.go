// Package importer publishes the plugins of a git repository, and of those that its marketplace points to.
//
// It gathers each plugin from its commit, reviews it against what is published, asks, and only then publishes.
package importer

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/publish"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Options adjust an import. The zero value publishes unsigned, and refuses a change to what runs.
type Options struct {
	Signer     *verify.Key
	Ref        string   // a branch, a tag or a commit of the source, in place of its default branch
	Plugins    []string // the names of those to take, in place of all
	Plan       plan.Options
	PlainImage bool // leave out artifactType, which some registries refuse
	DryRun     bool // only say what would happen

	// Confirm is asked, before anything is published, about the plugins that add or change what runs.
	// If it is nil or answers false, nothing is published, and the error matches ErrUntrusted.
	Confirm func(ctx context.Context, plugins []*Imported) (bool, error)
	// RunUnconfirmed publishes whatever a plugin runs, and asks nobody.
	RunUnconfirmed bool
}

// Imported is what became of one plugin. Its Name is that of its entry, and of its repository.
type Imported struct {
	publish.Pushed
	Source   string `json:"source"`   // the URL of its repository, or the path of a local one
	Revision string `json:"revision"` // the commit
	Path     string `json:"path"`     // its folder there

	// Previous is the version that Activities and Components are changes from. Without one, every activity is added.
	Previous   string                   `json:"previous_version,omitempty"`
	Activities []plugin.ActivityChange  `json:"activities"`
	Components []plugin.ComponentChange `json:"components"`
	Warnings   int                      `json:"warnings"`         // how many validate would give
	Reason     string                   `json:"reason,omitempty"` // why it was skipped
}

// An item is one plugin on its way.
type item struct {
	*Imported
	checkout *checkout
	listing  plugin.Listing
	plan     *plan.Plan
	revision *publish.Revision
}

// isOpen reports an item whose outcome is not settled yet.
func (it *item) isOpen() bool { return it.Status == "" }

// fail keeps the temporary folder's name out of the message.
func (it *item) fail(err error) {
	it.Status = release.StatusOf(err)
	it.Error = it.checkout.withoutTop(fault.OneLine(err))
	// A plan's remedies are for the author, and an import follows no ignore file.
	it.Error = strings.ReplaceAll(it.Error, " in .plugshipignore", " with --ignore")
	it.Activities, it.Components = nil, nil
}

// A run is one call of [Run].
type run struct {
	job     *release.Job
	opts    Options
	prefix  ref.Reference
	scratch string
}

// Run gives a result for each plugin, beside any error. One that fails does not stop the rest.
func Run(
	ctx context.Context, job *release.Job, source string, prefix ref.Reference, opts Options,
) ([]*Imported, error) {
	// A destination that cannot be written is refused before anything is fetched.
	if err := publish.CheckDestination(prefix); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "plugship-import-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	r := &run{job: job, opts: opts, prefix: prefix}
	if r.scratch, err = portable.Resolve(scratch); err != nil {
		return nil, err
	}
	items, err := r.gather(ctx, source)
	if err != nil {
		return nil, err
	}
	// A wrong password is one error, not one for each plugin.
	if opts.Signer != nil {
		if _, err := opts.Signer.Signer(ctx); err != nil {
			return nil, err
		}
	}
	if err := eachOpen(ctx, items, r.review); err != nil {
		return nil, err
	}
	if err := r.confirm(ctx, items); err != nil {
		return nil, err
	}
	if err := eachOpen(ctx, items, r.publish); err != nil {
		return nil, err
	}
	if err := job.Session.Commit(ctx); err != nil {
		return nil, err
	}
	return results(items)
}

// eachOpen takes a step for the items that are still open, and settles those for which it fails.
func eachOpen(ctx context.Context, items []*item, step func(context.Context, *item) error) error {
	open := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !it.isOpen() })
	_ = parallel.Each(ctx, 2*parallel.Blobs, open, func(it *item) error {
		if err := step(ctx, it); err != nil {
			it.fail(err)
		}
		return nil
	})
	return ctx.Err()
}

func (r *run) publish(ctx context.Context, it *item) error {
	upstream := verify.Upstream{URL: it.checkout.publicURL, Commit: it.Revision, Path: it.Path}
	pushed, err := it.revision.Publish(ctx, upstream)
	if err != nil {
		return err
	}
	it.take(pushed)
	return nil
}

func (it *item) take(pushed *publish.Pushed) {
	name, version, notes := it.Name, it.Version, it.Notes
	it.Pushed = *pushed
	it.Name, it.Version = name, version
	it.Notes = slices.Concat(notes, pushed.Notes)
}

// results gives an error of no kind, since one entry that is not found says nothing of the others.
func results(items []*item) ([]*Imported, error) {
	all := make([]*Imported, len(items))
	var errs []error
	for i, it := range items {
		all[i] = it.Imported
		if it.Error == "" {
			continue
		}
		subject := it.Name + ": "
		if it.Name == "" {
			subject = ""
		}
		errs = append(errs, fault.Errorf("%s%s", subject, it.Error))
	}
	return all, errors.Join(errs...)
}
