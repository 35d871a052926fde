// Package remote moves manifests and blobs to and from registries, OCI layouts
// and bundles, and serves a layout as a read-only registry. It checks every
// digest, and leaves trust to its caller.
package remote

import (
	"context"
	"errors"
	"io"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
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
	// Unlisted gives the tags of any referrers that a race has dropped from what Referrers listed.
	Unlisted(ctx context.Context, subject digest.Digest, listed []oci.Descriptor) ([]string, error)
}

// A Repository is a [Source] that can be written too.
type Repository interface {
	Source
	Has(ctx context.Context, blob oci.Descriptor) (bool, error)
	PutBlob(ctx context.Context, blob artifact.Blob) error
	// PutManifest stores a manifest whose blobs are there. The name is a tag, its
	// own digest, or empty for one that another manifest will point to.
	PutManifest(ctx context.Context, m *artifact.Manifest, name string) error
	// MoveTag is PutManifest for a tag that must still hold from, or nothing if from is empty.
	// If someone else has moved it, that is a conflict, which a layout reports at its commit.
	MoveTag(ctx context.Context, m *artifact.Manifest, tag string, from digest.Digest) error
	// AddReferrers stores manifests whose blobs are there, and lists them under their subject.
	AddReferrers(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) (Confirm, error)
}

// A Confirm makes sure that referrers are still listed, where another writer could have dropped them.
type Confirm func(ctx context.Context) error

// Confirmed is the [Confirm] for what cannot be dropped.
func Confirmed(context.Context) error { return nil }

// Lookup fetches a manifest that need not exist, and gives nil if it does not.
func Lookup(ctx context.Context, src Source, tagOrDigest string) (*artifact.Manifest, error) {
	m, err := src.Manifest(ctx, tagOrDigest)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return m, nil
}

func ignoreNotFound(err error) error {
	if errors.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

// Fetch gives a blob of src that is read on demand, and checked as it is.
func Fetch(ctx context.Context, src Source, blob oci.Descriptor) artifact.Blob {
	isInline := int64(len(blob.Data)) == blob.Size && digest.FromBytes(blob.Data) == blob.Digest
	if isInline {
		return artifact.NewBlob(blob.MediaType, blob.Data)
	}
	return artifact.Blob{Descriptor: blob, Open: func() (io.ReadCloser, error) { return src.Open(ctx, blob) }}
}
