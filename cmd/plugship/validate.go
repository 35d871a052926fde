package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

func (a *app) validateCommand() *cobra.Command {
	var job validateJob
	var all bool
	var exclude []string
	cmd := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a plugin against its formats, or with --all each one in a folder",
		Long: `Validate checks the files that would ship. Each finding has its file, line or
field, rule and fix. Errors stop pack and push; warnings do so only with --strict.

With --all, it checks every plugin that push --all would find, and ends with totals.`,
		Example: `  plugship validate ./reviewer
  plugship validate --all --strict --format github`,
		Args: cobra.MaximumNArgs(1),
	}
	options := a.planFlags(cmd)
	trustedFlag(cmd, &job.load)
	cmd.Flags().StringVar(&job.format, "format", "text", "text, or github for annotations in GitHub Actions")
	cmd.Flags().BoolVar(&all, "all", false, "check every plugin in DIR")
	excludeFlag(cmd, &exclude)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		if job.format != "text" && job.format != "github" {
			return fault.New(fault.Usage, "--format is text or github, not %q", job.format)
		}
		if len(exclude) > 0 && !all {
			return excludeWithoutAll()
		}
		job.dir = folder(args)
		job.planning = options(client.Cache().Dir)
		if all {
			return a.validateAll(ctx, job, exclude)
		}
		return a.validateOne(ctx, job)
	})
	return cmd
}

// A validateJob is what the arguments and flags of validate ask for.
type validateJob struct {
	dir      string
	format   string
	planning plan.Options
	load     plugin.LoadOptions
}

func (a *app) validateOne(ctx context.Context, job validateJob) error {
	p, err := plan.DraftContext(ctx, job.dir, job.planning)
	if err != nil {
		return err
	}
	a.showNotes(p.Notes)
	report := job.validation(p)
	printErr := result(a, report, func() { a.showValidation(report, job.dir, job.format) })
	if err := report.Findings.Err(job.planning.Strict); err != nil {
		return fmt.Errorf("%s: %w", job.dir, err)
	}
	return printErr
}

func (job validateJob) validation(p *plan.Plan) validation {
	findings := job.load.Excuse(p.Root, p.Findings)
	return validation{Root: p.Root, Valid: findings.Err(job.planning.Strict) == nil, Findings: findings}
}

type validation struct {
	Root     string          `json:"root"`
	Entry    string          `json:"entry,omitempty"` // the marketplace's entry, if that defines the plugin
	Valid    bool            `json:"valid"`
	Findings plugin.Findings `json:"findings"`
}

// showValidation prints no findings as text for a plugin that is not valid, since the error lists what stops it.
func (a *app) showValidation(report validation, dir, format string) {
	for _, finding := range report.Findings {
		switch {
		case format == "github":
			a.printAnnotation(annotation(report.Root, finding))
		case report.Valid:
			a.printf("%s", finding)
		}
	}
	if report.Valid {
		a.printf("%s is valid, with %s", dir, text.Count(len(report.Findings), "warning"))
	}
}

func trustedFlag(cmd *cobra.Command, load *plugin.LoadOptions) {
	cmd.Flags().StringArrayVar(&load.Trusted, "trusted", nil,
		"skip Agentix's file hashes for local folders under this `path`")
}

var (
	githubMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotation writes a finding as a workflow command of GitHub Actions.
func annotation(root string, f plugin.Finding) string {
	path := pathInCheckout(filepath.Join(root, f.File))
	file := githubProperty.Replace(filepath.ToSlash(path))
	title := githubProperty.Replace(f.Rule)
	problem := strings.TrimSpace(f.Field + " " + f.Message)
	message := githubMessage.Replace(problem + "; " + f.Fix)
	return fmt.Sprintf("::%s file=%s,line=%d,title=%s::%s", f.Level, file, max(f.Line, 1), title, message)
}

// pathInCheckout gives a file's path from the top of the checkout, as GitHub wants it, if the file is in there.
func pathInCheckout(file string) string {
	top, err := portable.Resolve(cmp.Or(os.Getenv("GITHUB_WORKSPACE"), "."))
	if err != nil || !portable.Inside(top, file) {
		return file
	}
	relative, _ := filepath.Rel(top, file)
	return relative
}
