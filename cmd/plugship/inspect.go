package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func (a *app) inspectCommand() *cobra.Command {
	var skill string
	var tree plugin.TreeOptions
	cmd := &cobra.Command{
		Use:   "inspect PLUGIN",
		Short: "Show what a plugin holds, and all that it would run or connect to",
		Long: `Inspect takes what locate takes, a folder written as a path, or a bundle. A
reference means what a pull would take now. Unless that is cached, it is fetched
for the occasion: a trust rule that covers it is enforced, and without one it is
shown as not verified. The values of variables and headers are never printed.`,
		Example:           "  plugship inspect ./reviewer\n  plugship inspect ghcr.io/acme/reviewer:1.2.0\n  plugship inspect reviewer --skill triage\n  plugship inspect bundle.tar",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completePlugins,
	}
	preview := a.previewFlags(cmd)
	cmd.Flags().StringVar(&skill, "skill", "", "print the skill of this `name`")
	cmd.Flags().IntVar(&tree.MaxDepth, "tree-depth", 0, "levels of the tree to show, or -1 for all (default 4)")
	cmd.Flags().IntVar(&tree.MaxFiles, "tree-files", 0, "files of the tree to show, or -1 for all (default 100)")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		if plugship.IsLayout(args[0]) && (ref.IsPath(args[0]) || !isOneRepository(ctx, client, args[0])) {
			return a.inspectLayout(ctx, client, args[0])
		}
		found, err := preview(ctx, client, args[0])
		if err != nil {
			return err
		}
		defer found.Close()
		if skill != "" {
			return a.inspectSkill(found.Plugin, skill)
		}
		return a.inspectPlugin(found, tree)
	})
	return cmd
}

// isOneRepository reports oci:PATH where it is a reference, to a layout's repository with no name.
func isOneRepository(ctx context.Context, client *plugship.Client, layout string) bool {
	_, err := client.Versions(ctx, layout)
	return err == nil
}

// previewFlags gives the way to open an argument of inspect or diff.
func (a *app) previewFlags(cmd *cobra.Command) func(context.Context, *plugship.Client, string) (*plugship.Preview, error) {
	var load plugin.LoadOptions
	trustedFlag(cmd, &load)
	options := a.pullFlags(cmd)
	return func(ctx context.Context, client *plugship.Client, query string) (*plugship.Preview, error) {
		opts, err := options(ctx)
		if err != nil {
			return nil, err
		}
		found, err := client.Preview(ctx, query, load, opts)
		if err == nil {
			a.noteAbout(found.Located)
		}
		return found, err
	}
}

type inspection struct {
	*plugship.Located
	Stated     []verify.Identity  `json:"stated_signers"`
	Manifest   *plugin.Manifest   `json:"manifest"`
	Files      []string           `json:"files"`
	Components []plugin.Component `json:"components"`
	Extensions []string           `json:"extensions"`
	Activities []plugin.Activity  `json:"activities"`
	Findings   plugin.Findings    `json:"findings"`
}

func (a *app) inspectPlugin(found *plugship.Preview, bounds plugin.TreeOptions) error {
	p := found.Plugin
	report := inspection{Located: found.Located, Stated: found.Stated, Extensions: p.Extensions()}
	var errs [6]error
	var tree string
	report.Manifest, errs[0] = p.Manifest()
	report.Files, errs[1] = p.Files()
	report.Components, errs[2] = p.Components()
	report.Activities, errs[3] = p.Activities()
	report.Findings, errs[5] = p.Validate()
	if tree, errs[4] = p.Tree(bounds); cmp.Or(errs[:]...) != nil {
		return cmp.Or(errs[:]...)
	}
	if found.Source == plugship.FromRegistry {
		tree, report.Root = strings.Replace(tree, found.Root, found.Name, 1), ""
	}
	return result(a, report, func() {
		m, signers := report.Manifest, identities(found.Signers)
		if signers == "" && found.Repository != "" {
			signers = strings.TrimSuffix("not verified; its signatures name "+identities(found.Stated), "; its signatures name ")
		}
		a.table("", slices.DeleteFunc([][]string{
			{"name:", found.Name}, {"version:", found.Version}, {"description:", m.Description}, {"author:", m.Author.Name}, {"license:", m.License},
			{"homepage:", m.Homepage}, {"layout:", string(m.Layout)}, {"reference:", found.Reference}, {"signers:", signers}, {"extensions:", strings.Join(report.Extensions, ", ")},
		}, func(row []string) bool { return row[1] == "" }))
		a.printText("\n" + strings.TrimSpace(tree) + "\n\nComponents:")
		var rows [][]string
		for _, c := range report.Components {
			rows = append(rows, []string{"  " + string(c.Kind), c.Name, c.File})
		}
		if a.table("", rows); len(report.Activities) == 0 {
			a.printText("\nIt declares nothing that runs or connects.")
		} else {
			a.printText("\nRuns or connects:")
		}
		for _, activity := range report.Activities {
			a.printf("  %s", activity)
		}
		// A server that is skipped here may still be run by a more lenient client.
		a.warnOf(report.Findings)
	})
}

type skillReport struct {
	Name        string   `json:"name"`
	Files       []string `json:"files"`
	Source      string   `json:"source"`
	Frontmatter string   `json:"frontmatter"`
	Body        string   `json:"body"`
}

func (a *app) inspectSkill(p *plugin.Plugin, name string) error {
	skill, err := p.Skill(name)
	if err != nil {
		return err
	}
	document, unread := skill.Document()
	files, err := skill.Files()
	if err := cmp.Or(unread, err); err != nil {
		return err
	}
	return result(a, skillReport{skill.Name, files, document.Source, document.Frontmatter, document.Body}, func() { a.printText(document.Source) })
}

func (a *app) inspectLayout(ctx context.Context, client *plugship.Client, layout string) error {
	contents, err := client.Contents(ctx, layout)
	if err != nil {
		return err
	}
	return result(a, contents, func() {
		var rows [][]string
		for _, c := range contents {
			rows = append(rows, []string{c.Reference, c.Digest.String(), text.Size(c.Size), cmp.Or(identities(c.Stated), "unsigned")})
		}
		a.table("REFERENCE DIGEST SIZE SIGNATURES", rows)
		a.notef("nothing is verified here; to check it: plugship verify %s", text.Word(layout))
	})
}
