package mirror

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
)

// carried is a blob that an earlier bundle brings to one repository. A registry does not share it with any other.
type carried struct {
	repository string
	blob       digest.Digest
}

// readEarlier notes what the destination of a bundle will have once the earlier ones are imported.
func (r *run) readEarlier(ctx context.Context) error {
	r.earlier = map[carried]bool{}
	for _, since := range r.opts.Since {
		path, err := filepath.Abs(strings.TrimPrefix(since, "oci:"))
		if err != nil {
			return err
		}
		if !r.to.IsBundle() || path == r.to.Layout {
			return fault.New(fault.Usage,
				"--since makes a new .tar that builds on an earlier one; "+
					"anywhere else, what is there is skipped anyway")
		}
		bundle, err := r.job.Session.Layout(r.to.Layout)
		if err != nil {
			return err
		}
		bundle.MarkPartial()
		if err := r.noteCarried(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) noteCarried(ctx context.Context, path string) error {
	base, err := r.job.Session.Layout(path)
	if err != nil {
		return err
	}
	releases, err := base.References()
	if err != nil {
		return err
	}
	for _, earlier := range releases {
		blobs, err := release.BlobsAt(ctx, base.Repository(earlier.Repository), earlier)
		if err != nil {
			return err
		}
		for _, blob := range blobs {
			r.earlier[carried{earlier.Repository, blob.Digest}] = true
		}
	}
	return nil
}

// withOtherLayouts lets a bundle and those that it builds on be imported in one run.
func (r *run) withOtherLayouts(source remote.Source, of ref.Reference) remote.Source {
	if of.Layout == "" {
		return source
	}
	return chained{source, r.layouts}
}

type chained struct {
	remote.Source
	others []*remote.Layout
}

func (c chained) Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	content, missing := c.Source.Open(ctx, blob)
	if missing == nil {
		return content, nil
	}
	for _, other := range c.others {
		if content, err := other.Repository("").Open(ctx, blob); err == nil {
			return content, nil
		}
	}
	return nil, missing
}
