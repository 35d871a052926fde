package mirror

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// CopyOptions adjust a promotion.
type CopyOptions struct {
	// Trust is what a pull of the source would demand. Its AllowDowngrade also lets a moving tag go back.
	Trust  release.Options
	DryRun bool
}

// Copied is what became of a promoted release.
type Copied struct {
	Mirrored
	Version string   `json:"version"`
	Tags    []string `json:"tags"` // those that name it at the destination
}

// Copy gives one verified release a place in another repository.
func Copy(
	ctx context.Context, job *release.Job, source ref.Reference, repository string, opts CopyOptions,
) (*Copied, error) {
	to, err := ref.Parse(repository)
	if err != nil {
		return nil, err
	}
	if !to.IsBare() {
		return nil, fault.Advise(fault.New(fault.Usage, "%s is not a repository: a copy keeps its version", to),
			"write %s", to.Name())
	}
	request, err := freshRequest(job, source, opts.Trust)
	if err != nil {
		return nil, err
	}
	chosen, err := job.Check(ctx, request)
	if err != nil {
		return nil, job.About(source, err)
	}
	version, err := VersionOf(ctx, chosen)
	if err != nil {
		return nil, job.About(source, err)
	}
	if !source.IsExact() {
		request.Ref = source.Tagged(chosen.Tag)
	}

	r := &run{
		job:     job,
		opts:    Options{AllowDowngrade: opts.Trust.AllowDowngrade, DryRun: opts.DryRun},
		to:      to,
		remedy:  "publish it as a new version, or copy it to another repository",
		uploads: make(chan struct{}, parallel.Plugins),
	}
	copied, err := r.promote(ctx, request, landings(to, source, chosen, version))
	if err != nil {
		return nil, fault.About(source, err)
	}
	copied.Version = version
	copied.Notes = slices.Concat(chosen.Notes, copied.Notes, nameNotes(to, chosen))
	return copied, job.Session.Commit(ctx)
}

// freshRequest never reads the cache, which keeps a release's signatures and nothing else that is attached to it.
func freshRequest(job *release.Job, source ref.Reference, trust release.Options) (release.Request, error) {
	request, err := job.Request(source, trust)
	if err != nil {
		return request, err
	}
	location, err := job.Settings.Location(source)
	if err != nil {
		return request, err
	}
	from, err := job.Session.Open(location)
	if err != nil {
		return request, err
	}
	request.Source = release.Memo(from)
	request.Fresh = true
	return request, nil
}

// VersionOf gives a release's version with its revision. Where neither the tag that was
// asked for nor a signature states that, only the source's other tags can.
func VersionOf(ctx context.Context, chosen *release.Release) (string, error) {
	version := cmp.Or(chosen.Rank, chosen.Version())
	if ref.TagVersion(chosen.Tag) != "" || chosen.SignedAs != "" {
		return version, nil
	}
	tags, err := chosen.Request.Source.Tags(ctx)
	if err != nil {
		return "", err
	}
	for _, tag := range ref.Versions(tags, "") {
		if ref.TagVersion(tag) == "" || !chosen.Labels().AgreeWith(tag) {
			continue
		}
		held, err := remote.Lookup(ctx, chosen.Request.Source, tag)
		if err != nil {
			return "", err
		}
		if held != nil && held.Digest == chosen.Top.Digest {
			return ref.TagVersion(tag), nil
		}
	}
	return version, nil
}

// landings are the names that a release gets. Its version comes first, so that a conflict there moves no other tag.
func landings(to, asked ref.Reference, chosen *release.Release, version string) (names []ref.Reference) {
	versionTag := ref.VersionTag(version)
	if ref.SameVersion(chosen.Tag, version) {
		versionTag = chosen.Tag
	}
	if ref.CheckTag(versionTag) == nil {
		names = append(names, to.Tagged(versionTag))
	}
	keepsTag := asked.Tag != "" || len(names) == 0
	if keepsTag && chosen.Tag != "" && chosen.Tag != versionTag {
		names = append(names, to.Tagged(chosen.Tag))
	}
	if len(names) == 0 {
		names = append(names, to.At(chosen.Top.Digest))
	}
	return names
}

// promote copies a release under each of the names in turn. The first brings its content.
func (r *run) promote(ctx context.Context, request release.Request, names []ref.Reference) (*Copied, error) {
	guards := protections(r.job.Policy, request.Demand, ref.Reference{Repository: r.to.Path()}, r.to, r.to)
	request.Demand = request.Demand.And(guards...)
	copied := new(Copied)
	for i, name := range names {
		result := &Mirrored{Source: request.Ref.Origin().String(), Destination: name.String()}
		c := &copying{run: r, request: request, to: name, protections: guards, result: result}
		q := new(queue)
		if err := c.copy(ctx, q); err != nil {
			return nil, err
		}
		if i == 0 {
			copied.Mirrored = *result
		} else {
			copied.Notes = append(copied.Notes, result.Notes...)
		}
		holdsIt := q.held != nil && q.held.Digest == result.Digest
		if holdsIt && name.Tag != "" {
			copied.Tags = append(copied.Tags, name.Tag)
		}
		if holdsIt && result.Status == release.Published {
			copied.Status = release.Published
		}
	}
	return copied, nil
}

// nameNotes says what a pull needs, if it would take none of the signatures under the new name.
func nameNotes(to ref.Reference, chosen *release.Release) []string {
	if len(chosen.Verdict.Accepted) == 0 {
		return nil
	}
	labels := release.Labels{Known: true, Name: chosen.Labels().Name, Version: chosen.Version()}
	for _, signature := range chosen.Verdict.Accepted {
		if release.CheckClaim(release.Request{Ref: to}, "", labels, signature.Claim) == nil {
			return nil
		}
	}
	return []string{fmt.Sprintf("the signature is for the plugin %q, so to pull or add %s, add --name %s",
		chosen.Name(), to.Name(), text.Word(chosen.Name()))}
}
