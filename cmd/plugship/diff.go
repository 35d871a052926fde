package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/plugin"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two plugins, and call out changes to what runs or connects",
		Long:  "Diff takes what inspect takes. It exits 0 whether or not they differ.",
		Example: `  plugship diff reviewer ./reviewer
  plugship diff ghcr.io/acme/reviewer:1.2.0 ghcr.io/acme/reviewer:1.3.0`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completePlugins,
	}
	preview := a.previewFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		before, err := preview(ctx, client, args[0])
		if err != nil {
			return err
		}
		defer before.Close()
		after, err := preview(ctx, client, args[1])
		if err != nil {
			return err
		}
		defer after.Close()
		difference, err := plugin.Diff(before.Plugin, after.Plugin)
		if err != nil {
			return err
		}
		report := comparison{Difference: difference, Notes: []string{}}
		for i, side := range []*plugship.Preview{before, after} {
			for _, note := range side.Notes {
				report.Notes = append(report.Notes, args[i]+": "+note)
			}
		}
		return result(a, report, func() { a.showDifference(difference) })
	})
	return cmd
}

// A comparison is the result of diff.
type comparison struct {
	*plugin.Difference
	Notes []string `json:"notes"` // each starts with the argument that it is about
}

func (a *app) showDifference(difference *plugin.Difference) {
	for _, f := range difference.Files {
		if f.Note == "" {
			a.printf("%s: %s", f.Change, f.Path)
		} else {
			a.printf("%s: %s (%s)", f.Change, f.Path, f.Note)
		}
		if f.Patch != "" {
			a.printText(f.Patch)
		}
	}
	if len(difference.Components) > 0 {
		a.printText("\nWhat it gives to an agent has changed:")
	}
	for _, change := range difference.Components {
		a.printf("  %s", change)
	}
	switch {
	case len(difference.Activities) > 0:
		a.printText("\nWhat runs or connects has changed:")
		for _, change := range difference.Activities {
			a.printf("  %s", change)
		}
	case len(difference.Files) == 0:
		a.notef("they do not differ")
	}
}
