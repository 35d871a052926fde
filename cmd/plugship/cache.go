package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) cacheCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: "Check, trim or find the cache", Example: "  plugship cache prune"}
	cmd.AddCommand(a.cacheVerifyCommand(), a.cacheRemoveCommand(), a.cachePruneCommand(), &cobra.Command{
		Use:     "dir",
		Short:   "Print the cache's folder",
		Example: "  plugship cache dir",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(_ context.Context, client *plugship.Client, _ []string) error {
			return a.printValue("dir", client.Cache().Dir)
		}),
	})
	return cmd
}

type cacheReport struct {
	Releases int      `json:"releases"`
	Problems []string `json:"problems"`
}

func (a *app) cacheVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Hash every file and blob in the cache",
		Example: "  plugship cache verify",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, _ []string) error {
			releases, problems, err := client.Cache().Verify(ctx)
			if err != nil {
				return err
			}
			report := cacheReport{Releases: releases}
			for _, p := range problems {
				problem := p.Err.Error()
				if p.Repository != "" {
					problem = fmt.Sprintf("%s: %s\n  to restore it: plugship pull %s", release(p.Name, p.Version), problem, text.Word(p.Repository+"@"+p.Digest.String()))
				}
				report.Problems = append(report.Problems, problem)
			}
			err = result(a, report, func() { a.printf("%s checked, %d damaged", text.Count(releases, "release"), len(problems)) })
			if len(problems) > 0 {
				return fault.New(fault.Tampered, "%s", strings.Join(report.Problems, "\n"))
			}
			return err
		}),
	}
}

func (a *app) cacheRemoveCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:               "remove PLUGIN...",
		Short:             "Remove every release of a name, a repository or a range, or one by version or digest",
		Example:           "  plugship cache remove reviewer\n  plugship cache remove reviewer@1.2.0",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completePlugins,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
			evicted, err := client.Evict(ctx, args, dryRun)
			return a.showEvicted(evicted, err, dryRun)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would go")
	return cmd
}

func (a *app) cachePruneCommand() *cobra.Command {
	var opts plugship.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove old releases, and what killed processes left",
		Long: `Prune keeps each repository's current release, whatever a project locks, whatever a
server is running from, and anything recent. A file that someone changed is set aside, not deleted.`,
		Example: "  plugship cache prune\n  plugship cache prune --keep 0",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, _ []string) error {
			opts.Keep = cmp.Or(opts.Keep, -1)
			evicted, err := client.Prune(ctx, opts)
			return a.showEvicted(evicted, err, opts.DryRun)
		}),
	}
	opts.Keep = plugship.DefaultKeep
	cmd.Flags().Func("keep", "keep what was pulled within this `time`, such as 30d or 12h (default 14d)", func(value string) (err error) {
		if days, inDays := strings.CutSuffix(value, "d"); inDays {
			opts.Keep, err = time.ParseDuration(days + "h")
			opts.Keep *= 24
		} else {
			opts.Keep, err = time.ParseDuration(value)
		}
		return err
	})
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only say what would go")
	return cmd
}

func (a *app) showEvicted(evicted *cache.Evicted, err error, dryRun bool) error {
	if err != nil {
		return err
	}
	a.noteSetAside(evicted.SetAside)
	a.showNotes(evicted.Notes)
	return result(a, evicted, func() {
		for _, e := range evicted.Releases {
			a.printf("%sremoved %s (%s)", would(dryRun), release(e.Name, e.Version), strings.TrimPrefix(e.Repository+"@"+e.Digest.String(), "@"))
		}
		a.printf("%sfreed %s", would(dryRun), text.Size(evicted.Freed))
	})
}
