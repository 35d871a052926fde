package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) addCommand() *cobra.Command {
	var opts plugship.AddOptions
	cmd := &cobra.Command{
		Use:   "add REF...",
		Short: "List plugins in plugship.toml, lock them and sync",
		Long: `Add starts a project in the working folder if there is none around it. The signer
is written into plugship.toml, so that a colleague needs only plugship sync. A
reference with no tag or range is recorded with a range, such as ^1.2.0.`,
		Example: `  plugship add 'ghcr.io/acme/reviewer@^1' --key cosign.pub --client claude
  plugship add ghcr.io/acme/deploy --github acme/tools --global`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(opts.Clients) > 0 {
				return nil
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
	}
	options := a.pullFlags(cmd)
	signerName := cmd.Flags().String("signer-name", "", "the `name` to show beside the signer")
	projectFlags(cmd, &opts.ProjectOptions)
	clients := plugship.AgentClients()
	cmd.Flags().StringSliceVar(&opts.Clients, "client", nil,
		"deploy to this `client` from now on: "+strings.Join(clients, ", "))
	cmd.Flags().BoolVar(&opts.Only, "only", false, "make --client the clients of just these plugins")
	cmd.Flags().BoolVar(&opts.Personal, "personal", false, "make --client yours alone, in plugship.local.toml")
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(clients, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
		opts.PullOptions, err = options(ctx)
		if err != nil {
			return err
		}
		if err := nameSigner(opts.Signers, *signerName); err != nil {
			return err
		}
		synced, err := client.Add(ctx, args, opts)
		return a.showSynced(synced, err, opts.DryRun)
	})
	return cmd
}
