package mirror

import (
	"cmp"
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

// A Source is one reference that an argument stands for, with all that the argument demands of it.
type Source struct {
	Ref    ref.Reference
	Policy verify.Policy

	// The rest is set for a plugin of a lock.
	lock    string
	name    string
	rules   []verify.Applied
	signers []verify.Identity
}

// Narrow adds to a request what a lock says of the plugin.
func (s Source) Narrow(request release.Request) release.Request {
	request.Name = cmp.Or(s.name, request.Name)
	request.Demand = request.Demand.And(s.rules...).SignedBy(s.signers, s.lock)
	return request
}

// HasSigners reports a plugin whose lock says who signed it.
func (s Source) HasSigners() bool { return len(s.signers) > 0 }

// Expand gives what a reference, a lock, a layout or a bundle stands for. A range stays a range.
func Expand(ctx context.Context, job *release.Job, argument string) ([]Source, error) {
	if isLock(argument) {
		return expandLock(ctx, job, argument)
	}
	if path, isLayout := remote.WholeLayout(argument); isLayout {
		releases, err := job.Session.Releases(path)
		return sourcesOf(releases, job.Policy), err
	}
	reference, err := ref.Parse(argument)
	if err != nil {
		return nil, err
	}
	return []Source{{Ref: reference, Policy: job.Policy}}, nil
}

func sourcesOf(references []ref.Reference, policy verify.Policy) (sources []Source) {
	for _, reference := range references {
		sources = append(sources, Source{Ref: reference, Policy: policy})
	}
	return sources
}

// expand gives the releases that one argument stands for.
func (r *run) expand(ctx context.Context, argument string) ([]*copying, error) {
	sources, err := Expand(ctx, r.job, argument)
	if err != nil {
		return nil, err
	}
	if IsFile(argument) || sources[0].Ref.IsExact() {
		return r.copiesOf(sources)
	}
	copies, err := r.expandRange(ctx, sources[0])
	return copies, fault.About(sources[0].Ref, err)
}

// newCopying reads from the source's own place. The user's cache and its memory of versions have no part in it.
func (r *run) newCopying(source Source) (*copying, error) {
	from, err := r.job.Session.Open(source.Ref)
	if err != nil {
		return nil, err
	}
	demand := source.Policy.With(r.rule, release.ThisRequest).For(source.Ref)
	request := release.Request{Ref: source.Ref, Demand: demand, Source: release.Memo(from), Fresh: true}
	return &copying{run: r, request: source.Narrow(request), result: new(Mirrored)}, nil
}

func (r *run) copiesOf(sources []Source) ([]*copying, error) {
	var copies []*copying
	for _, source := range sources {
		c, err := r.newCopying(source)
		if err != nil {
			return nil, err
		}
		copies = append(copies, c)
	}
	return copies, nil
}

func (r *run) expandRange(ctx context.Context, source Source) ([]*copying, error) {
	c, err := r.newCopying(source)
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
	c.request.Ref = source.Ref.Tagged(chosen.Tag)
	c.result.Notes = chosen.Notes
	c.within = source.Ref.Range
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
	copies, err := r.copiesOf(sourcesOf(sources, r.job.Policy))
	for _, c := range copies {
		c.within = request.Ref.Range
		c.isOptional = true
	}
	return copies, err
}

// expandLock takes each plugin at its locked digest, under its locked signers and the rules of the
// project beside the lock. Those come from a checkout, so they add demands and lift none.
func expandLock(ctx context.Context, job *release.Job, path string) ([]Source, error) {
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
	policy, err := policyWith(ctx, job, dir)
	if err != nil {
		return nil, err
	}
	entries, err := entryRules(dir, lock)
	if err != nil {
		return nil, err
	}
	var sources []Source
	for _, locked := range lock.Plugins {
		reference, err := locked.Ref(dir)
		if err != nil {
			return nil, err
		}
		sources = append(sources, Source{
			Ref:     reference,
			Policy:  policy,
			lock:    path,
			name:    locked.ExpectedName(reference),
			rules:   entries[locked.Name],
			signers: locked.Signers,
		})
	}
	return sources, nil
}

// policyWith adds the policy file of another checkout than the enclosing one.
func policyWith(ctx context.Context, job *release.Job, checkout string) (verify.Policy, error) {
	if checkout == job.Approval.Dir {
		return job.Policy, nil
	}
	level, err := settings.ProjectLevel(ctx, checkout)
	level.OnlyTightens = true
	return append(slices.Clip(job.Policy), level), err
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
