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

// The bounds on paging.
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
func (r *registryRepository) do(ctx context.Context, subject ref.Reference, operation func(context.Context) error) error {
	ctx = r.scoped(ctx)
	defer r.warmUp(ctx)()
	return explain(subject, r.oras.PlainHTTP, retry(ctx, func() error { return operation(ctx) }))
}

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

func (r *registryRepository) Manifest(ctx context.Context, tagOrDigest string) (m *artifact.Manifest, err error) {
	where := r.name.WithTarget(tagOrDigest)
	err = r.do(ctx, where, func(ctx context.Context) error {
		stated, body, err := r.oras.FetchReference(ctx, tagOrDigest)
		if err != nil {
			return err
		}
		defer body.Close()
		raw, err := io.ReadAll(io.LimitReader(body, text.MaxDocument+1))
		if err != nil {
			return bodyError{err}
		}
		if got := digest.FromBytes(raw); len(raw) <= text.MaxDocument && got != cmp.Or(where.Digest, stated.Digest) {
			return fault.New(fault.Tampered, "the manifest of %s is altered: its content has digest %s, not %s", where, got, cmp.Or(where.Digest, stated.Digest))
		}
		m, err = artifact.ParseManifest(raw)
		return err
	})
	if err == nil {
		for _, blob := range m.Blobs() {
			r.host.holders.Store(blob.Digest, r.name.Repository)
		}
	}
	return m, err
}

func (r *registryRepository) Tags(ctx context.Context) (tags []string, err error) {
	err = r.do(ctx, r.name, func(ctx context.Context) error {
		tags = nil
		return pastLimit(r.oras.Tags(ctx, "", func(page []string) error {
			if tags = append(tags, page...); len(tags) > maxTags {
				return errdef.ErrTooManyPages
			}
			for _, tag := range page {
				if err := ref.CheckTag(tag); err != nil {
					return fmt.Errorf("the registry's list of tags is malformed: %w", err)
				}
			}
			return nil
		}), "tags", maxTags, maxTagPages)
	})
	// Some registries answer for a repository that does not exist with an empty list.
	if err == nil && len(tags) == 0 {
		err = explain(r.name, false, errdef.ErrNotFound)
	}
	if err == nil {
		r.referrerTags.Store(new(newReferrerTags(tags)))
	}
	return tags, err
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

func (r *registryRepository) PutBlob(ctx context.Context, blob artifact.Blob) error {
	// Repositories that want one blob at the same moment let the first send it, and mount it from there.
	done := make(chan struct{})
	defer close(done)
	if first, second := r.host.uploads.LoadOrStore(blob.Digest, done); second {
		select {
		case <-first.(chan struct{}):
		case <-ctx.Done():
		}
	}
	holder, known := r.host.holders.Load(blob.Digest)
	err := r.do(ctx, r.name.At(blob.Digest), func(ctx context.Context) error {
		// A mount is only a shortcut: whatever goes wrong with it, the blob is uploaded.
		if known && holder != r.name.Repository {
			known = false
			if r.oras.Mount(ctx, blob.Descriptor, holder.(string), func() (io.ReadCloser, error) { return openForUpload(blob) }) == nil {
				return nil
			}
		}
		content, err := openForUpload(blob)
		if err != nil {
			return err
		}
		defer content.Close()
		return r.oras.Blobs().Push(ctx, blob.Descriptor, content)
	})
	if err == nil {
		r.host.holders.Store(blob.Digest, r.name.Repository)
	}
	return err
}

// openForUpload checks the blob on its way, since some registries store whatever they are sent.
func openForUpload(blob artifact.Blob) (io.ReadCloser, error) {
	content, err := blob.Open()
	if err != nil {
		return nil, sourceError{err}
	}
	return upload{artifact.Verified(content, blob.Descriptor), content}, nil
}

type upload struct {
	content io.Reader
	io.Closer
}

func (u upload) Read(p []byte) (int, error) {
	n, err := u.content.Read(p)
	if err != nil && err != io.EOF {
		err = sourceError{err}
	}
	return n, err
}

func (r *registryRepository) PutManifest(ctx context.Context, m *artifact.Manifest, name string) error {
	name = cmp.Or(name, m.Digest.String())
	return r.do(ctx, r.name.WithTarget(name), func(ctx context.Context) error {
		return r.oras.PushReference(ctx, m.Descriptor(), bytes.NewReader(m.Raw), name)
	})
}
