package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) trustDenyCommand() *cobra.Command {
	var issuer string
	var undo bool
	cmd := &cobra.Command{
		Use:   "deny PLUGIN|SIGNER",
		Short: "Block releases or a signer, even in what is already cached",
		Long: `A plugin is a name, NAME@VERSION, a reference or a digest. The digest of each release
that it covers today is denied; to keep out later ones too, add a rule that rejects.
A signer is a public key's file, KMS reference or fingerprint, or an identity.

What it covers is taken out of the clients of every checkout that you have synced.`,
		Example: `  plugship trust deny reviewer@1.2.0
  plugship trust deny 'ghcr.io/acme/reviewer@<1.3'
  plugship trust deny leaked.pub
  plugship trust deny release@example.com --issuer https://accounts.google.com`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completePlugins,
	}
	cmd.Flags().StringVar(&issuer, "issuer", "", "deny the identity only from this `URL`")
	cmd.Flags().BoolVar(&undo, "remove", false, "take the denial back")
	scope := scopeFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		if undo {
			level, removed, err := client.Undeny(ctx, scope(), args[0], issuer)
			if err != nil {
				return err
			}
			for _, denial := range removed {
				a.notef("no longer denied: %s, in %s", denial, level.Source)
			}
			return a.showEdited(level)
		}
		level, added, err := client.Deny(ctx, scope(), args[0], issuer)
		// The denial is in force even if a client could not be changed.
		if err != nil && level.Source == "" {
			return err
		}
		for _, denied := range added {
			a.noteDenied(denied, level.Source)
		}
		return errors.Join(err, a.showEdited(level))
	})
	return cmd
}

// noteDenied says what a denial matched, so that one which matched nothing is seen at once.
func (a *app) noteDenied(denied plugship.Denied, file string) {
	const mostShown = 10
	a.notef("denied: %s, in %s", denied.Denial, file)
	matches := len(denied.Covers)
	for _, covered := range denied.Covers[:min(matches, mostShown)] {
		a.notef("  matches %s", covered)
	}
	switch {
	case matches > mostShown:
		a.notef("  and %d more", matches-mostShown)
	case matches == 0:
		a.notef("  matches nothing in the cache")
	}
}
