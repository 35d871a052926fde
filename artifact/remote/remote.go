// Package remote moves manifests and blobs to and from registries, OCI layouts
// and bundles, and serves a layout as a read-only registry. It checks every
// digest, and leaves trust to its caller.
package remote

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
)

// A Source is a repository to read. Its methods are safe for concurrent use.
type Source interface {
	// Manifest fetches by tag or by digest.
	Manifest(ctx context.Context, tagOrDigest string) (*artifact.Manifest, error)
	// Open reads a blob unchecked; see [Fetch].
	Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error)
	Tags(ctx context.Context) ([]string, error)
	// Referrers lists what is attached to a manifest. The types in the list cannot be relied on.
	Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error)
}

// A Repository is a [Source] that can be written too.
type Repository interface {
	Source
	Has(ctx context.Context, blob oci.Descriptor) (bool, error)
	PutBlob(ctx context.Context, blob artifact.Blob) error
	// PutManifest stores a manifest whose blobs are there. The name is a tag, its
	// own digest, or empty for one that another manifest will point to.
	PutManifest(ctx context.Context, m *artifact.Manifest, name string) error
	// AddReferrers stores manifests whose blobs are there, and lists them under their subject.
	AddReferrers(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) (Confirm, error)
}

// A Confirm makes sure that referrers are still listed. Where another writer can
// drop them, it first lets that much time pass since they were written.
type Confirm func(ctx context.Context, settle time.Duration) error

// Confirmed is the [Confirm] for what cannot be dropped.
func Confirmed(context.Context, time.Duration) error { return nil }

// Fetch gives a blob of src that is read on demand, and checked as it is.
func Fetch(ctx context.Context, src Source, blob oci.Descriptor) artifact.Blob {
	if int64(len(blob.Data)) == blob.Size && digest.FromBytes(blob.Data) == blob.Digest {
		return artifact.NewBlob(blob.MediaType, blob.Data)
	}
	return artifact.Blob{Descriptor: blob, Open: func() (io.ReadCloser, error) { return src.Open(ctx, blob) }}
}

// A Session is one job's view of its repositories. What it writes to a layout
// becomes visible all at once, at Commit. It is safe for concurrent use.
type Session struct {
	client  *Client
	mu      sync.Mutex
	layouts map[string]*Layout
}

// Session starts a job. Close it when the job is done.
func (c *Client) Session() *Session { return &Session{client: c, layouts: map[string]*Layout{}} }

// Open gives the repository that ref names, which need not exist yet.
func (s *Session) Open(ref Reference) (Repository, error) {
	if ref.Layout == "" {
		return s.client.repository(ref)
	}
	layout, err := s.Layout(ref.Layout)
	if err != nil {
		return nil, err
	}
	return layout.Repository(ref.Repository), nil
}

// Layout gives the layout or bundle at an absolute path, which need not exist yet.
func (s *Session) Layout(path string) (_ *Layout, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	layout := s.layouts[path]
	if layout == nil {
		if layout, err = OpenLayout(path); err == nil {
			s.layouts[path] = layout
		}
	}
	return layout, err
}

// Commit publishes what the session has written to layouts and bundles.
func (s *Session) Commit(ctx context.Context) (err error) {
	for _, layout := range s.layouts {
		err = errors.Join(err, layout.commit(ctx))
	}
	return err
}

// Close drops whatever is not committed.
func (s *Session) Close() {
	for _, layout := range s.layouts {
		layout.Close()
	}
}
