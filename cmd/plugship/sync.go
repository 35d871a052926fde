package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) syncCommand() *cobra.Command {
	var opts plugship.SyncOptions
	var all bool
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Fetch and verify what plugship.lock pins, and deploy it",
		Long: `Sync fetches by digest, so a tag that has moved changes nothing. It names the signer
of each new plugin and what it will run. With nothing to do, it makes no request.

With --all, a checkout whose lock or rules have changed since you last synced it
is passed over, since only you can vouch for those.`,
		Example: "  plugship sync\n  plugship sync --locked --offline",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, _ []string) error {
			if all {
				return a.syncAll(ctx, client, opts.ProjectOptions)
			}
			synced, err := client.Sync(ctx, opts)
			return a.showSynced(synced, err, opts.DryRun)
		}),
	}
	projectFlags(cmd, &opts.ProjectOptions)
	a.fetchFlags(cmd)
	cmd.Flags().BoolVar(&opts.Locked, "locked", false, "fail if plugship.toml and plugship.lock disagree")
	cmd.Flags().BoolVar(&all, "all", false, "sync every checkout that you have synced before, and the user's list")
	cmd.MarkFlagsMutuallyExclusive("all", "global")
	return cmd
}

func (a *app) syncAll(ctx context.Context, client *plugship.Client, opts plugship.ProjectOptions) error {
	all, failed := client.SyncAll(ctx, opts)
	printErr := result(a, all, func() {
		for _, synced := range all {
			if hasChanges(synced) {
				a.printf("%s:", synced.Project)
				a.showChanges(synced, opts.DryRun)
			}
		}
	})
	for _, synced := range all {
		for _, note := range synced.Notes {
			a.notef("note: %s: %s", synced.Project, note)
		}
	}
	if failed == nil {
		a.notef("looked at %s", text.Count(len(all), "project"))
	}
	return errors.Join(failed, printErr)
}

// showSynced prints what a command did to a project, even if part of it failed.
func (a *app) showSynced(synced *plugship.Synced, failed error, dryRun bool) error {
	if synced == nil {
		return failed
	}
	for _, p := range synced.Plugins {
		a.noteAbout(p.Located)
	}
	printErr := result(a, synced, func() {
		a.showChanges(synced, dryRun)
		if failed == nil && !hasChanges(synced) && len(synced.Undeployed) == 0 {
			a.noteUnchanged(synced)
		}
	})
	a.showNotes(synced.Notes)
	return errors.Join(failed, printErr)
}

func hasChanges(synced *plugship.Synced) bool {
	isChanged := func(p *plugship.SyncedPlugin) bool { return p.Status != plugship.Unchanged }
	return len(synced.Removed) > 0 || len(synced.Changes) > 0 || slices.ContainsFunc(synced.Plugins, isChanged)
}

func (a *app) showChanges(synced *plugship.Synced, dryRun bool) {
	prefix := would(dryRun)
	for _, p := range synced.Plugins {
		signed := signedByNames(p.Signers, p.SignerNames)
		switch p.Status {
		case plugship.Unchanged:
			continue
		case plugship.Updated:
			current := cmp.Or(p.Version, p.Digest.String())
			a.printf("%supdated %s -> %s, %s", prefix, release(p.Name, p.Previous), current, signed)
		default:
			a.printf("%sadded %s, %s", prefix, release(p.Name, p.Version), signed)
		}
		for _, component := range p.Components {
			a.printf("  %s", component)
		}
		for _, activity := range p.Activities {
			a.printf("  %s", activity)
		}
	}
	for _, name := range synced.Removed {
		a.printf("%sremoved %s", prefix, name)
	}
	for _, change := range synced.Changes {
		a.printf("%s%s", prefix, change)
	}
}

func (a *app) noteUnchanged(synced *plugship.Synced) {
	caveat := ""
	if a.options.Offline {
		caveat = ", going by the cache"
	}
	a.notef("nothing to change in %s%s", text.Count(len(synced.Plugins), "plugin"), caveat)
}
