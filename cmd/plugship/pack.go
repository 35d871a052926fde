package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
)

func (a *app) packCommand() *cobra.Command {
	var opts artifact.PackOptions
	cmd := &cobra.Command{
		Use:     "pack [DIR]",
		Short:   "Pack a plugin into the cache, and print its digest",
		Long:    "Pack gives the digest that push would. The result is found by that digest, and by no name.",
		Example: `  plugship locate "$(plugship pack ./reviewer)"`,
		Args:    cobra.MaximumNArgs(1),
	}
	options := a.planFlags(cmd)
	packFlags(cmd, &opts.Version, &opts.PlainImage)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		p, err := a.buildPlan(ctx, folder(args), options(client.Cache().Dir))
		if err != nil {
			return err
		}
		packed, err := client.Pack(ctx, p, opts)
		if err != nil {
			return err
		}
		a.noteAbout(packed)
		return result(a, packed, func() { a.printf("%s", packed.Digest) })
	})
	return cmd
}

func packFlags(cmd *cobra.Command, version *string, plainImage *bool) {
	cmd.Flags().StringVar(version, "version", "", "stamp a plugin whose manifest has no `version`")
	cmd.Flags().BoolVar(plainImage, "plain-image", false,
		"leave out artifactType, which GitLab.com and some others refuse")
}
