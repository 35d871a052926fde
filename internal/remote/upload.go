package remote

import (
	"context"
	"io"

	"github.com/plugship/plugship/artifact"
)

// PutBlob mounts the blob from another repository of the registry if one is known to have it,
// which saves sending it, and otherwise uploads it.
//
// Of the goroutines that want one blob in a registry, the first goes ahead and the others wait for
// it. It records its repository as a holder before it closes its channel, so those that wait can
// mount from there. If it fails, the channel is closed all the same, and each uploads for itself.
func (r *registryRepository) PutBlob(ctx context.Context, blob artifact.Blob) error {
	done := make(chan struct{})
	defer close(done)
	if firstDone, isLater := r.host.uploads.LoadOrStore(blob.Digest, done); isLater {
		select {
		case <-firstDone.(chan struct{}):
		case <-ctx.Done():
		}
	}
	holder, known := r.host.holders.Load(blob.Digest)
	tryMount := known && holder != r.name.Repository
	err := r.do(ctx, r.name.At(blob.Digest), func(ctx context.Context) error {
		// A mount is only a shortcut, so it is tried once, and whatever goes wrong with it the blob is uploaded.
		if tryMount {
			tryMount = false
			if err := r.mountBlob(ctx, blob, holder.(string)); err == nil {
				return nil
			}
		}
		return r.uploadBlob(ctx, blob)
	})
	if err != nil {
		return err
	}
	r.host.holders.Store(blob.Digest, r.name.Repository)
	return nil
}

func (r *registryRepository) mountBlob(ctx context.Context, blob artifact.Blob, from string) error {
	open := func() (io.ReadCloser, error) { return openForUpload(blob) }
	return r.oras.Mount(ctx, blob.Descriptor, from, open)
}

func (r *registryRepository) uploadBlob(ctx context.Context, blob artifact.Blob) error {
	content, err := openForUpload(blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return r.oras.Blobs().Push(ctx, blob.Descriptor, content)
}

// openForUpload checks the blob on its way, since some registries store whatever they are sent.
func openForUpload(blob artifact.Blob) (io.ReadCloser, error) {
	content, err := blob.Open()
	if err != nil {
		return nil, sourceError{err}
	}
	return upload{artifact.Verified(content, blob.Descriptor), content}, nil
}

// An upload marks the errors of its content, so that they are neither retried nor blamed on the registry.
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
