package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) linkCommand() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:     "link [DIR]",
		Short:   "Make locate give a folder that you are working on",
		Example: "  plugship link ./reviewer\n  plugship link --remove reviewer",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withClient(func(_ context.Context, client *plugship.Client, args []string) error {
			if remove {
				names, err := client.Unlink(folder(args))
				if err != nil {
					return err
				}
				return result(a, names, func() { a.notef("unlinked %s", strings.Join(names, ", ")) })
			}
			linked, err := client.Link(folder(args))
			if err != nil {
				return err
			}
			a.notef("linked %s, until: plugship link --remove %s", linked.Name, text.Word(linked.Name))
			return exactResult(a, linked, func() { a.printExact(linked.Root) })
		}),
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "remove the link to that folder, or of that name")
	return cmd
}
