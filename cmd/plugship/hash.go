package main

import (
	"github.com/spf13/cobra"

	"github.com/plugship/plugship/plugin"
)

func (a *app) hashCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use:     "hash [DIR]",
		Short:   "Compute an Agentix plugin's file_hashes",
		Example: "  plugship hash ./guard --write",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := plugin.Open(folder(args))
			if err != nil {
				return err
			}
			compute := p.Hashes
			if write {
				compute = p.WriteHashes
			}
			hashes, err := compute()
			if err != nil {
				return err
			}
			if len(hashes) == 0 {
				a.notef("there is no hook in .agentix-plugin/hooks to hash")
			}
			return result(a, hashes, func() {
				for _, h := range hashes {
					a.printf("%s  %s", h.SHA256, h.File)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&write, "write", false, "put them into the manifest, and change nothing else in it")
	return cmd
}
