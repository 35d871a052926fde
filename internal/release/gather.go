package release

import (
	"cmp"
	"context"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// gathered is the evidence on a release, with where it came from.
type gathered struct {
	verify.Evidence
	// holders are those that hold a signature which some rule, today's or a later one, could accept offline.
	holders []holder
	// searched is set once all the referrers that the source lists have been read.
	searched bool
	// root identifies the trust root that keyless signatures were held against.
	root digest.Digest

	examined []digest.Digest
}

// startSearch looks first where the signatures were the last time, which costs no request.
func startSearch(
	ctx context.Context, source remote.Source, request Request, subject digest.Digest, before cache.Release,
) *search {
	s := newSearch(ctx, source, subject)
	known := slices.Concat(before.Signatures, request.Signatures)
	// Where no signature is wanted, one search of a digest is enough. A sync with nothing to do then makes no request.
	takesUnsigned := request.Demand.CanAdmit() && !request.Demand.WantsSignature()
	isSettled := before.Searched && request.Ref.Digest != "" && takesUnsigned
	switch {
	case request.Fresh:
	case isSettled:
		s.steps = []step{knownStep(ctx, source, known)}
	case len(known) > 0:
		s.steps = slices.Insert(s.steps, 0, knownStep(ctx, source, known))
	}
	go s.steps[0]()
	return s
}

// gather stops at the first step after which the release is accepted. It goes to the end if unsigned is
// enough, since a signer may be denied, now or later, and if the plugin's name is not known yet.
func (j *Job) gather(request Request, at *Resolved) gathered {
	mayStop := request.Demand.WantsSignature() && at.Labels().Known
	if !mayStop {
		at.search.startAll()
	}
	g := gathered{Evidence: verify.Evidence{Digests: at.Digests()}}
	for _, step := range at.search.steps {
		g.add(step(), request.Demand.Signers(), j.trustRoot)
		if !mayStop {
			continue
		}
		if _, err := request.Demand.Decide(Discount(request, at.Tag, at.Labels(), g.Evidence)); err == nil {
			break
		}
	}
	if slices.ContainsFunc(g.Stated(), verify.Identity.IsKeyless) {
		g.root = j.root.Digest()
	}
	return g
}

// add examines what a step has found, apart from what an earlier step found too.
func (g *gathered) add(found batch, candidates []verify.Signer, trustRoot verify.RootSource) {
	for _, h := range found.holders {
		if slices.Contains(g.examined, h.manifest.Digest) {
			continue
		}
		g.examined = append(g.examined, h.manifest.Digest)
		evidence := verify.Examine(g.Digests[0], h.signatures, candidates, trustRoot)
		g.Statements = append(g.Statements, evidence.Statements...)
		if len(evidence.Signatures()) > 0 {
			g.holders = append(g.holders, h)
		}
	}
	g.searched = g.searched || found.isListing
	if g.Incomplete == nil {
		g.Incomplete = found.err
	}
}

func (s *search) examineAll(candidates []verify.Signer, trustRoot verify.RootSource) verify.Evidence {
	s.startAll()
	g := gathered{Evidence: verify.Evidence{Digests: []digest.Digest{s.subject}}}
	for _, step := range s.steps {
		g.add(step(), candidates, trustRoot)
	}
	return g.Evidence
}

// Evidence finds every signature of a resolved release, and verifies those of the candidates.
func (j *Job) Evidence(at *Resolved, candidates []verify.Signer) verify.Evidence {
	evidence := at.search.examineAll(candidates, j.trustRoot)
	evidence.Digests = at.Digests()
	return evidence
}

// StatedRank is the place among versions that a release claims, in its manifest or else
// in a signature. Nothing is verified.
func (j *Job) StatedRank(at *Resolved) (string, error) {
	labels := at.Labels()
	labels.Version = cmp.Or(labels.Version, at.Content.Version)
	// Under a moving tag, only a signature says which revision it is.
	if labels.version() != "" && ref.TagVersion(at.Tag) != "" {
		return labels.rank(at.Tag, ""), nil
	}
	evidence := j.Evidence(at, nil)
	return labels.rank(at.Tag, signedVersion(evidence.Signatures())), evidence.Incomplete
}

// Stated finds every signature of a digest, and verifies none.
func Stated(ctx context.Context, source remote.Source, subject digest.Digest) verify.Evidence {
	return newSearch(ctx, source, subject).examineAll(nil, nil)
}

// Listed reads the signatures among a digest's referrers, where every tool that reads them looks.
func Listed(ctx context.Context, source remote.Source, subject digest.Digest) ([]verify.Signature, error) {
	found := readReferrers(ctx, source, subject)
	var signatures []verify.Signature
	for _, h := range found.holders {
		signatures = append(signatures, h.signatures...)
	}
	return signatures, found.err
}
