package export

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/mirror"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
)

// pins are the references with which the user has asked for one very release.
type pins map[ref.Reference]bool

// obtain verifies and unpacks every source, and gives one release for each plugin, by name.
// It names none in the cache, so an export changes nothing that this machine locates.
func obtain(
	ctx context.Context, job *release.Job, w *cache.Writer, arguments []string, trust release.Options,
) ([]*release.Release, pins, error) {
	requests, pinned, err := requestsFor(ctx, job, arguments, trust)
	if err != nil {
		return nil, nil, err
	}
	if len(requests) == 0 {
		return nil, nil, fault.New(fault.NotFound, "the sources hold no plugin, so there is nothing to export")
	}
	releases, errs := parallel.Map(ctx, parallel.Plugins, requests, func(r release.Request) (*release.Release, error) {
		obtained, err := job.Obtain(ctx, w, r)
		if err == nil && r.Ref.Tag == "" && r.Ref.Digest != "" {
			findRevision(ctx, obtained)
		}
		return obtained, err
	})
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	releases, err = highest(releases)
	return releases, pinned, err
}

// findRevision gives a release that was named by digest the tag of its revision, if no signature states that.
// Without it, clients would take the files for those of the first revision, and not update.
func findRevision(ctx context.Context, r *release.Release) {
	// Where the tags cannot be listed, as offline, the version in its files is all that there is.
	if version, err := mirror.VersionOf(ctx, r); err == nil && ref.IsRevised(version, r.Version()) {
		r.Tag, r.Rank = ref.VersionTag(version), version
	}
}

// newestOfEach asks a layout for only the highest of a repository's stable versions, so that an old one has no say.
func newestOfEach(sources []mirror.Source) (chosen []mirror.Source) {
	isChosen := map[ref.Reference]bool{}
	for _, source := range sources {
		if isStable := ref.IsVersionTag(source.Ref.Tag) && !ref.IsPrerelease(source.Ref.Tag); isStable {
			source.Ref = source.Ref.Bare()
		}
		if !isChosen[source.Ref] {
			isChosen[source.Ref] = true
			chosen = append(chosen, source)
		}
	}
	return chosen
}

func requestsFor(
	ctx context.Context, job *release.Job, arguments []string, trust release.Options,
) (requests []release.Request, pinned pins, _ error) {
	pinned = pins{}
	rule, err := trust.Rule()
	if err != nil {
		return nil, nil, err
	}
	for _, argument := range arguments {
		sources, err := mirror.Expand(ctx, job, argument)
		if err != nil {
			return nil, nil, err
		}
		_, isLayout := remote.WholeLayout(argument)
		if isLayout {
			sources = newestOfEach(sources)
		}
		for _, source := range sources {
			request, err := job.RequestUnder(source.Ref, source.Policy.With(rule, release.ThisRequest))
			if err != nil {
				return nil, nil, err
			}
			request.Name = trust.Name
			// To name a version or a digest is to ask for it. A whole layout names none, whatever it holds.
			isPinned := !isLayout && (source.Ref.Digest != "" || ref.IsVersionTag(source.Ref.Tag))
			request.AllowDowngrade = trust.AllowDowngrade
			if isPinned {
				pinned[request.Ref] = true
			}
			request = source.Narrow(request)
			// The user named the lock, so no other rule need admit the plugin. Its signers are still demanded.
			if source.HasSigners() {
				request.Demand = request.Demand.OrUnsigned()
			}
			requests = append(requests, request)
		}
	}
	return requests, pinned, nil
}

// highest keeps the highest version of each plugin, whatever the order of the sources.
func highest(releases []*release.Release) (kept []*release.Release, _ error) {
	slices.SortStableFunc(releases, func(a, b *release.Release) int {
		return cmp.Or(cmp.Compare(folderKey(a), folderKey(b)), newerFirst(a.Rank, b.Rank))
	})
	for _, r := range releases {
		if len(kept) == 0 || folderKey(kept[len(kept)-1]) != folderKey(r) {
			kept = append(kept, r)
			continue
		}
		best := kept[len(kept)-1]
		if !ref.Same(mirror.OriginOf(best.Request.Ref), mirror.OriginOf(r.Request.Ref)) {
			return nil, fault.Errorf("%s and %s both hold a plugin named %q, and a marketplace has room for one",
				best.Request.Ref.Name(), r.Request.Ref.Name(), r.Name())
		}
		if newerFirst(best.Rank, r.Rank) == 0 && best.Top.Digest != r.Top.Digest {
			return nil, fault.Errorf("%s and %s differ, and neither is the higher version; export one of them",
				best.Request.Ref, r.Request.Ref)
		}
	}
	return kept, nil
}

// folderKey is the same for names that some system takes for one folder.
func folderKey(r *release.Release) string { return portable.Fold(r.Name()) }

// newerFirst puts what has no version last.
func newerFirst(a, b string) int {
	switch {
	case ref.Older(b, a), ref.IsVersion(a) && !ref.IsVersion(b):
		return -1
	case ref.Older(a, b), ref.IsVersion(b) && !ref.IsVersion(a):
		return 1
	}
	return 0
}

// checkNotOlder keeps a registry from taking a marketplace back, by withholding a version or moving a tag.
func checkNotOlder(releases []*release.Release, pinned pins, before *record) error {
	for _, r := range releases {
		asked := r.Request.Ref
		exported := before.Plugins[r.Name()].Version
		if pinned[asked] || r.Request.AllowDowngrade || !ref.Within(exported, asked.Range) {
			continue
		}
		if ref.Older(r.Version(), exported) {
			problem := fault.New(fault.Untrusted, "%s gives %s, and the marketplace has %s",
				asked, r.Version(), exported)
			return fault.Advise(problem, "to go back, add --allow-downgrade")
		}
	}
	return nil
}
