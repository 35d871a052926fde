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
	var load plugin.LoadOptions
	var format string
	cmd := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Check a plugin against its formats",
		Long: `Validate checks the files that would ship. Each finding has its file, line or
field, rule and fix. Errors stop pack and push; warnings do so only with --strict.`,
		Example: "  plugship validate ./reviewer\n  plugship validate --strict --format github",
		Args:    cobra.MaximumNArgs(1),
	}
	options := a.planFlags(cmd)
	trustedFlag(cmd, &load)
	cmd.Flags().StringVar(&format, "format", "text", "text, or github for annotations in GitHub Actions")
	cmd.RunE = a.withClient(func(_ context.Context, client *plugship.Client, args []string) error {
		if format != "text" && format != "github" {
			return fault.New(fault.Usage, "--format is text or github, not %q", format)
		}
		opts := options(client.Cache().Dir)
		p, err := plan.Draft(folder(args), opts)
		if err != nil {
			return err
		}
		findings := load.Excuse(p.Root, p.Findings)
		validationErr := findings.Err(opts.Strict)
		report := validation{Root: p.Root, Valid: validationErr == nil, Findings: findings}
		printErr := result(a, report, func() { a.showValidation(report, folder(args), format) })
		if validationErr != nil {
			return fmt.Errorf("%s: %w", folder(args), validationErr)
		}
		return printErr
	})
	return cmd
}

type validation struct {
	Root     string          `json:"root"`
	Valid    bool            `json:"valid"`
	Findings plugin.Findings `json:"findings"`
}

// showValidation prints no findings as text for a plugin that is not valid, since the error lists what stops it.
func (a *app) showValidation(report validation, dir, format string) {
	for _, finding := range report.Findings {
		switch {
		case format == "github":
			a.printf("%s", annotation(report.Root, finding))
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
