// Package mirror copies releases, with all that is attached to them, between registries, layouts and bundles.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Options adjust a mirror.
type Options struct {
	// Signers are demanded of every source, on top of the trust policy. Any one suffices.
	Signers []verify.Signer
	// AllVersions takes every version of a repository or of a range, not only the highest.
	AllVersions bool
	// AllowDowngrade lets a moving tag, such as latest, go back to an older version at the destination.
	AllowDowngrade bool
	// Since lists earlier bundles. A new bundle leaves out the blobs that they bring to the same repository.
	Since  []string
	DryRun bool
}

// Mirrored is what became of one release.
type Mirrored struct {
	Source      string            `json:"source"`
	Destination string            `json:"destination"`
	Digest      digest.Digest     `json:"digest"`
	Status      release.Status    `json:"status"`
	Verified    bool              `json:"verified"` // a rule covers it, and its signature holds
	Signers     []verify.Identity `json:"signers"`
	SignerNames verify.Names      `json:"signer_names,omitempty"`
	Attachments int               `json:"attachments"` // signatures, attestations and the like
	Blobs       int               `json:"blobs"`       // those that had to be copied
	Bytes       int64             `json:"bytes"`
	// Activities lists what it will run or connect to. It is known only of what was copied.
	Activities []plugin.Activity `json:"activities"`
	// NeedsNetwork lists those that will connect or download.
	NeedsNetwork []plugin.Activity `json:"needs_network"`
	Notes        []string          `json:"notes,omitempty"`
	Error        string            `json:"error,omitempty"`
}

// A run is one call of [Run].
type run struct {
	job  *release.Job
	opts Options
	rule verify.Rule // of the options' signers
	to   ref.Reference
	// remedy is what to do about a version that is at the destination with other content.
	remedy string

	earlier map[carried]bool
	layouts []*remote.Layout // those among the sources
	uploads chan struct{}    // has a place for each blob that may be on its way
}

// Run copies the sources to a registry's prefix, a layout or a bundle.
// One failure does not stop the rest, except that a bundle is written only whole.
func Run(
	ctx context.Context, job *release.Job, sources []string, destination string, opts Options,
) ([]*Mirrored, error) {
	r, err := newRun(ctx, job, destination, opts)
	if err != nil {
		return nil, err
	}
	copies, err := r.plan(ctx, sources)
	if err != nil {
		return nil, err
	}
	queues := queuesOf(copies)
	_, notStarted := parallel.Map(ctx, parallel.Plugins, queues, func(q *queue) (struct{}, error) {
		q.run(ctx)
		return struct{}{}, nil
	})
	if err := parallel.First(notStarted); err != nil {
		return nil, err
	}

	var results []*Mirrored
	var errs []error
	for _, c := range copies {
		if c.err != nil {
			c.result.Status = release.StatusOf(c.err)
			c.result.Error = c.err.Error()
		}
		results = append(results, c.result)
		errs = append(errs, c.err)
	}
	failed := errors.Join(errs...)
	if failed != nil && r.to.IsBundle() {
		return nil, fault.Errorf("%w\n%s is not written", failed, r.to.Layout)
	}
	if err := job.Session.Commit(ctx); err != nil {
		return nil, err
	}
	return results, failed
}

func newRun(ctx context.Context, job *release.Job, destination string, opts Options) (*run, error) {
	to, err := ref.ParsePrefix(destination)
	if err != nil {
		return nil, err
	}
	if slices.Contains([]string{".gz", ".tgz", ".zip"}, strings.ToLower(path.Ext(destination))) {
		return nil, fault.New(fault.Usage, "%s: a bundle is a plain .tar, whose layers are compressed already",
			destination)
	}
	rule, err := release.Options{Signers: opts.Signers}.Rule()
	if err != nil {
		return nil, err
	}
	r := &run{job: job, opts: opts, rule: rule, to: to, uploads: make(chan struct{}, parallel.Plugins)}
	r.remedy = "mirror to another prefix"
	return r, r.readEarlier(ctx)
}

// plan expands the sources, and refuses two repositories that would land in one place.
func (r *run) plan(ctx context.Context, sources []string) ([]*copying, error) {
	expanded, errs := parallel.Map(ctx, parallel.Plugins, sources, func(source string) ([]*copying, error) {
		return r.expand(ctx, source)
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	var copies []*copying
	origins := map[string]string{} // by destination
	planned := map[ref.Reference]*copying{}
	for _, c := range slices.Concat(expanded...) {
		source := c.request.Ref
		// The same release, named twice, is copied once and meets both demands.
		if first := planned[source]; first != nil {
			first.request.Demand = first.request.Demand.And(c.request.Demand.Rules...)
			continue
		}
		planned[source] = c
		if err := r.place(ctx, c); err != nil {
			return nil, fault.About(source, err)
		}
		origin := OriginOf(source)
		if other, taken := origins[c.to.Name()]; taken && !ref.Same(other, origin) {
			return nil, fmt.Errorf("%s and %s would both land at %s; mirror them to different prefixes",
				other, origin, c.to.Name())
		}
		origins[c.to.Name()] = origin
		copies = append(copies, c)
	}
	return copies, nil
}

// OriginOf is the same for one repository in several layouts, so that a chain of bundles can be imported at once.
func OriginOf(source ref.Reference) string {
	if source.Layout != "" && source.Repository != "" {
		return source.Repository
	}
	return source.Name()
}

// place decides where a release lands, and what that place demands of it.
func (r *run) place(ctx context.Context, c *copying) error {
	source := c.request.Ref
	if source.Layout != "" {
		layout, err := r.job.Session.Layout(source.Layout)
		if err != nil {
			return err
		}
		if !slices.Contains(r.layouts, layout) {
			r.layouts = append(r.layouts, layout)
		}
	}
	// A release from a layout's nameless repository needs a name in a registry, and takes the plugin's.
	if source.Repository == "" && r.to.Layout == "" {
		top, err := c.request.Source.Manifest(ctx, source.Target())
		if err != nil {
			return err
		}
		content, _ := top.Content(r.job.Limits)
		source.Repository = strings.ToLower(cmp.Or(content.Name, source.Base()))
	}
	var err error
	if c.to, err = source.In(r.to); err != nil {
		return err
	}
	c.result.Source = c.request.Ref.Origin().String()
	c.result.Destination = c.to.String()
	c.protections = protections(r.job.Policy, c.request.Demand, source, r.to, c.to)
	c.request.Demand = c.request.Demand.And(c.protections...).OrUnsigned()
	return nil
}
