package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/publish"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// review finds the plugin's revision, and what is new in it.
func (r *run) review(ctx context.Context, it *item) error {
	manifest, err := it.plan.Plugin.Manifest()
	if err != nil {
		return err
	}
	version, err := baseVersion(manifest.Version, it.listing.Version)
	if err != nil {
		return err
	}
	to, err := r.prefix.Join(strings.ToLower(it.Name))
	if err != nil {
		return err
	}
	it.Reference = to.Name()
	opts := publish.PushOptions{Signer: r.opts.Signer, DryRun: r.opts.DryRun, PlainImage: r.opts.PlainImage}
	if it.revision, err = publish.Revise(ctx, r.job, it.plan, to, version, opts); err != nil {
		return fault.About(to, err)
	}
	it.Version = it.revision.Version
	if it.revision.Published != nil {
		it.take(it.revision.Published)
		return nil
	}
	before, done := r.previous(ctx, it)
	defer done()
	it.Activities = release.ActivityChanges(before, it.plan.Plugin)
	if before != nil {
		it.Components, _ = plugin.DiffComponents(before, it.plan.Plugin)
	}
	return nil
}

// baseVersion is the manifest's, which beats the entry's as it does in the clients. With neither it is 0.0.0.
func baseVersion(ofManifest, ofEntry string) (string, error) {
	if ofManifest == "" {
		return cmp.Or(ref.FullVersion(ofEntry), "0.0.0"), nil
	}
	version := ref.FullVersion(ofManifest)
	if version == "" {
		return "", fmt.Errorf("its version, %.100q, is not one such as 1.2.3, so its releases could not be ordered",
			ofManifest)
	}
	return version, nil
}

// previous gives nil if there is no earlier release, or it can no longer be had. Then everything counts as added.
func (r *run) previous(ctx context.Context, it *item) (_ *plugin.Plugin, done func()) {
	at := it.revision.Previous
	source, err := r.job.Session.Open(at)
	if at.Digest == "" || err != nil {
		return nil, func() {}
	}
	// The signer's own signature was checked when it was chosen.
	request := release.Request{Ref: at, Demand: verify.Demand{}.OrUnsigned(), Source: source}
	old, done, err := r.job.ObtainAside(ctx, request)
	if err != nil {
		return nil, func() {}
	}
	it.Previous = it.revision.PreviousVersion
	return old.Tree.Plugin(), done
}

// confirm holds no lock and has written nothing, and the files that were shown are those that will be packed.
func (r *run) confirm(ctx context.Context, items []*item) error {
	isNew := func(change plugin.ActivityChange) bool { return change.Change != plugin.Removed }
	var asked []*Imported
	var lines []string
	for _, it := range items {
		if !slices.ContainsFunc(it.Activities, isNew) {
			continue
		}
		asked = append(asked, it.Imported)
		for _, change := range it.Activities {
			lines = append(lines, it.Name+" "+it.Version+": "+change.String())
		}
	}
	if len(asked) == 0 || r.opts.DryRun || r.opts.RunUnconfirmed {
		return nil
	}
	if r.opts.Confirm == nil {
		const format = "the import adds or changes what runs, and nobody has confirmed that, " +
			"so nothing is published\n  %s"
		return fault.Advise(fault.New(fault.Untrusted, format, fault.Lines(lines)),
			"run it at a terminal, or add --yes to accept this")
	}
	isAccepted, err := r.opts.Confirm(ctx, asked)
	if err == nil && !isAccepted {
		return fault.New(fault.Untrusted, "the import was declined, and nothing is published")
	}
	return err
}
