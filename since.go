package plugship

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
)

// carried is a blob that an earlier bundle brings to one repository. A registry does not share it with any other.
type carried struct {
	repository string
	blob       digest.Digest
}

// readEarlier notes what the destination of a bundle will have once the earlier ones are imported.
func (m *mirroring) readEarlier(ctx context.Context) error {
	m.earlier = map[carried]bool{}
	for _, path := range m.opts.Since {
		path, err := filepath.Abs(strings.TrimPrefix(path, "oci:"))
		if err != nil {
			return err
		} else if !m.to.IsBundle() || path == m.to.Layout {
			return fault.New(fault.Usage, "--since makes a new .tar that builds on an earlier one; anywhere else, what is there is skipped anyway")
		}
		bundle, unopened := m.session.Layout(m.to.Layout)
		base, err := m.session.Layout(path)
		if err := cmp.Or(unopened, err); err != nil {
			return err
		}
		bundle.MarkPartial()
		refs, err := base.References()
		if err != nil {
			return err
		}
		for _, ref := range refs {
			blobs, err := blobsOf(ctx, base.Repository(ref.Repository), ref)
			if err != nil {
				return err
			}
			for _, blob := range blobs {
				m.earlier[carried{ref.Repository, blob.Digest}] = true
			}
		}
	}
	return nil
}

// blobsOf lists the blobs of a release and of all that is attached to it.
func blobsOf(ctx context.Context, from remote.Source, ref remote.Reference) ([]oci.Descriptor, error) {
	top, err := from.Manifest(ctx, cmp.Or(ref.Tag, ref.Digest.String()))
	if err != nil {
		return nil, err
	}
	g, err := gather(ctx, from, top)
	if err != nil {
		return nil, err
	}
	return g.blobs(), nil
}

func (m *mirroring) sourceLayout(ref remote.Reference) (*remote.Layout, error) {
	if ref.Layout == "" {
		return nil, nil
	}
	return m.session.Layout(ref.Layout)
}

// withOtherLayouts lets a bundle and those that it builds on be imported in one run.
func (m *mirroring) withOtherLayouts(from remote.Source, ref remote.Reference) remote.Source {
	if ref.Layout == "" {
		return from
	}
	return chained{from, m.layouts}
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
