package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/importer"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/ref"
)

// ImportOptions adjust [Client.Import]: the Signer, the Ref and Plugins to take, DryRun, and whom to Confirm with.
// The zero value publishes unsigned, and refuses a plugin that adds or changes what runs.
type ImportOptions = importer.Options

// Imported is [Pushed] with the Source, Revision and Path that it came from, and the changes to its Activities.
type Imported = importer.Imported

// Import publishes each plugin of a git repository to PREFIX/NAME: those that its marketplace lists, in whichever
// repository, or else those that it holds. The source is a URL, OWNER/REPO on GitHub, or a local repository.
// Files that have changed under the same version become its next revision, such as 1.2.0+2.
//
// One plugin that fails does not stop the rest. Each then has a result, and the error joins those that failed.
func (c *Client) Import(ctx context.Context, source, prefix string, opts ImportOptions) ([]*Imported, error) {
	to, err := ref.ParsePrefix(prefix)
	if err != nil {
		return nil, err
	}
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) ([]*Imported, error) {
		return importer.Run(ctx, job, source, to, opts)
	})
}
