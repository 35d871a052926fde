package mirror

import (
	"context"
	"errors"
	"io"
	"slices"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/publish"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/plugin"
)

// transfer unpacks a new release aside first, which holds it to a pull's rules and shows what it will connect to.
// It reports whether anything was attached that the destination lacked.
func (c *copying) transfer(
	ctx context.Context, writer *publish.Writer, r publish.Release, lacking []oci.Descriptor,
) (bool, error) {
	source := c.run.withOtherLayouts(c.request.Source, c.request.Ref)
	blobs := source
	if !r.Stored {
		aside, err := cache.Temporary()
		if err != nil {
			return false, err
		}
		defer aside.Close()
		from := nearest{Source: source, destination: writer.Repo, lacking: lacking}
		if err := c.unpack(ctx, aside, from); err != nil {
			return false, c.nameMissing(ctx, source, lacking, err)
		}
		blobs = release.CacheFirst(source, aside.Cache)
	}
	r.Blobs = func() error {
		err := parallel.Each(ctx, parallel.Blobs/2, lacking, func(blob oci.Descriptor) error {
			return c.copyBlob(ctx, writer, blobs, blob)
		})
		return c.nameMissing(ctx, source, lacking, err)
	}
	written, err := writer.Write(ctx, r)
	return written.Attached, err
}

func (c *copying) unpack(ctx context.Context, aside *cache.Writer, source remote.Source) error {
	request := c.request
	request.Source = source
	unpacked, err := c.run.job.Obtain(ctx, aside, request)
	if err != nil {
		return err
	}
	c.result.Activities, err = unpacked.Tree.Plugin().Activities()
	isLocal := func(a plugin.Activity) bool { return !a.NeedsNetwork() }
	c.result.NeedsNetwork = slices.DeleteFunc(slices.Clone(c.result.Activities), isLocal)
	return err
}

// nearest reads from the destination what is there already, so that only what is new crosses the link.
type nearest struct {
	remote.Source
	destination remote.Source
	lacking     []oci.Descriptor
}

func (n nearest) Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	if !slices.ContainsFunc(n.lacking, func(d oci.Descriptor) bool { return d.Digest == blob.Digest }) {
		if content, err := n.destination.Open(ctx, blob); err == nil {
			return content, nil
		}
	}
	return n.Source.Open(ctx, blob)
}

func (c *copying) copyBlob(
	ctx context.Context, writer *publish.Writer, source remote.Source, blob oci.Descriptor,
) error {
	c.run.uploads <- struct{}{}
	defer func() { <-c.run.uploads }()
	// Every signature has the empty config, which is not worth a request. A layout's copy
	// is read, to see that it is there.
	if empty := oci.DescriptorEmptyJSON; blob.Digest == empty.Digest && c.request.Ref.Layout == "" {
		blob.Data = empty.Data
	}
	return writer.Upload(ctx, remote.Fetch(ctx, source, blob))
}

// nameMissing gives, in place of a failure, every blob that an incomplete bundle lacks.
func (c *copying) nameMissing(
	ctx context.Context, source remote.Source, lacking []oci.Descriptor, failure error,
) error {
	if failure == nil || c.request.Ref.Layout == "" {
		return failure
	}
	var missing []error
	for _, blob := range lacking {
		content, err := remote.Fetch(ctx, source, blob).Open()
		if err != nil {
			missing = append(missing, err)
			continue
		}
		content.Close()
	}
	if len(missing) == 0 {
		return failure
	}
	return errors.Join(missing...)
}
