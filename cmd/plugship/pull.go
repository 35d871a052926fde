package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) pullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull REF...",
		Short: "Verify plugins, unpack them into the cache, and print their folders",
		Long: `Pull refuses unless a signer is named, by a flag or by a trust rule, or unsigned
plugins are allowed. With no tag it takes the highest stable version, else latest,
else the highest prerelease.`,
		Example: `  plugship pull ghcr.io/acme/reviewer --key cosign.pub
  plugship pull 'ghcr.io/acme/reviewer@^1.2' --github acme/tools
  plugship pull ghcr.io/acme/reviewer:1.4.0 --mirror bundle.tar`,
		Args: cobra.MinimumNArgs(1),
	}
	options := a.pullFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		opts, err := options(ctx)
		if err != nil {
			return err
		}
		pulled, failed := client.PullAll(ctx, args, opts)
		if len(pulled) == 0 {
			return failed
		}
		for _, found := range pulled {
			a.notePulled(found)
		}
		printErr := result(a, pulled, func() {
			for _, found := range pulled {
				a.printf("%s", found.Root)
			}
		})
		return errors.Join(failed, printErr)
	})
	return cmd
}

func (a *app) notePulled(found *plugship.Located) {
	a.noteAbout(found)
	caveat := ""
	if a.options.Offline {
		caveat = " (offline: a registry may have something newer)"
	}
	signed := signedByNames(found.Signers, found.SignerNames)
	a.notef("%s: %s%s", release(found.Name, found.Version), signed, caveat)
}
