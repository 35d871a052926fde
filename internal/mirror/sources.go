package mirror

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/project"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// IsFile reports a source that is a lock, a bundle or a layout, and so names no one plugin.
func IsFile(source string) bool {
	_, isLayout := remote.WholeLayout(source)
	return isLayout || isLock(source)
}

func isLock(source string) bool {
	return strings.HasSuffix(strings.ToLower(source), ".lock") && (ref.IsPath(source) || !strings.Contains(source, ":"))
}

// expand gives the releases that one source stands for.
func (r *run) expand(ctx context.Context, source string) ([]*copying, error) {
	if isLock(source) {
		return r.expandLock(ctx, source)
	}
	if path, isLayout := remote.WholeLayout(source); isLayout {
		releases, err := r.job.Session.Releases(path)
		if err != nil {
			return nil, err
		}
		return r.copiesOf(releases)
	}
	reference, err := ref.Parse(source)
	if err != nil {
		return nil, err
	}
	if reference.IsExact() {
		return r.copiesOf([]ref.Reference{reference})
	}
	copies, err := r.expandRange(ctx, reference)
	return copies, fault.About(reference, err)
}

// newCopying reads from the source's own place. The user's cache and its memory of versions have no part in it.
func (r *run) newCopying(source ref.Reference, policy verify.Policy) (*copying, error) {
	from, err := r.job.Session.Open(source)
	if err != nil {
		return nil, err
	}
	demand := policy.With(r.rule, release.ThisRequest).For(source)
	request := release.Request{Ref: source, Demand: demand, Source: release.Memo(from), Fresh: true}
	return &copying{run: r, request: request, result: new(Mirrored)}, nil
}

func (r *run) copiesOf(sources []ref.Reference) ([]*copying, error) {
	var copies []*copying
	for _, source := range sources {
		c, err := r.newCopying(source, r.job.Policy)
		if err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, nil
}

func (r *run) expandRange(ctx context.Context, source ref.Reference) ([]*copying, error) {
	c, err := r.newCopying(source, r.job.Policy)
	if err != nil {
		return nil, err
	}
	if r.opts.AllVersions {
		copies, err := r.everyVersion(ctx, c.request)
		if err != nil || len(copies) > 0 {
			return copies, err
		}
	}
	// It is the release that a pull would take. If that is refused, the copy says so, and the other sources go on.
	choice := c.request
	choice.Demand = choice.Demand.OrUnsigned()
	chosen, err := r.job.Check(ctx, choice)
	if chosen == nil {
		return nil, err
	}
	c.request.Ref = source.Tagged(chosen.Tag)
	c.result.Notes = chosen.Notes
	c.within = source.Range
	return []*copying{c}, nil
}

func (r *run) everyVersion(ctx context.Context, request release.Request) ([]*copying, error) {
	tags, err := request.Source.Tags(ctx)
	if err != nil {
		return nil, err
	}
	if request.Ref.Range != "" {
		tags = ref.Versions(tags, request.Ref.Range)
	}
	var sources []ref.Reference
	for _, tag := range tags {
		// A version that is not SemVer, such as 1.0.0rc1, is a version all the same.
		startsWithDigit := strings.IndexAny(strings.TrimPrefix(tag, "v"), "0123456789") == 0
		if startsWithDigit || tag == ref.Latest {
			sources = append(sources, request.Ref.Tagged(tag))
		}
	}
	copies, err := r.copiesOf(sources)
	for _, c := range copies {
		c.within = request.Ref.Range
		c.isOptional = true
	}
	return copies, err
}

// expandLock takes each plugin at its locked digest, under its locked signers and the rules of the
// project beside the lock. Those come from a checkout, so they add demands and lift none.
func (r *run) expandLock(ctx context.Context, path string) ([]*copying, error) {
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lock, err := project.ParseLock(path, data)
	if err != nil {
		return nil, err
	}
	dir, err := portable.Resolve(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	policy, err := r.policyWith(ctx, dir)
	if err != nil {
		return nil, err
	}
	entries, err := entryRules(dir, lock)
	if err != nil {
		return nil, err
	}
	var copies []*copying
	for _, locked := range lock.Plugins {
		source, err := locked.Ref(dir)
		if err != nil {
			return nil, err
		}
		c, err := r.newCopying(source, policy)
		if err != nil {
			return nil, err
		}
		c.request.Name = locked.ExpectedName(source)
		c.request.Demand = c.request.Demand.And(entries[locked.Name]...).SignedBy(locked.Signers, path)
		copies = append(copies, c)
	}
	return copies, nil
}

// policyWith adds the policy file of another checkout than the enclosing one.
func (r *run) policyWith(ctx context.Context, checkout string) (verify.Policy, error) {
	if checkout == r.job.Approval.Dir {
		return r.job.Policy, nil
	}
	level, err := settings.ProjectLevel(ctx, checkout)
	level.OnlyTightens = true
	return append(slices.Clip(r.job.Policy), level), err
}

// entryRules gives, by a locked plugin's name, the rule of its entry in the plugship.toml in dir.
func entryRules(dir string, lock *project.Lock) (map[string][]verify.Applied, error) {
	p, err := project.Open(dir)
	if err != nil {
		return nil, err
	}
	members, err := project.Members(p, lock)
	rules := map[string][]verify.Applied{}
	for _, m := range members {
		if m.Locked != nil {
			rules[m.Locked.Name] = verify.Policy{}.With(m.Rule, p.Place(m.Reference)).For(m.Ref).Rules
		}
	}
	return rules, err
}
