package publish

import (
	"context"
	"errors"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Sign adds a signature to what a reference holds now, unless the key has signed it already.
func Sign(ctx context.Context, job *release.Job, target ref.Reference, key *verify.Key) (*Pushed, error) {
	if key == nil {
		return nil, fault.New(fault.Usage, "signing needs a key: give --key or --keyless")
	}
	writer, err := newAuthorsWriter(job.Session, target, false)
	if err != nil {
		return nil, err
	}
	result, err := sign(ctx, job, writer, key)
	if err != nil {
		return nil, fault.About(target, err)
	}
	if err := job.Session.Commit(ctx); err != nil {
		return nil, err
	}
	return result, nil
}

func sign(ctx context.Context, job *release.Job, w *Writer, key *verify.Key) (*Pushed, error) {
	request := w.requestToVet(job, "")
	// A range means its highest release. If that one is denied, signing the next would be a surprise.
	tags, err := release.Candidates(ctx, request)
	if err != nil {
		return nil, err
	}
	at, err := job.Resolve(ctx, request, tags[0])
	if err != nil {
		return nil, err
	}
	labels, err := labelsOf(ctx, job, request, at)
	if err != nil {
		return nil, err
	}
	evidence, err := evidenceToVet(ctx, job, request, at, key)
	if err != nil {
		return nil, err
	}
	found := subject{tag: at.Tag, labels: labels, isImage: at.Content.Origin == artifact.Attached, evidence: evidence}
	if err := vet(request, found); err != nil {
		return nil, err
	}
	result := &Pushed{Name: labels.Name, Version: labels.VersionUnder(at.Tag, "")}
	signed := Release{Graph: &release.Graph{Manifest: at.Top}, Stored: true, Signer: key}
	return result, w.publish(ctx, signed, nil, result)
}

// requestToVet is under the denials alone. A release is signed because it does not meet some rule yet.
func (w *Writer) requestToVet(job *release.Job, name string) release.Request {
	return release.Request{
		Ref:    w.to,
		Demand: job.Policy.Denials().OrUnsigned(),
		Name:   name,
		Source: w.Repo,
		Fresh:  true,
	}
}

// evidenceToVet verifies the signatures of the key itself, and of those whom the user trusts for the repository.
func evidenceToVet(
	ctx context.Context, job *release.Job, request release.Request, at *release.Resolved, key *verify.Key,
) (verify.Evidence, error) {
	if request.Ref.Digest != "" {
		return verify.Evidence{Digests: at.Digests()}, nil
	}
	own, err := key.Signer(ctx)
	if err != nil {
		return verify.Evidence{}, err
	}
	trusted := job.Policy.Without(verify.Project).For(request.Ref).Signers()
	return job.Evidence(at, append(trusted, own)), nil
}

// largestToLookInto keeps signing a container image from downloading it.
const largestToLookInto = 64 << 20

// labelsOf unpacks another tool's artifact, since only that shows which plugin it is. What is no plugin has no labels.
func labelsOf(
	ctx context.Context, job *release.Job, request release.Request, at *release.Resolved,
) (release.Labels, error) {
	if at.Labels().Known {
		return at.Labels(), nil
	}
	var size int64
	for _, layer := range at.Content.Layers {
		size += layer.Size
	}
	if size > largestToLookInto {
		return release.Labels{Known: true}, nil
	}
	// Only its digest is asked for, and under no policy, so that vet is the one to judge what it turns out to be.
	anything := verify.Demand{}.OrUnsigned()
	byDigest := release.Request{Ref: request.Ref.At(at.Top.Digest), Demand: anything, Source: request.Source}
	unpacked, done, err := job.ObtainAside(ctx, byDigest)
	if errors.Is(err, artifact.ErrNoPlugin) {
		return release.Labels{Known: true}, nil
	}
	if err != nil {
		return release.Labels{}, err
	}
	defer done()
	return release.Labels{Known: true, Name: unpacked.Tree.Name, Version: unpacked.Tree.Version}, nil
}
