package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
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
shown as not verified. The values of variables and headers are never printed.

A folder is shown as it would ship. --include, --ignore and --minimal apply to
folders only, as they do in push.`,
		Example: `  plugship inspect ./reviewer
  plugship inspect ghcr.io/acme/reviewer:1.2.0
  plugship inspect reviewer --skill triage
  plugship inspect bundle.tar`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completePlugins,
	}
	preview := a.previewFlags(cmd)
	cmd.Flags().StringVar(&skill, "skill", "", "print the skill of this `name`")
	cmd.Flags().IntVar(&tree.MaxDepth, "tree-depth", 0, "levels of the tree to show, or -1 for all (default 4)")
	cmd.Flags().IntVar(&tree.MaxFiles, "tree-files", 0, "files of the tree to show, or -1 for all (default 100)")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		if meansWholeLayout(ctx, client, args[0]) {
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

// meansWholeLayout reports an argument that stands for all of a layout or bundle. Written as oci:PATH,
// it is instead a reference to the layout's repository with no name, if the layout has one.
func meansWholeLayout(ctx context.Context, client *plugship.Client, argument string) bool {
	if !plugship.IsLayout(argument) {
		return false
	}
	if ref.IsPath(argument) {
		return true
	}
	_, err := client.Versions(ctx, argument)
	return err != nil
}

// A previewFunc opens an argument of inspect or diff.
type previewFunc func(ctx context.Context, client *plugship.Client, query string) (*plugship.Preview, error)

// previewFlags adds the flags that inspect and diff share. Call the function that it returns once they are parsed.
func (a *app) previewFlags(cmd *cobra.Command) previewFunc {
	var load plugin.LoadOptions
	trustedFlag(cmd, &load)
	var files plan.Options
	fileFlags(cmd, &files)
	options := a.pullFlags(cmd)
	return func(ctx context.Context, client *plugship.Client, query string) (*plugship.Preview, error) {
		opts, err := options(ctx)
		if err != nil {
			return nil, err
		}
		found, err := client.Preview(ctx, query, load, files, opts)
		if err != nil {
			return nil, err
		}
		a.noteAbout(found.Located)
		return found, nil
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
	LeftOut    []string           `json:"left_out,omitempty"`
}

func (a *app) inspectPlugin(found *plugship.Preview, bounds plugin.TreeOptions) error {
	p := found.Plugin
	report := inspection{Located: found.Located, Stated: found.Stated, Extensions: p.Extensions()}
	report.LeftOut = found.LeftOut
	var err error
	if report.Manifest, err = p.Manifest(); err != nil {
		return err
	}
	if report.Files, err = p.Files(); err != nil {
		return err
	}
	if report.Components, err = p.Components(); err != nil {
		return err
	}
	if report.Activities, err = p.Activities(); err != nil {
		return err
	}
	tree, err := p.Tree(bounds)
	if err != nil {
		return err
	}
	if report.Findings, err = p.Validate(); err != nil {
		return err
	}
	if found.Source == plugship.FromRegistry {
		// The folder is gone when the command ends, so its path is of no use.
		tree = strings.Replace(tree, found.Root, found.Name, 1)
		report.Root = ""
	}
	return result(a, report, func() { a.showInspection(report, tree) })
}

func (a *app) showInspection(report inspection, tree string) {
	a.table("", report.summary())
	a.printText("\n" + strings.TrimSpace(tree) + "\n\nComponents:")
	var rows [][]string
	for _, c := range report.Components {
		rows = append(rows, []string{"  " + string(c.Kind), c.Name, c.File})
	}
	a.table("", rows)
	switch {
	case len(report.Activities) > 0:
		a.printText("\nRuns or connects:")
	case len(report.LeftOut) > 0:
		a.printText("\nNothing that ships is declared to run or connect, but the folder holds more.")
	default:
		a.printText("\nIt declares nothing that runs or connects.")
	}
	for _, activity := range report.Activities {
		a.printf("  %s", activity)
	}
	if len(report.LeftOut) > 0 {
		a.printText("\nLeft out, but a client that loads this folder would use:")
	}
	for _, file := range report.LeftOut {
		a.printf("  %s", file)
	}
	a.warnOf(report.Findings)
}

// summary has a row for each fact that is known.
func (r inspection) summary() [][]string {
	rows := [][]string{
		{"name:", r.Name},
		{"version:", r.Version},
		{"description:", r.Manifest.Description},
		{"author:", r.Manifest.Author.Name},
		{"license:", r.Manifest.License},
		{"homepage:", r.Manifest.Homepage},
		{"layout:", string(r.Manifest.Layout)},
		{"reference:", r.Reference},
		{"signers:", r.describeSigners()},
		{"imported from:", describeUpstream(r.Upstream)},
		{"extensions:", strings.Join(r.Extensions, ", ")},
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func describeUpstream(u *verify.Upstream) string {
	if u == nil {
		return ""
	}
	return cmp.Or(u.URL, "a local repository") + ", commit " + u.Commit + ", folder " + u.Path
}

// describeSigners is empty for a plugin that comes from no repository, and so cannot have been signed.
func (r inspection) describeSigners() string {
	if verified := namedIdentities(r.Signers, r.SignerNames); verified != "" {
		return verified
	}
	if r.Repository == "" {
		return ""
	}
	if stated := identities(r.Stated); stated != "" {
		return "not verified; its signatures name " + stated
	}
	return "not verified"
}

type skillReport struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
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
	document, err := skill.Document()
	if err != nil {
		return err
	}
	files, err := skill.Files()
	if err != nil {
		return err
	}
	report := skillReport{
		Name:        skill.Name,
		Description: document.Description,
		Files:       files,
		Source:      document.Source,
		Frontmatter: document.Frontmatter,
		Body:        document.Body,
	}
	return result(a, report, func() { a.printText(document.Source) })
}

func (a *app) inspectLayout(ctx context.Context, client *plugship.Client, layout string) error {
	contents, err := client.Contents(ctx, layout)
	if err != nil {
		return err
	}
	return result(a, contents, func() {
		var rows [][]string
		for _, c := range contents {
			signers := cmp.Or(identities(c.Stated), "unsigned")
			rows = append(rows, []string{c.Reference, c.Digest.String(), text.Size(c.Size), signers})
		}
		a.table("REFERENCE DIGEST SIZE SIGNATURES", rows)
		a.notef("nothing is verified here; to check it: plugship verify %s", text.Word(layout))
	})
}
