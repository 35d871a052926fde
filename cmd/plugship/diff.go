package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/plugin"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "diff A B",
		Short:             "Compare two plugins, and call out changes to what runs or connects",
		Long:              "Diff takes what inspect takes. It exits 0 whether or not they differ.",
		Example:           "  plugship diff reviewer ./reviewer\n  plugship diff ghcr.io/acme/reviewer:1.2.0 ghcr.io/acme/reviewer:1.3.0",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completePlugins,
	}
	preview := a.previewFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		var sides []*plugin.Plugin
		for _, query := range args {
			found, err := preview(ctx, client, query)
			if err != nil {
				return err
			}
			defer found.Close()
			sides = append(sides, found.Plugin)
		}
		difference, err := plugin.Diff(sides[0], sides[1])
		if err != nil {
			return err
		}
		return result(a, difference, func() {
			for _, f := range difference.Files {
				if a.printf("%s", strings.TrimSuffix(fmt.Sprintf("%s: %s (%s)", f.Change, f.Path, f.Note), " ()")); f.Patch != "" {
					a.printText(f.Patch)
				}
			}
			if len(difference.Activities) > 0 {
				a.printText("\nWhat runs or connects has changed:")
			} else if len(difference.Files) == 0 {
				a.notef("they do not differ")
			}
			for _, change := range difference.Activities {
				a.printf("  %s", change)
			}
		})
	})
	return cmd
}
