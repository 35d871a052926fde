package plugship

import (
	"context"

	"github.com/plugship/plugship/internal/export"
	"github.com/plugship/plugship/internal/release"
)

// ExportOptions adjust [Client.Export]: what a pull would demand, as Trust, the Marketplace's name, and DryRun.
type ExportOptions = export.Options

// Exported is a marketplace as it was written: its name, its Plugins, and those that were Removed.
type Exported = export.Exported

// An ExportedPlugin is one plugin of a marketplace, with the files that were Generated or Rewritten for the clients.
type ExportedPlugin = export.Plugin

// Export verifies plugins as [Client.Pull] does, and writes them to dir as a marketplace that Claude Code, Codex
// and Copilot install from without plugship. The sources are those of [Client.Mirror]. Of several versions of
// one repository it takes the highest.
//
// The same sources give the same bytes. If a source fails, or a file that an export did not write is
// in the way, nothing is written. Plugins that an earlier export wrote and this one lacks are removed.
func (c *Client) Export(ctx context.Context, sources []string, dir string, opts ExportOptions) (*Exported, error) {
	return withJob(ctx, c, func(ctx context.Context, job *release.Job) (*Exported, error) {
		sources, err := referAll(job, sources)
		if err != nil {
			return nil, err
		}
		return export.Run(ctx, job, sources, dir, opts)
	})
}
