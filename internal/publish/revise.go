package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Revision is someone else's plugin, with its place among the releases of a repository.
type Revision struct {
	// Version has the revision's number, as in 1.2.0+2.
	Version string
	// Previous is the release that it follows or repeats, if the signer has signed one. It is zero otherwise.
	Previous        ref.Reference
	PreviousVersion string
	// Published is set if the repository has these files under that version, and nothing is left to do.
	Published *Pushed

	push *push
}

// place is where some files would go among the tags of a version.
type place struct {
	latest   string // the tag of the version's highest revision, if it has any
	revision int    // the number of that revision
	highest  string // the tag of the repository's highest version
}

func placeAmong(tags []string, version string) (p place) {
	for _, tag := range tags {
		if revision := ref.Revision(tag, version); revision > p.revision {
			p.latest, p.revision = tag, revision
		}
	}
	if all := ref.Versions(tags, ""); len(all) > 0 {
		p.highest = all[0]
	}
	return p
}

// Revise decides which revision of a full version a plan is, and writes nothing.
func Revise(
	ctx context.Context, job *release.Job, p *plan.Plan, to ref.Reference, version string, opts PushOptions,
) (*Revision, error) {
	r := &Revision{Version: version}
	if err := r.prepare(job, p, to, opts); err != nil {
		return nil, err
	}
	tags, err := r.push.writer.Repo.Tags(ctx)
	if err != nil && !errors.Is(err, fault.NotFound) {
		return nil, err
	}
	at := placeAmong(tags, version)
	previous := at.latest
	if previous == "" {
		previous = at.highest
	}
	if previous == "" {
		return r, nil
	}
	held, err := r.push.writer.Repo.Manifest(ctx, previous)
	if err != nil {
		return nil, err
	}
	isSame := false
	if at.latest != "" {
		if isSame, err = r.push.repeats(ctx, held); err != nil {
			return nil, err
		}
		r.Version = ref.Revised(version, at.revision+1)
	}
	if isSame {
		r.Version = ref.TagVersion(at.latest)
	}
	if err := r.prepare(job, p, to, opts); err != nil {
		return nil, err
	}
	if ref.Older(r.Version, at.highest) && !isSame {
		r.push.result.Notes = append(r.push.result.Notes, fmt.Sprintf(
			"%s has the higher version %s already, which ranges go on choosing", to, ref.TagVersion(at.highest)))
	}
	return r, r.vouchFor(ctx, held, previous, isSame)
}

func (r *Revision) prepare(job *release.Job, p *plan.Plan, to ref.Reference, opts PushOptions) (err error) {
	r.push, err = newPush(job.Machine, job.Session, p, to.Tagged(ref.VersionTag(r.Version)), opts)
	return err
}

// vouchFor takes a release for the previous one only if the signer has signed it. Anyone else who
// can write to the repository could otherwise put there what they want the review to pass over.
func (r *Revision) vouchFor(ctx context.Context, held *artifact.Manifest, tag string, isSame bool) error {
	p := r.push
	result := *p.result
	if p.opts.Signer != nil {
		var err error
		claim := claimFor(p.writer.to, held.Digest, "", ref.TagVersion(tag))
		result.Signature, err = p.writer.ownSignature(ctx, p.opts.Signer, claim)
		if err != nil || result.Signature == "" {
			return err
		}
	}
	r.Previous = p.writer.to.At(held.Digest)
	r.PreviousVersion = ref.TagVersion(tag)
	if isSame {
		result.Digest = held.Digest
		result.Reference = r.Previous.String()
		result.Status = release.Unchanged
		r.Published = &result
	}
	return nil
}

// repeats reports whether a manifest has the very files of the push.
func (p *push) repeats(ctx context.Context, held *artifact.Manifest) (bool, error) {
	packed, err := artifact.Pack(ctx, p.plan, artifact.PackOptions{PlainImage: p.opts.PlainImage})
	if err != nil {
		return false, err
	}
	defer packed.Close()
	if packed.Manifest.Digest == held.Digest {
		return true, nil
	}
	return p.hasSameFiles(ctx, held, packed)
}

// Publish pushes the revision, and signs that it came from upstream. The caller commits the job's session.
func (r *Revision) Publish(ctx context.Context, upstream verify.Upstream) (*Pushed, error) {
	r.push.upstream = upstream
	if err := r.push.run(ctx); err != nil {
		return nil, fault.About(r.push.writer.to, err)
	}
	return r.push.result, nil
}
