package main

import (
	"github.com/spf13/cobra"

	"github.com/plugship/plugship/verify"
)

func (a *app) keygenCommand() *cobra.Command {
	var prefix string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Write a key pair, cosign.key and cosign.pub",
		Long: `Keygen writes the same files as cosign does, and never overwrites. The password
comes from COSIGN_PASSWORD, or else from a prompt.`,
		Example: "  plugship keygen\n  plugship keygen --prefix release",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signer, err := verify.GenerateKey(prefix, a.keyPassword(cmd.Context(), true))
			if err != nil {
				return err
			}
			pair := keyPair{Private: prefix + ".key", Public: prefix + ".pub", Fingerprint: signer.String()}
			return result(a, pair, func() {
				a.table("", [][]string{
					{pair.Private, "signs; keep it secret"},
					{pair.Public, "verifies; " + pair.Fingerprint},
				})
			})
		},
	}
	cmd.Flags().StringVar(&prefix, "prefix", "cosign", "write `PREFIX`.key and PREFIX.pub")
	return cmd
}

type keyPair struct {
	Private     string `json:"private_key"`
	Public      string `json:"public_key"`
	Fingerprint string `json:"fingerprint"`
}
