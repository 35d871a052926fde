package release

import (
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
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// The bounds on each step of a search for signatures.
const (
	maxReferrers      = 128
	maxSignatureBytes = 32 << 20
)

// A holder is a manifest with the signatures in it.
type holder struct {
	manifest   *artifact.Manifest
	blobs      []artifact.Blob // the layers that were read
	signatures []verify.Signature
}

// A batch is what one step of a search gave. With an error it may still hold some signatures.
type batch struct {
	holders []holder
	// listed is what the source said is attached, and isListing is set if all of that was read.
	listed    []oci.Descriptor
	isListing bool
	err       error
}

// A step is taken once, however often it is called.
type step func() batch

// A search looks for a digest's signatures in steps, cheapest first.
type search struct {
	subject digest.Digest
	steps   []step
}

// newSearch tries the referrers, then cosign's older tag, and then any referrer that a race left unlisted.
func newSearch(ctx context.Context, source remote.Source, subject digest.Digest) *search {
	referrers := sync.OnceValue(func() batch { return readReferrers(ctx, source, subject) })
	legacy := sync.OnceValue(func() batch { return readHolders(ctx, source, []string{ref.SignatureTag(subject)}) })
	unlisted := sync.OnceValue(func() batch {
		tags, err := source.Unlisted(ctx, subject, referrers().listed)
		if err != nil {
			return batch{err: err}
		}
		return readHolders(ctx, source, tags)
	})
	return &search{subject, []step{referrers, legacy, unlisted}}
}

// knownStep reads manifests that held signatures before. It is only a shortcut, so it never fails.
func knownStep(ctx context.Context, source remote.Source, known []digest.Digest) step {
	var names []string
	for _, d := range known {
		if !slices.Contains(names, d.String()) {
			names = append(names, d.String())
		}
	}
	return sync.OnceValue(func() batch { return batch{holders: readHolders(ctx, source, names).holders} })
}

// startAll takes every step in the background, for a caller who will need them all.
func (s *search) startAll() {
	for _, step := range s.steps {
		go step()
	}
}

// readReferrers opens every referrer, since the types in a listing cannot be relied on. The likely ones go first.
func readReferrers(ctx context.Context, source remote.Source, subject digest.Digest) batch {
	listed, err := source.Referrers(ctx, subject)
	if err != nil {
		return batch{err: err}
	}
	var likely, others []string
	for _, d := range listed {
		if d.ArtifactType == "" || d.ArtifactType == oci.MediaTypeEmptyJSON || strings.Contains(d.ArtifactType, "sig") {
			likely = append(likely, d.Digest.String())
		} else {
			others = append(others, d.Digest.String())
		}
	}
	found := readHolders(ctx, source, append(likely, others...))
	found.listed = listed
	found.isListing = found.err == nil
	return found
}

// readHolders reads manifests by tag or digest, and keeps those that hold a signature.
func readHolders(ctx context.Context, source remote.Source, names []string) batch {
	reader := &holderReader{source: source}
	opened := names[:min(len(names), maxReferrers)]
	holders, errs := parallel.Map(ctx, parallel.Blobs, opened, func(name string) (holder, error) {
		return reader.read(ctx, name)
	})
	if len(opened) < len(names) {
		errs = append(errs, fmt.Errorf("it has %d referrers, and the most that are opened is %d",
			len(names), maxReferrers))
	}
	holders = slices.DeleteFunc(holders, func(h holder) bool { return len(h.signatures) == 0 })
	return batch{holders: holders, err: parallel.First(errs)}
}

// A holderReader counts the bytes of all the manifests that it reads at once.
type holderReader struct {
	source remote.Source
	spent  atomic.Int64
}

// isUnreadable tells a fault in one signature from a failure to look, which must never pass for "unsigned".
func isUnreadable(err error) bool {
	return errors.Is(err, fault.NotFound) || errors.Is(err, fault.Invalid) || errors.Is(err, fault.Tampered)
}

func (r *holderReader) read(ctx context.Context, name string) (holder, error) {
	m, err := remote.Lookup(ctx, r.source, name)
	if isUnreadable(err) {
		m = &artifact.Manifest{Digest: digest.Digest(name)}
		return holder{manifest: m, signatures: []verify.Signature{{Manifest: m.Digest, Unreadable: err}}}, nil
	}
	if m == nil {
		return holder{}, err
	}
	h := holder{manifest: m}
	for _, layer := range verify.Layers(m) {
		// The manifest counts for each layer, since a small one can name a great many.
		if r.spent.Add(min(layer.Size, text.MaxDocument)+int64(len(m.Raw))) > maxSignatureBytes {
			return h, fmt.Errorf("its signatures are larger than %s, the limit", text.Size(maxSignatureBytes))
		}
		content, err := remote.Fetch(ctx, r.source, layer).Bytes()
		if isUnreadable(err) {
			h.signatures = append(h.signatures, verify.Signature{Manifest: m.Digest, Unreadable: err})
			continue
		}
		if err != nil {
			return h, err
		}
		h.signatures = append(h.signatures, verify.ParseSignature(m.Digest, layer, content))
		h.blobs = append(h.blobs, artifact.NewBlob(layer.MediaType, content))
	}
	return h, nil
}
