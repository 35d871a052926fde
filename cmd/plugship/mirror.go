package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

func (a *app) mirrorCommand() *cobra.Command {
	var opts plugship.MirrorOptions
	var trusted signerFlags
	var to string
	cmd := &cobra.Command{
		Use:   "mirror SOURCE... --to DEST",
		Short: "Copy plugins with their signatures to a registry, a layout or a bundle",
		Long: `A source is a reference, a range, a lock file, a layout or a bundle. Under a registry's
prefix, HOST/a/b lands at DEST/a/b; a layout or a .tar bundle remembers the whole
name, and keeps what it held before. The trust rules for a source and for the place
where it lands are enforced, and so are the signers in a lock.`,
		Example: `  plugship mirror 'ghcr.io/acme/reviewer@^1' plugship.lock --to bundle.tar
  plugship mirror bundle.tar --to registry.internal/plugins
  plugship mirror plugship.lock --since january.tar --to february.tar`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
			opts.Signers, err = trusted.signers(ctx)
			if err != nil {
				return err
			}
			all, failed := client.Mirror(ctx, args, to, opts)
			if all == nil {
				return failed
			}
			for _, m := range all {
				a.showNotes(m.Notes)
			}
			printErr := result(a, all, func() { a.showMirrored(all, opts.DryRun) })
			return errors.Join(failed, printErr)
		}),
	}
	trusted.add(cmd)
	a.rootFlag(cmd)
	a.limitFlags(cmd)
	cmd.Flags().StringVar(&to, "to", "", "the `destination`: HOST[/PATH], oci:FOLDER or FILE.tar")
	cmd.Flags().BoolVar(&opts.AllVersions, "all-versions", false,
		"take every version of a repository or a range, not only the highest")
	cmd.Flags().BoolVar(&opts.AllowDowngrade, "allow-downgrade", false,
		"let a moving tag go back to an older version at the destination")
	cmd.Flags().StringArrayVar(&opts.Since, "since", nil,
		"leave out the blobs that this earlier `bundle` brings to the same repository")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only count what would be copied")
	_ = cmd.MarkFlagRequired("to")
	return cmd
}

func (a *app) showMirrored(all []*plugship.Mirrored, dryRun bool) {
	var rows [][]string
	var blobs int
	var bytes int64
	var releases int
	for _, m := range all {
		trust := "-"
		if m.Error == "" && m.Status != plugship.Skipped {
			trust = signedByNames(m.Signers, m.SignerNames)
			releases++
			blobs += m.Blobs
			bytes += m.Bytes
		}
		rows = append(rows, []string{m.Source, m.Destination, status(m.Status, dryRun), trust})
	}
	a.table("SOURCE DESTINATION STATUS TRUST", rows)
	a.printf("%s%s, with %s (%s) that the destination lacked",
		would(dryRun), text.Count(releases, "release"), text.Count(blobs, "blob"), text.Size(bytes))
	for _, m := range all {
		for _, activity := range m.NeedsNetwork {
			a.printf("%s will still need the network: %s", m.Source, activity)
		}
		for _, activity := range m.Activities {
			if activity.Kind == plugin.NotUnderstood {
				a.printf("%s may still need the network: %s", m.Source, activity)
			}
		}
	}
}
