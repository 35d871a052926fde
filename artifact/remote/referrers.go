package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
)

// Referrers asks the API and the fallback tag at once. That saves a round trip
// where there is no API, and finds what was attached before a registry gained one.
func (r *registryRepository) Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	var tagged []oci.Descriptor
	var group errgroup.Group
	group.Go(func() (err error) {
		tagged, err = taggedReferrers(ctx, r, subject)
		return err
	})
	listed, hasAPI, err := r.listedReferrers(ctx, subject)
	if tagErr := group.Wait(); err == nil && (!hasAPI || len(listed) == 0) {
		err = tagErr
	}
	return append(listed, missing(tagged, listed)...), err
}

func (r *registryRepository) listedReferrers(ctx context.Context, subject digest.Digest) (listed []oci.Descriptor, hasAPI bool, err error) {
	if r.host.noReferrers.Load() {
		return nil, false, nil
	}
	err = r.do(ctx, r.name.At(subject), func(ctx context.Context) error {
		listed = nil
		err := r.oras.Referrers(ctx, oci.Descriptor{Digest: subject}, "", func(page []oci.Descriptor) error {
			if listed = append(listed, page...); len(listed) > maxReferrers {
				return errdef.ErrTooManyPages
			}
			return nil
		})
		refusal, refused := errors.AsType[*errcode.ErrorResponse](err)
		switch {
		case errors.Is(err, errdef.ErrUnsupported),
			refused && slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable}, refusal.StatusCode):
			r.host.noReferrers.Store(true)
			return nil
		case refused && refusal.StatusCode == http.StatusNotFound: // the repository is new
			return nil
		}
		hasAPI = true
		return pastLimit(err, "referrers", maxReferrers, maxReferrerPages)
	})
	return slices.DeleteFunc(listed, func(d oci.Descriptor) bool { return artifact.CheckDigest(d.Digest) != nil }), hasAPI, err
}

func taggedReferrers(ctx context.Context, src Source, subject digest.Digest) ([]oci.Descriptor, error) {
	index, err := src.Manifest(ctx, referrersTag(subject))
	switch {
	case errors.Is(err, fault.NotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case len(index.Manifests) > maxReferrers:
		return nil, pastLimit(errdef.ErrTooManyPages, "referrers", maxReferrers, maxReferrerPages)
	}
	return index.Manifests, nil
}

// missing gives those of wanted that are not listed.
func missing(wanted, listed []oci.Descriptor) []oci.Descriptor {
	return slices.DeleteFunc(slices.Clone(wanted), func(w oci.Descriptor) bool {
		return slices.ContainsFunc(listed, func(l oci.Descriptor) bool { return l.Digest == w.Digest })
	})
}

// AddReferrers believes only a listing: some registries claim the API in a header and lack it.
func (r *registryRepository) AddReferrers(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) (Confirm, error) {
	list := &fallbackList{repo: r, subject: subject}
	defer takeTurn(ctx, r.name.Tagged(referrersTag(subject)))()
	var group errgroup.Group
	group.SetLimit(8)
	readEarly := r.host.noReferrers.Load()
	if readEarly {
		group.Go(func() error { return list.read(ctx) })
	}
	for _, m := range referrers {
		list.wanted = append(list.wanted, m.Listing())
		group.Go(func() error { return r.PutManifest(ctx, m, "") })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !readEarly {
		if hasAPI, err := r.awaitListing(ctx, subject, list.wanted); hasAPI || err != nil {
			return Confirmed, err
		} else if err := list.read(ctx); err != nil {
			return nil, err
		}
	}
	return list.confirm, list.write(ctx)
}

// awaitListing allows for registries that cache their answer; Quay's lasts a minute.
func (r *registryRepository) awaitListing(ctx context.Context, subject digest.Digest, wanted []oci.Descriptor) (hasAPI bool, err error) {
	for pause := 150 * time.Millisecond; pause < time.Minute; pause *= 2 {
		listed, hasAPI, err := r.listedReferrers(ctx, subject)
		if err != nil || !hasAPI || len(missing(wanted, listed)) == 0 {
			return hasAPI, err
		} else if err := sleep(ctx, pause); err != nil {
			return true, err
		}
	}
	return true, fmt.Errorf("%s stored %s, but does not list it among the referrers of %s; try again", r.name.Registry, wanted[0].Digest, subject)
}

// A fallbackList is the index under a digest's referrers tag. Registries offer no
// way to change it atomically, so a writer has to look again and repair it.
type fallbackList struct {
	repo    *registryRepository
	subject digest.Digest
	wanted  []oci.Descriptor // ours, and all that were ever seen beside them
	listed  []oci.Descriptor
	written time.Time
}

func (l *fallbackList) read(ctx context.Context) (err error) {
	l.listed, err = taggedReferrers(ctx, l.repo, l.subject)
	return err
}

func (l *fallbackList) write(ctx context.Context) error {
	absent := missing(l.wanted, l.listed)
	if len(absent) == 0 {
		return nil
	}
	index, err := artifact.NewIndex(slices.Concat(l.listed, absent))
	if err != nil {
		return err
	}
	err = l.repo.PutManifest(ctx, index, referrersTag(l.subject))
	l.wanted, l.written = index.Manifests, time.Now()
	return err
}

func (l *fallbackList) confirm(ctx context.Context, settle time.Duration) error {
	for range 20 {
		if err := cmp.Or(sleep(ctx, settle-time.Since(l.written)), l.read(ctx)); err != nil || len(missing(l.wanted, l.listed)) == 0 {
			return err
		} else if err := l.write(ctx); err != nil {
			return err
		}
		// Someone else is writing too, so give them longer, and fall out of step.
		settle = 300*time.Millisecond + rand.N(400*time.Millisecond)
	}
	return fmt.Errorf("other writers keep replacing %s, so the signature is not listed; try again", l.repo.name.Tagged(referrersTag(l.subject)))
}
