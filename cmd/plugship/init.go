package main

import (
	"github.com/spf13/cobra"

	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

func (a *app) initCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Start a new plugin",
		Long:    "Init writes a valid plugin.json and a first skill. It never overwrites a file.",
		Example: "  plugship init reviewer",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := plugin.Create(folder(args), name)
			if err != nil {
				return err
			}
			a.notef("created a plugin; see what it would ship: plugship plan %s", text.Word(folder(args)))
			return a.printValue("root", p.Root)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the plugin's `name` (default the folder's)")
	return cmd
}
