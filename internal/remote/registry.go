package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// These bounds keep a registry from making a listing go on for ever.
const (
	maxTagPages      = 1000
	maxTags          = 200_000
	maxReferrerPages = 100
	maxReferrers     = 1000
)

// A registryRepository is one repository in a registry.
type registryRepository struct {
	name   ref.Reference
	host   *host
	client *auth.Client
	oras   *oras.Repository
	writes atomic.Bool

	listing      sync.Mutex // held while Unlisted lists the tags, so that many releases share one request
	referrerTags atomic.Pointer[referrerTags]
}

// do runs an operation on subject, with retries, and explains its failure.
func (r *registryRepository) do(
	ctx context.Context, subject ref.Reference, operation func(context.Context) error,
) error {
	ctx = r.scoped(ctx)
	done := r.warmUp(ctx)
	defer done()
	err := retry(ctx, func() error { return operation(ctx) })
	return explain(subject, r.oras.PlainHTTP, err)
}

// scoped asks for all the access that the job needs at once, so that one token serves every request.
func (r *registryRepository) scoped(ctx context.Context) context.Context {
	if r.writes.Load() {
		return auth.AppendRepositoryScope(ctx, r.oras.Reference, auth.ActionPull, auth.ActionPush)
	}
	return auth.AppendRepositoryScope(ctx, r.oras.Reference, auth.ActionPull)
}

func (r *registryRepository) url(path string) string {
	if r.oras.PlainHTTP {
		return "http://" + r.oras.Reference.Host() + "/v2/" + path
	}
	return "https://" + r.oras.Reference.Host() + "/v2/" + path
}

func (r *registryRepository) Manifest(ctx context.Context, tagOrDigest string) (*artifact.Manifest, error) {
	var m *artifact.Manifest
	wanted := r.name.WithTarget(tagOrDigest)
	err := r.do(ctx, wanted, func(ctx context.Context) error {
		stated, body, err := r.oras.FetchReference(ctx, tagOrDigest)
		if err != nil {
			return err
		}
		defer body.Close()
		m, err = readManifest(body, wanted, cmp.Or(wanted.Digest, stated.Digest))
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, blob := range m.Blobs() {
		r.host.holders.Store(blob.Digest, r.name.Repository)
	}
	return m, nil
}

// readManifest parses a response's body, which must have the expected digest.
func readManifest(body io.Reader, subject ref.Reference, expected digest.Digest) (*artifact.Manifest, error) {
	raw, err := io.ReadAll(io.LimitReader(body, text.MaxDocument+1))
	if err != nil {
		return nil, bodyError{err}
	}
	// A manifest that is too large has been read only in part, and ParseManifest refuses it for its size.
	isWhole := len(raw) <= text.MaxDocument
	if got := digest.FromBytes(raw); isWhole && got != expected {
		return nil, fault.New(fault.Tampered, "the manifest of %s is altered: its content has digest %s, not %s",
			subject, got, expected)
	}
	return artifact.ParseManifest(raw)
}

func (r *registryRepository) Tags(ctx context.Context) ([]string, error) {
	var tags []string
	addPage := func(page []string) error {
		tags = append(tags, page...)
		if len(tags) > maxTags {
			return errdef.ErrTooManyPages
		}
		return checkTags(page)
	}
	err := r.do(ctx, r.name, func(ctx context.Context) error {
		tags = nil // A retry starts again from the first page.
		err := r.oras.Tags(ctx, "", addPage)
		return pastLimit(err, "tags", maxTags, maxTagPages)
	})
	if err != nil {
		return tags, err
	}
	// Some registries answer for a repository that does not exist with an empty list.
	if len(tags) == 0 {
		return nil, explain(r.name, false, errdef.ErrNotFound)
	}
	r.referrerTags.Store(new(newReferrerTags(tags)))
	return tags, nil
}

func checkTags(tags []string) error {
	for _, tag := range tags {
		if err := ref.CheckTag(tag); err != nil {
			return fmt.Errorf("the registry's list of tags is malformed: %w", err)
		}
	}
	return nil
}

func pastLimit(err error, what string, most, mostPages int) error {
	if errors.Is(err, errdef.ErrTooManyPages) {
		return fmt.Errorf("the registry lists more than %d %s or %d pages of them, the limit", most, what, mostPages)
	}
	return err
}

func (r *registryRepository) Has(ctx context.Context, blob oci.Descriptor) (has bool, err error) {
	err = r.do(ctx, r.name.At(blob.Digest), func(ctx context.Context) (err error) {
		has, err = r.oras.Blobs().Exists(ctx, blob)
		return err
	})
	return has, err
}

func (r *registryRepository) PutManifest(ctx context.Context, m *artifact.Manifest, name string) error {
	name = cmp.Or(name, m.Digest.String())
	return r.do(ctx, r.name.WithTarget(name), func(ctx context.Context) error {
		return r.oras.PushReference(ctx, m.Descriptor(), bytes.NewReader(m.Raw), name)
	})
}
