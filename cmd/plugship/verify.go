package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify REF",
		Short: "Make every check of a pull, and say which rule and signature decided",
		Long: `Verify fetches and checks the plugin, and keeps nothing. Given a bundle or a
layout, it checks every release in it, and every blob.`,
		Example: "  plugship verify ghcr.io/acme/reviewer:1.2.0 --key cosign.pub\n  plugship verify bundle.tar",
		Args:    cobra.ExactArgs(1),
	}
	options := a.pullFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		opts, err := options(ctx)
		if err != nil {
			return err
		}
		all, failed := client.Verify(ctx, args[0], opts)
		for _, v := range all {
			a.showNotes(v.Notes)
		}
		if len(all) == 0 {
			return failed
		}
		show := func() { a.showVerified(all) }
		if !plugship.IsLayout(args[0]) {
			return result(a, all[0], show)
		}
		printErr := result(a, all, show)
		return errors.Join(failed, printErr)
	})
	return cmd
}

func (a *app) showVerified(all []plugship.Verified) {
	for _, v := range all {
		a.printf("%s: %s", release(v.Name, v.Version), v.Reference)
		for _, d := range v.Decisions {
			if d.Signature == "" {
				a.printf("  not verified, which is allowed by %s", d.Applied)
			} else {
				names := verify.Demand{Rules: []verify.Applied{d.Applied}}.Names(d.Signer)
				a.printf("  signed by %s in signature %s, as wanted by %s",
					names.Label(d.Signer), d.Signature, d.Applied)
			}
		}
	}
}
