package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan [DIR]",
		Short:   "Show which files would ship, and which would not",
		Example: "  plugship plan ./reviewer\n  plugship plan --minimal --include 'bin/**'",
		Args:    cobra.MaximumNArgs(1),
	}
	options := a.planFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		opts := options(client.Cache().Dir)
		p, err := plan.DraftContext(ctx, folder(args), opts)
		if err != nil {
			return err
		}
		a.showNotes(p.Notes)
		if err := result(a, p, func() { a.showPlan(p) }); err != nil {
			return err
		}
		if err := p.Findings.Err(opts.Strict); err != nil {
			return err
		}
		a.warnOf(p.Findings)
		return nil
	})
	return cmd
}

func (a *app) showPlan(p *plan.Plan) {
	var rows [][]string
	for _, f := range p.Files {
		mode := ""
		if f.Executable {
			mode = "executable"
		}
		rows = append(rows, []string{f.Target, text.Size(f.Size), mode})
	}
	a.table("", rows)
	for _, skipped := range p.Skipped {
		a.printf("left out: %s (%s)", skipped.Path, skipped.Reason)
	}
	a.printf("%s, %s, from %s", text.Count(len(p.Files), "file"), text.Size(p.Size()), p.Root)
}

// buildPlan plans a folder, and shows its warnings.
func (a *app) buildPlan(ctx context.Context, dir string, opts plan.Options) (*plan.Plan, error) {
	p, err := plan.BuildContext(ctx, dir, opts)
	if err != nil {
		return nil, err
	}
	a.showNotes(p.Notes)
	a.warnOf(p.Findings)
	return p, nil
}
