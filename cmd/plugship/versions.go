package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) versionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "versions PLUGIN",
		Short: "List a repository's versions, highest first",
		Example: `  plugship versions ghcr.io/acme/reviewer
  plugship versions 'ghcr.io/acme/reviewer@^1'
  plugship versions reviewer`,
		Args: cobra.ExactArgs(1),
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
			versions, err := client.Versions(ctx, args[0])
			if err != nil {
				return err
			}
			return result(a, versions, func() {
				for _, v := range versions {
					a.printf("%s", v.Tag)
				}
			})
		}),
	}
	a.mirrorFlag(cmd)
	return cmd
}
