package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) updateCommand() *cobra.Command {
	var opts plugship.UpdateOptions
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Move plugins to the newest versions within their ranges",
		Long: `If a release adds or changes what runs or connects, update shows that and asks first.
With no terminal it then exits 3, unless --yes or --lock-only is given. If one plugin
fails, the lock stays as it was. To roll back, restore the older lock and sync.`,
		Example: `  plugship update --dry-run
  plugship update reviewer --latest
  plugship update --lock-only > summary.md`,
		ValidArgsFunction: a.completePlugins,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
			if isTerminal(a.stdin) {
				opts.Confirm = a.confirmUpdate
			}
			synced, err := client.Update(ctx, args, opts)
			if opts.LockOnly && err == nil {
				return a.showSummary(synced, opts.DryRun)
			}
			return a.showSynced(synced, err, opts.DryRun)
		}),
	}
	projectFlags(cmd, &opts.ProjectOptions)
	a.fetchFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&opts.Latest, "latest", false, "take the newest version, and move the range in plugship.toml to it")
	flags.BoolVar(&opts.LockOnly, "lock-only", false,
		"write plugship.toml and its lock, deploy nothing, and print a summary in Markdown")
	flags.BoolVarP(&opts.RunUnconfirmed, "yes", "y", false, "accept changes to what runs without asking")
	flags.BoolVar(&opts.AllowSignerChange, "allow-signer-change", false,
		"accept another of the trusted signers than the locked one")
	flags.BoolVar(&opts.AllowDowngrade, "allow-downgrade", false, "accept an older version than the locked one")
	return cmd
}

func (a *app) confirmUpdate(ctx context.Context, plugins []*plugship.SyncedPlugin) (bool, error) {
	a.notef("This update adds or changes what runs:")
	for _, p := range plugins {
		current := cmp.Or(p.Version, p.Digest.String())
		if p.Previous != "" {
			current = p.Previous + " -> " + current
		}
		a.notef("%s, %s", release(p.Name, current), signedByNames(p.Signers, p.SignerNames))
		for _, activity := range p.Activities {
			a.notef("  %s", activity)
		}
	}
	return a.askYes(ctx, "Go ahead?")
}
