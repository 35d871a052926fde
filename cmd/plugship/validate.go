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
		unfit := findings.Err(opts.Strict)
		err = result(a, validation{p.Root, unfit == nil, findings}, func() {
			for _, finding := range findings {
				if format == "github" {
					a.printf("%s", annotation(p.Root, finding))
				} else if unfit == nil {
					a.printf("%s", finding)
				}
			}
			if unfit == nil {
				a.printf("%s is valid, with %s", folder(args), text.Count(len(findings), "warning"))
			}
		})
		if unfit != nil {
			return fmt.Errorf("%s: %w", folder(args), unfit)
		}
		return err
	})
	return cmd
}

type validation struct {
	Root     string          `json:"root"`
	Valid    bool            `json:"valid"`
	Findings plugin.Findings `json:"findings"`
}

func trustedFlag(cmd *cobra.Command, load *plugin.LoadOptions) {
	cmd.Flags().StringArrayVar(&load.Trusted, "trusted", nil, "skip Agentix's file hashes for local folders under this `path`")
}

var (
	githubMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotation is a workflow command. GitHub wants the file's path from the top of the checkout.
func annotation(root string, f plugin.Finding) string {
	file := filepath.Join(root, f.File)
	if top, err := portable.Resolve(cmp.Or(os.Getenv("GITHUB_WORKSPACE"), ".")); err == nil && portable.Inside(top, file) {
		file, _ = filepath.Rel(top, file)
	}
	return fmt.Sprintf("::%s file=%s,line=%d,title=%s::%s", f.Level, githubProperty.Replace(filepath.ToSlash(file)), max(f.Line, 1),
		githubProperty.Replace(f.Rule), githubMessage.Replace(strings.TrimSpace(f.Field+" "+f.Message)+"; "+f.Fix))
}
