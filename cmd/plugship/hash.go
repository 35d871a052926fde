package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

func (a *app) hashCommand() *cobra.Command {
	var write bool
	var opts plan.Options
	cmd := &cobra.Command{
		Use:     "hash [DIR]",
		Short:   "Compute an Agentix plugin's file_hashes",
		Example: "  plugship hash ./guard --write",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// The hashes must hold for the bytes that ship, whose line ends may not be those on disk.
			outline, err := plan.Outline(cmd.Context(), folder(args), opts)
			if err != nil {
				return err
			}
			a.showNotes(outline.Notes)
			p := outline.Plugin
			unhashed := hashedOnDisk(p.Root)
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
			for _, h := range hashes {
				unhashed = slices.DeleteFunc(unhashed, func(other plugin.FileHash) bool { return other.File == h.File })
			}
			for _, h := range unhashed {
				a.warnf("%s is on disk but does not ship, so it gets no hash; if you push it, give --include here too",
					h.File)
			}
			if len(hashes) == 0 && len(unhashed) == 0 {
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
	fileFlags(cmd, &opts)
	return cmd
}

// hashedOnDisk lists what would get a hash if the whole folder shipped: its hooks, and the files that have one.
func hashedOnDisk(root string) []plugin.FileHash {
	onDisk, err := plugin.Open(root)
	if err != nil {
		return nil
	}
	// A manifest that loads only through a plan is never written to, so it can lose no hash.
	hashes, _ := onDisk.Hashes()
	return hashes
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
