package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) syncCommand() *cobra.Command {
	var opts plugship.SyncOptions
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Fetch and verify what plugship.lock pins, and deploy it",
		Long: `Sync fetches by digest, so a tag that has moved changes nothing. It names the signer
of each new plugin and what it will run. With nothing to do, it makes no request.`,
		Example: "  plugship sync\n  plugship sync --locked --offline",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, _ []string) error {
			synced, err := client.Sync(ctx, opts)
			return a.showSynced(synced, err, opts.DryRun)
		}),
	}
	projectFlags(cmd, &opts.ProjectOptions)
	a.fetchFlags(cmd)
	cmd.Flags().BoolVar(&opts.Locked, "locked", false, "fail if plugship.toml and plugship.lock disagree")
	return cmd
}

// showSynced prints what a project verb did, even if part of it failed.
func (a *app) showSynced(synced *plugship.Synced, failed error, dryRun bool) error {
	if synced == nil {
		return failed
	}
	for _, p := range synced.Plugins {
		a.noteAbout(p.Located)
	}
	err := result(a, synced, func() {
		changed := len(synced.Removed)+len(synced.Changes) > 0
		for _, p := range synced.Plugins {
			switch p.Status {
			case plugship.Unchanged:
				continue
			case plugship.Updated:
				a.printf("%supdated %s -> %s, %s", would(dryRun), release(p.Name, p.Previous), cmp.Or(p.Version, p.Digest.String()), signedBy(p.Signers))
			default:
				a.printf("%sadded %s, %s", would(dryRun), release(p.Name, p.Version), signedBy(p.Signers))
			}
			for _, activity := range p.Activities {
				a.printf("  %s", activity)
			}
			changed = true
		}
		for _, name := range synced.Removed {
			a.printf("%sremoved %s", would(dryRun), name)
		}
		for _, change := range synced.Changes {
			a.printf("%s%s", would(dryRun), change)
		}
		if !changed && failed == nil {
			a.notef("nothing to change in %s%s", text.Count(len(synced.Plugins), "plugin"), map[bool]string{true: ", going by the cache"}[a.options.Offline])
		}
	})
	a.showNotes(synced.Notes)
	return errors.Join(failed, err)
}
