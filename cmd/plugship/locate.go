package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) locateCommand() *cobra.Command {
	var python string
	cmd := &cobra.Command{
		Use:   "locate PLUGIN",
		Short: "Print a plugin's folder, after checking it",
		Long: `Locate takes a name, NAME@VERSION, a reference or a digest. A bare name means the
enclosing project's lock once you have synced it, else a link, else the release
last pulled. It never connects, and its one write is to delete the bytecode that
Python made of the plugin's files.`,
		Example: `  plugship locate reviewer
  plugship locate reviewer@1.2.0
  plugship locate --python .venv/bin/python my-package`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completePlugins,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
			var found *plugship.Located
			if python != "" {
				found, err = plugship.LocatePython(ctx, python, args[0])
			} else {
				found, err = client.Locate(args[0])
			}
			if err != nil {
				return err
			}
			a.noteAbout(found)
			return exactResult(a, found, func() { a.printExact(found.Root) })
		}),
	}
	pythonFlag(cmd, &python)
	return cmd
}

func pythonFlag(cmd *cobra.Command, python *string) {
	cmd.Flags().StringVar(python, "python", "", "look among the packages installed for this `interpreter`")
}
