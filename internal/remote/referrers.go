package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/ref"
)

// Referrers asks the API and the fallback tag at once. That saves a round trip
// where there is no API, and finds what was attached before a registry gained one.
func (r *registryRepository) Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	var inFallback []oci.Descriptor
	var group errgroup.Group
	group.Go(func() (err error) {
		inFallback, err = fallbackReferrers(ctx, r, subject)
		return err
	})
	listed, hasAPI, err := r.listedReferrers(ctx, subject)
	fallbackErr := group.Wait()
	if answered := hasAPI && len(listed) > 0; err == nil && !answered {
		err = fallbackErr
	}
	return append(listed, missing(inFallback, listed)...), err
}

func (r *registryRepository) listedReferrers(ctx context.Context, subject digest.Digest) (
	listed []oci.Descriptor, hasAPI bool, err error,
) {
	if r.host.noReferrers.Load() {
		return nil, false, nil
	}
	err = r.do(ctx, r.name.At(subject), func(ctx context.Context) error {
		listed = nil
		err := r.oras.Referrers(ctx, oci.Descriptor{Digest: subject}, "", func(page []oci.Descriptor) error {
			listed = append(listed, page...)
			if len(listed) > maxReferrers {
				return errdef.ErrTooManyPages
			}
			return nil
		})
		switch {
		case errors.Is(err, errdef.ErrUnsupported),
			hasStatus(err, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable):
			r.host.noReferrers.Store(true)
			return nil
		case hasStatus(err, http.StatusNotFound): // The repository is new, which says nothing of the API.
			return nil
		}
		hasAPI = true
		return pastLimit(err, "referrers", maxReferrers, maxReferrerPages)
	})
	isMalformed := func(d oci.Descriptor) bool { return artifact.CheckDigest(d.Digest) != nil }
	return slices.DeleteFunc(listed, isMalformed), hasAPI, err
}

func hasStatus(err error, codes ...int) bool {
	refusal, refused := errors.AsType[*errcode.ErrorResponse](err)
	return refused && slices.Contains(codes, refusal.StatusCode)
}

// missing gives those of wanted that are not listed.
func missing(wanted, listed []oci.Descriptor) []oci.Descriptor {
	return slices.DeleteFunc(slices.Clone(wanted), func(w oci.Descriptor) bool {
		return slices.ContainsFunc(listed, func(l oci.Descriptor) bool { return l.Digest == w.Digest })
	})
}

// AddReferrers believes only a listing: some registries claim the API in a header and lack it.
func (r *registryRepository) AddReferrers(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) (
	Confirm, error,
) {
	if r.host.noReferrers.Load() {
		return r.addToFallback(ctx, subject, referrers)
	}
	err := parallel.Each(ctx, parallel.Blobs, referrers, func(m *artifact.Manifest) error {
		return r.PutManifest(ctx, m, "")
	})
	if err != nil {
		return nil, err
	}
	hasAPI, err := r.awaitListing(ctx, subject, listings(referrers))
	if hasAPI || err != nil {
		return Confirmed, err
	}
	return r.addToFallback(ctx, subject, referrers)
}

func listings(referrers []*artifact.Manifest) []oci.Descriptor {
	entries := make([]oci.Descriptor, len(referrers))
	for i, m := range referrers {
		entries[i] = m.Listing()
	}
	return entries
}

// awaitListing allows for registries that cache their answer; Quay's lasts a minute.
func (r *registryRepository) awaitListing(ctx context.Context, subject digest.Digest, wanted []oci.Descriptor) (
	hasAPI bool, err error,
) {
	for pause := 150 * time.Millisecond; pause < time.Minute; pause *= 2 {
		listed, hasAPI, err := r.listedReferrers(ctx, subject)
		if err != nil || !hasAPI || len(missing(wanted, listed)) == 0 {
			return hasAPI, err
		}
		if err := sleep(ctx, pause); err != nil {
			return true, err
		}
	}
	return true, fmt.Errorf("%s stored %s, but does not list it among the referrers of %s; try again",
		r.name.Registry, wanted[0].Digest, subject)
}

// Unlisted lists the repository's tags once for a session, however many releases are asked about.
func (r *registryRepository) Unlisted(ctx context.Context, subject digest.Digest, listed []oci.Descriptor) (
	[]string, error,
) {
	if !r.host.noReferrers.Load() {
		return nil, nil
	}
	r.listing.Lock()
	defer r.listing.Unlock()
	if r.referrerTags.Load() == nil {
		_, err := r.Tags(ctx)
		if errors.Is(err, errForbidden) {
			// A login that may not list tags goes by the list alone, as other tools do.
			r.referrerTags.Store(new(referrerTags))
		} else if err != nil {
			return nil, ignoreNotFound(err)
		}
	}
	return unlisted((*r.referrerTags.Load())[subject], subject, listed), nil
}

// referrerTags holds, for each subject, the tags that its referrers have of their own.
type referrerTags map[digest.Digest][]string

func newReferrerTags(tags []string) referrerTags {
	bySubject := referrerTags{}
	for _, tag := range tags {
		if subject := ref.SubjectOf(tag); subject != "" {
			bySubject[subject] = append(bySubject[subject], tag)
		}
	}
	return bySubject
}

// unlisted gives those of a subject's referrer tags that stand for nothing in the list.
func unlisted(tags []string, subject digest.Digest, listed []oci.Descriptor) []string {
	isListed := map[string]bool{}
	for _, d := range listed {
		isListed[ref.ReferrerTag(subject, d.Digest)] = true
	}
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return isListed[tag] })
}
