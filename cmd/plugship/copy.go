package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) copyCommand() *cobra.Command {
	var opts plugship.CopyOptions
	cmd := &cobra.Command{
		Use:   "copy REF REPOSITORY",
		Short: "Promote a verified release to another repository",
		Long: `Copy verifies as pull does, and keeps the digest, the signatures and all else that is
attached. The release gets its version's tag, however REF names it. The trust rules
for the destination are enforced too, and a version there never changes.`,
		Example: `  plugship copy ghcr.io/acme/staging/notes:1.0.0 ghcr.io/acme/notes --key cosign.pub`,
		Args:    cobra.ExactArgs(2),
	}
	trust := a.pullFlags(cmd)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only say what would be copied")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
		opts.Trust, err = trust(ctx)
		if err != nil {
			return err
		}
		copied, err := client.Copy(ctx, args[0], args[1], opts)
		if err != nil {
			return err
		}
		a.showNotes(copied.Notes)
		return result(a, copied, func() {
			a.printf("%s %s: %s", status(copied.Status, opts.DryRun), copied.Destination,
				signedByNames(copied.Signers, copied.SignerNames))
			a.printf("  digest: %s", copied.Digest)
			if len(copied.Tags) > 1 {
				a.printf("  tags: %s", strings.Join(copied.Tags, ", "))
			}
		})
	})
	return cmd
}
