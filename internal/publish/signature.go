package publish

import (
	"context"
	"path"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// claimFor is what a signature says of a release. A layout's path means nothing elsewhere, and is nobody's business.
func claimFor(to ref.Reference, d digest.Digest, name, version string) verify.Claim {
	claim := verify.Claim{Digest: d, Repository: to.Repository, Name: name, Version: version}
	if origin := to.Origin(); origin.Layout == "" {
		claim.Repository = origin.Name()
	}
	return claim
}

// A newSignature is the signer's signature on a release. If it is new, its manifest is still to be attached.
type newSignature struct {
	digest   digest.Digest
	manifest *artifact.Manifest
	isNew    bool
}

// sign finds the signer's signature, or else makes one and uploads its blobs.
func (w *Writer) sign(ctx context.Context, r Release) (signature newSignature, err error) {
	if r.Signer == nil {
		return signature, nil
	}
	var group errgroup.Group
	group.Go(func() error { return w.uploadIfAbsent(ctx, verify.EmptyConfig()) })
	group.Go(func() (err error) {
		signature.digest, err = w.ownSignature(ctx, r.Signer, r.Claim)
		if err == nil && signature.digest == "" {
			signature, err = w.makeSignature(ctx, r)
		}
		return err
	})
	err = group.Wait()
	return signature, err
}

// ownSignature gives the manifest in which the key has made that claim before, or nothing.
func (w *Writer) ownSignature(ctx context.Context, key *verify.Key, claim verify.Claim) (digest.Digest, error) {
	listed, err := release.Listed(ctx, w.Repo, claim.Digest)
	if err != nil {
		return "", err
	}
	own, err := key.Own(ctx, claim.Digest, listed)
	if err != nil {
		return "", err
	}
	for _, s := range own {
		// A mirror changes only the start of a repository's name, and a pull looks only at the end.
		isSamePlugin := path.Base(s.Claim.Repository) == path.Base(claim.Repository)
		if isSamePlugin && isSameVersion(s.Claim.Version, claim.Version) {
			return s.Manifest, nil
		}
	}
	return "", nil
}

func isSameVersion(a, b string) bool { return a == b || ref.Revision(ref.FullVersion(a), b) == 1 }

func (w *Writer) makeSignature(ctx context.Context, r Release) (newSignature, error) {
	if w.dryRun {
		return newSignature{isNew: true}, nil
	}
	bundle, err := r.Signer.Sign(ctx, r.Claim)
	if err != nil {
		return newSignature{}, err
	}
	m, blob, err := verify.NewReferrer(r.Graph.Manifest.Descriptor(), bundle)
	if err != nil {
		return newSignature{}, err
	}
	return newSignature{digest: m.Digest, manifest: m, isNew: true}, w.Repo.PutBlob(ctx, blob)
}
