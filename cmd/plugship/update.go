package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) updateCommand() *cobra.Command {
	var opts plugship.UpdateOptions
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Move plugins to the newest versions within their ranges",
		Long: `Update shows each new version, and any change to what it runs or connects to. If
one plugin fails, the lock stays as it was. To roll back, restore the older lock and sync.`,
		Example:           "  plugship update --dry-run\n  plugship update reviewer",
		ValidArgsFunction: a.completePlugins,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
			synced, err := client.Update(ctx, args, opts)
			return a.showSynced(synced, err, opts.DryRun)
		}),
	}
	projectFlags(cmd, &opts.ProjectOptions)
	a.fetchFlags(cmd)
	cmd.Flags().BoolVar(&opts.AllowSignerChange, "allow-signer-change", false,
		"accept another of the trusted signers than the locked one")
	cmd.Flags().BoolVar(&opts.AllowDowngrade, "allow-downgrade", false, "accept an older version than the locked one")
	return cmd
}
