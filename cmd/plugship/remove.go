package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) removeCommand() *cobra.Command {
	var opts plugship.ProjectOptions
	cmd := &cobra.Command{
		Use:               "remove NAME...",
		Short:             "Take plugins out of the project and its clients",
		Example:           "  plugship remove reviewer",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completePlugins,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
			synced, err := client.Remove(ctx, args, opts)
			return a.showSynced(synced, err, opts.DryRun)
		}),
	}
	projectFlags(cmd, &opts)
	return cmd
}
