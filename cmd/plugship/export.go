package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) exportCommand() *cobra.Command {
	var opts plugship.ExportOptions
	var to string
	cmd := &cobra.Command{
		Use:   "export SOURCE... --to DIR",
		Short: "Write verified plugins as a marketplace that needs no plugship",
		Long: `A source is a reference, a range, a lock file, a layout or a bundle. Export verifies as
pull does, and writes a marketplace for Claude Code, Codex and Copilot. It replaces
only its own files, and removes a plugin that is no longer among the sources.`,
		Example: `  plugship export plugship.lock --to ./marketplace
  plugship export 'ghcr.io/acme/reviewer@^1' --key cosign.pub --to . --marketplace acme`,
		Args: cobra.MinimumNArgs(1),
	}
	trust := a.pullFlags(cmd)
	cmd.Flags().StringVar(&to, "to", "", "the marketplace's `folder`")
	cmd.Flags().StringVar(&opts.Marketplace, "marketplace", "",
		"the marketplace's `name`; by default the one it has, else one such as acme-plugins")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only say what would change")
	_ = cmd.MarkFlagRequired("to")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
		opts.Trust, err = trust(ctx)
		if err != nil {
			return err
		}
		exported, err := client.Export(ctx, args, to, opts)
		if err != nil {
			return err
		}
		a.showNotes(exported.Notes)
		return result(a, exported, func() { a.showExported(exported, to, opts.DryRun) })
	})
	return cmd
}

func (a *app) showExported(exported *plugship.Exported, dir string, dryRun bool) {
	var rows [][]string
	for _, p := range exported.Plugins {
		rows = append(rows, []string{p.Name, p.Version, string(p.Status), signedByNames(p.Signers, p.SignerNames)})
	}
	for _, name := range exported.Removed {
		rows = append(rows, []string{name, "-", "removed", "-"})
	}
	a.table("PLUGIN VERSION STATUS TRUST", rows)
	for _, p := range exported.Plugins {
		if len(p.Generated) > 0 {
			a.printf("%s: generated %s", p.Name, strings.Join(p.Generated, ", "))
		}
		if len(p.Rewritten) > 0 {
			a.printf("%s: rewrote %s", p.Name, strings.Join(p.Rewritten, ", "))
		}
	}
	a.printf("%smarketplace %s in %s: %s written, %d removed", would(dryRun), exported.Marketplace, dir,
		text.Count(exported.FilesWritten, "file"), exported.FilesRemoved)
}
