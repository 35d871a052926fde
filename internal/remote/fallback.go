package remote

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/errdef"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/ref"
)

// A fallbackList is the index under a digest's referrers tag, which stands in for the referrers API.
//
// A registry cannot change it atomically, so one writer can drop another's entry. Each referrer
// therefore gets a tag of its own before the list is written, and nobody overwrites that. Whoever
// writes the list last looks at the tags afterwards, sees every referrer that it may have dropped,
// and lists it again. If that writer is killed first, or is another tool, readers still find the tag.
type fallbackList struct {
	repo    *registryRepository
	subject digest.Digest
	wanted  []oci.Descriptor // ours, and all that were ever seen beside them
	listed  []oci.Descriptor
}

func fallbackReferrers(ctx context.Context, src Source, subject digest.Digest) ([]oci.Descriptor, error) {
	index, err := Lookup(ctx, src, ref.ReferrersTag(subject))
	if index == nil {
		return nil, err
	}
	if len(index.Manifests) > maxReferrers {
		return nil, pastLimit(errdef.ErrTooManyPages, "referrers", maxReferrers, maxReferrerPages)
	}
	return index.Manifests, nil
}

func (r *registryRepository) addToFallback(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) (
	Confirm, error,
) {
	list := &fallbackList{repo: r, subject: subject, wanted: listings(referrers)}
	var group errgroup.Group
	group.Go(func() error { return list.read(ctx) })
	group.Go(func() error {
		return parallel.Each(ctx, parallel.Blobs, referrers, func(m *artifact.Manifest) error {
			return r.PutManifest(ctx, m, ref.ReferrerTag(subject, m.Digest))
		})
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return list.confirm, list.write(ctx)
}

func (l *fallbackList) read(ctx context.Context) (err error) {
	l.listed, err = fallbackReferrers(ctx, l.repo, l.subject)
	return err
}

func (l *fallbackList) isWhole() bool { return len(missing(l.wanted, l.listed)) == 0 }

func (l *fallbackList) write(ctx context.Context) error {
	if l.isWhole() {
		return nil
	}
	index, err := artifact.NewIndex(slices.Concat(l.listed, missing(l.wanted, l.listed)))
	if err != nil {
		return err
	}
	l.wanted = index.Manifests
	return l.repo.PutManifest(ctx, index, ref.ReferrersTag(l.subject))
}

func (l *fallbackList) confirm(ctx context.Context) error {
	const attempts = 20
	for attempt := range attempts {
		var group errgroup.Group
		group.Go(func() error { return l.read(ctx) })
		group.Go(func() error { return l.wantTagged(ctx) })
		if err := group.Wait(); err != nil || l.isWhole() {
			return err
		}
		if err := l.write(ctx); err != nil {
			return err
		}
		// Someone else is writing too, and a random pause keeps the two from repeating in step.
		if err := sleep(ctx, rand.N(time.Duration(attempt+1)*20*time.Millisecond)); err != nil {
			return err
		}
	}
	return fmt.Errorf("other writers keep replacing %s, so the signature is not listed; try again",
		l.repo.name.Tagged(ref.ReferrersTag(l.subject)))
}

// wantTagged adds other writers' referrers to those that are wanted.
func (l *fallbackList) wantTagged(ctx context.Context) error {
	tags, err := l.repo.Tags(ctx)
	if err != nil {
		// A login that may not list tags cannot mend what others wrote, and its own entry is still checked.
		return ctx.Err()
	}
	others := unlisted(newReferrerTags(tags)[l.subject], l.subject, l.wanted)
	for _, tag := range others[:min(len(others), maxReferrers)] {
		m, err := Lookup(ctx, l.repo, tag)
		if err != nil {
			return err
		}
		if m != nil && m.Subject != nil && m.Subject.Digest == l.subject {
			l.wanted = append(l.wanted, missing([]oci.Descriptor{m.Listing()}, l.wanted)...)
		}
	}
	return nil
}
