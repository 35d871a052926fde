package main

import (
	"github.com/spf13/cobra"

	"github.com/plugship/plugship/plan"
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
			// The hashes must hold for the bytes that ship, whose line ends may not be those on disk.
			outline, err := plan.Outline(folder(args), plan.Options{})
			if err != nil {
				return err
			}
			p := outline.Plugin
			compute := p.Hashes
			if write {
				if err := checkManifestOnDisk(p.Root); err != nil {
					return err
				}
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

// checkManifestOnDisk refuses a manifest that loads only through a plan, as one does behind a link that
// git has checked out as text. Writing would edit the link.
func checkManifestOnDisk(root string) error {
	onDisk, err := plugin.Open(root)
	if err != nil {
		return err
	}
	_, err = onDisk.Hashes()
	return err
}
