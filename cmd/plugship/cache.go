package main

import (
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
	cmd.AddCommand(a.cacheVerifyCommand(), a.cacheRemoveCommand(), a.cachePruneCommand(), a.cacheDirCommand())
	return cmd
}

func (a *app) cacheDirCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "dir",
		Short:   "Print the cache's folder",
		Example: "  plugship cache dir",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(_ context.Context, client *plugship.Client, _ []string) error {
			return a.printValue("dir", client.Cache().Dir)
		}),
	}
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
				report.Problems = append(report.Problems, explainDamage(p).Error())
			}
			err = result(a, report, func() {
				a.printf("%s checked, %d damaged", text.Count(releases, "release"), len(problems))
			})
			if len(problems) > 0 {
				return fault.New(fault.Tampered, "%s", strings.Join(report.Problems, "\n"))
			}
			return err
		}),
	}
}

// explainDamage says how to restore a damaged release, if it is known where that came from.
func explainDamage(p cache.Problem) error {
	if p.Repository == "" {
		return p.Err
	}
	problem := fmt.Errorf("%s: %w", release(p.Name, p.Version), p.Err)
	return fault.Advise(problem, "to restore it: plugship pull %s", text.Word(p.Repository+"@"+p.Digest.String()))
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
			// To the library, zero means the default, and a negative time means keeping nothing.
			if opts.Keep == 0 {
				opts.Keep = -1
			}
			evicted, err := client.Prune(ctx, opts)
			return a.showEvicted(evicted, err, opts.DryRun)
		}),
	}
	opts.Keep = plugship.DefaultKeep
	setKeep := func(value string) (err error) {
		opts.Keep, err = parseDuration(value)
		return err
	}
	cmd.Flags().Func("keep", "keep what was pulled within this `time`, such as 30d or 12h (default 14d)", setKeep)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only say what would go")
	return cmd
}

// parseDuration is [time.ParseDuration] that also takes a number of days, such as 30d.
func parseDuration(value string) (time.Duration, error) {
	days, inDays := strings.CutSuffix(value, "d")
	if !inDays {
		return time.ParseDuration(value)
	}
	asHours, err := time.ParseDuration(days + "h")
	return 24 * asHours, err
}

func (a *app) showEvicted(evicted *cache.Evicted, err error, dryRun bool) error {
	if err != nil {
		return err
	}
	a.noteSetAside(evicted.SetAside)
	a.showNotes(evicted.Notes)
	return result(a, evicted, func() {
		for _, e := range evicted.Releases {
			reference := e.Digest.String()
			if e.Repository != "" {
				reference = e.Repository + "@" + reference
			}
			a.printf("%sremoved %s (%s)", would(dryRun), release(e.Name, e.Version), reference)
		}
		a.printf("%sfreed %s", would(dryRun), text.Size(evicted.Freed))
	})
}
