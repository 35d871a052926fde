package plugship

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/internal/mirror"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
)

// MirrorOptions adjust [Client.Mirror]: the Signers to demand, AllVersions, AllowDowngrade, Since and DryRun.
type MirrorOptions = mirror.Options

// Mirrored is what became of one release: its Source, Destination, Status and Signers, and what was copied.
type Mirrored = mirror.Mirrored

// Mirror copies releases, with their signatures and all else that is attached to them, to a
// registry's prefix, a layout or a bundle. A source is a query, a lock file, a layout or a bundle.
// Digests never change, and tags are written last. The rules that cover a source, or the place
// where it lands, are enforced, and so are a lock's signers.
//
// One failure does not stop the rest, except that a bundle is written only whole.
func (c *Client) Mirror(
	ctx context.Context, sources []string, destination string, opts MirrorOptions,
) ([]*Mirrored, error) {
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) ([]*Mirrored, error) {
		sources, err := referAll(job, sources)
		if err != nil {
			return nil, err
		}
		return mirror.Run(ctx, job, sources, destination, opts)
	})
}

// referAll turns each source that is a query into a reference.
func referAll(job *release.Job, sources []string) ([]string, error) {
	sources = slices.Clone(sources)
	for i, source := range sources {
		if mirror.IsFile(source) {
			continue
		}
		r, err := local.Refer(job, source)
		if err != nil {
			return nil, err
		}
		sources[i] = r.String()
	}
	return sources, nil
}

// CopyOptions adjust [Client.Copy]: what a pull would demand, as Trust, and DryRun.
type CopyOptions = mirror.CopyOptions

// Copied is what became of a promoted release: all that [Mirrored] has, its Version, and its Tags at the destination.
type Copied = mirror.Copied

// Copy promotes a release to another repository, with the same digest and all that is attached to it.
// It verifies as [Client.Pull] does, and enforces the rules that cover the destination too.
// The release gets its version's tag there, however the query named it, and a version there never changes.
func (c *Client) Copy(ctx context.Context, query, repository string, opts CopyOptions) (*Copied, error) {
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) (*Copied, error) {
		source, err := local.Refer(job, query)
		if err != nil {
			return nil, err
		}
		return mirror.Copy(ctx, job, source, repository, opts)
	})
}

// A Server is a read-only OCI registry over a layout or a bundle, as that was when it was opened.
// It serves the repository HOST/a/b as a/b, and applies no trust policy: whoever pulls from it does.
type Server struct {
	layout *remote.Layout
	server *remote.Server
}

// NewServer opens the layout or bundle at a path. Close the server when done.
func NewServer(path string) (*Server, error) {
	layout, err := remote.OpenLayout(strings.TrimPrefix(path, "oci:"))
	if err != nil {
		return nil, err
	}
	server, err := remote.NewServer(layout)
	if err != nil {
		layout.Close()
		return nil, err
	}
	return &Server{layout, server}, nil
}

// Serve answers on listener until ctx ends, and then gives the requests under way ten seconds to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return s.server.Serve(ctx, listener)
}

// Close lets go of the layout.
func (s *Server) Close() { s.layout.Close() }
