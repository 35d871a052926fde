package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) signCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sign REF",
		Short: "Add a signature to what is already published",
		Long: `Sign vouches for what the reference holds now. Name a digest to be sure of what that is.

It refuses a denied digest. Under a tag it also refuses what seems to be another
plugin or version, and what only a denied signer has signed.`,
		Example: "  plugship sign ghcr.io/acme/reviewer:1.2.0 --key cosign.key",
		Args:    cobra.ExactArgs(1),
	}
	signer := a.signingFlags(cmd)
	cmd.MarkFlagsOneRequired("key", "keyless")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		key, err := signer(ctx, client)
		if err != nil {
			return err
		}
		signed, err := client.Sign(ctx, args[0], key)
		if err != nil {
			return err
		}
		return a.published(signed, false)
	})
	return cmd
}
