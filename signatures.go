package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/verify"
)

// The bounds on a search for signatures.
const (
	maxCandidates     = 128
	maxSignatureBytes = 32 << 20
)

// A holder is a manifest with the signatures in it.
type holder struct {
	manifest   *artifact.Manifest
	blobs      []artifact.Blob // the layers that were read
	signatures []verify.Signature
}

// proper leaves out attestations.
func (h holder) proper() []verify.Signature {
	return slices.DeleteFunc(slices.Clone(h.signatures), verify.Signature.IsAttestation)
}

// found is what one step of a search gave. With an error it may still hold some signatures.
type found struct {
	holders []holder
	listed  bool // the referrers were all read
	err     error
}

func (f found) signatures() (all []verify.Signature) {
	for _, h := range f.holders {
		all = append(all, h.signatures...)
	}
	return all
}

func (f found) with(more found) found {
	for _, h := range more.holders {
		if !slices.ContainsFunc(f.holders, func(known holder) bool { return known.manifest.Digest == h.manifest.Digest }) {
			f.holders = append(slices.Clip(f.holders), h)
		}
	}
	return found{f.holders, f.listed || more.listed, cmp.Or(f.err, more.err)}
}

// A search looks for a digest's signatures in steps, cheapest first. Each is taken once, and only if it is needed.
type search []func() found

// newSearch tries the referrers, and then cosign's older tag.
func newSearch(ctx context.Context, src remote.Source, subject digest.Digest) search {
	return search{
		sync.OnceValue(func() found { return readReferrers(ctx, src, subject) }),
		sync.OnceValue(func() found { return readHolders(ctx, src, []string{remote.SignatureTag(subject)}) }),
	}
}

// knownSearch reads manifests that held signatures before. It is only a shortcut, so it never fails.
func knownSearch(ctx context.Context, src remote.Source, known []digest.Digest) search {
	var names []string
	for _, d := range known {
		if !slices.Contains(names, d.String()) {
			names = append(names, d.String())
		}
	}
	return search{sync.OnceValue(func() found { return found{holders: readHolders(ctx, src, names).holders} })}
}

// all takes every step at once.
func (s search) all() (all found) {
	for _, step := range s[1:] {
		go step()
	}
	for _, step := range s {
		all = all.with(step())
	}
	return all
}

// satisfy stops at the first step after which the check passes, and gives all that it has seen.
func (s search) satisfy(check verify.Check) (verdict verify.Verdict, seen found, err error) {
	if len(check.Demand.Rules) > 0 && !check.Demand.WantsSignature() {
		// Unsigned is enough, but a signer may be denied, now or later, so the search is whole.
		if seen = s.all(); !check.Demand.DeniesSigners() {
			seen.err = nil
		}
		s = search{func() found { return seen }}
	}
	for _, step := range s {
		seen = seen.with(step())
		if verdict, err = check.Run(seen.signatures()); err == nil && check.Demand.WantsSignature() {
			return verdict, seen, nil
		}
	}
	if seen.err != nil && !errors.Is(err, verify.ErrDenied) {
		err = fmt.Errorf("could not check its signatures: %s", seen.err.Error())
	}
	return verdict, seen, err
}

// readReferrers opens every referrer, since the types in a listing cannot be relied on. The likely ones go first.
func readReferrers(ctx context.Context, src remote.Source, subject digest.Digest) found {
	listed, err := src.Referrers(ctx, subject)
	if err != nil {
		return found{err: err}
	}
	var likely, others []string
	for _, d := range listed {
		if d.ArtifactType == "" || d.ArtifactType == oci.MediaTypeEmptyJSON || strings.Contains(d.ArtifactType, "sig") {
			likely = append(likely, d.Digest.String())
		} else {
			others = append(others, d.Digest.String())
		}
	}
	if len(listed) > maxCandidates {
		err = fmt.Errorf("it has %d referrers, and the most that are opened is %d", len(listed), maxCandidates)
	}
	all := readHolders(ctx, src, append(likely, others...)[:min(len(listed), maxCandidates)]).with(found{err: err})
	all.listed = all.err == nil
	return all
}

func readHolders(ctx context.Context, src remote.Source, names []string) found {
	holders := make([]holder, len(names))
	var spent atomic.Int64
	errs := each(ctx, len(names), parallelBlobs, func(i int) (err error) {
		holders[i], err = readHolder(ctx, src, names[i], &spent)
		return err
	})
	return found{holders: slices.DeleteFunc(holders, func(h holder) bool { return len(h.signatures) == 0 }), err: cmp.Or(errs...)}
}

// isUnreadable tells a fault in one signature from a failure to look, which must never pass for "unsigned".
func isUnreadable(err error) bool {
	return errors.Is(err, fault.NotFound) || errors.Is(err, fault.Invalid) || errors.Is(err, fault.Tampered)
}

func readHolder(ctx context.Context, src remote.Source, name string, spent *atomic.Int64) (h holder, err error) {
	if h.manifest, err = src.Manifest(ctx, name); errors.Is(err, fault.NotFound) {
		return holder{}, nil
	} else if isUnreadable(err) {
		m := &artifact.Manifest{Digest: digest.Digest(name)}
		return holder{manifest: m, signatures: []verify.Signature{{Manifest: m.Digest, Unreadable: err}}}, nil
	} else if err != nil {
		return holder{}, err
	}
	for _, layer := range verify.Layers(h.manifest) {
		if spent.Add(min(layer.Size, text.MaxDocument)+int64(len(h.manifest.Raw))) > maxSignatureBytes {
			return h, fmt.Errorf("its signatures are larger than %s, the limit", text.Size(maxSignatureBytes))
		}
		content, err := remote.Fetch(ctx, src, layer).Bytes()
		if isUnreadable(err) {
			h.signatures = append(h.signatures, verify.Signature{Manifest: h.manifest.Digest, Unreadable: err})
		} else if err != nil {
			return h, err
		} else {
			h.signatures = append(h.signatures, verify.ParseSignature(h.manifest.Digest, layer, content))
			h.blobs = append(h.blobs, artifact.NewBlob(layer.MediaType, content))
		}
	}
	return h, nil
}

// statedSigners lists who the signatures say signed. None of it is verified.
func (f found) statedSigners() []verify.Identity {
	var stated verify.Verdict
	for _, h := range f.holders {
		stated.Accepted = append(stated.Accepted, slices.DeleteFunc(h.proper(), func(s verify.Signature) bool { return s.Unreadable != nil })...)
	}
	return stated.Signers()
}

// worthKeeping gives the holders of signatures that some rule, today's or a later one, could accept offline.
func (f found) worthKeeping() []holder {
	return slices.DeleteFunc(slices.Clone(f.holders), func(h holder) bool { return len(h.blobs) == 0 || len(h.proper()) == 0 })
}
