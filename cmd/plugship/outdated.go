package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) outdatedCommand() *cobra.Command {
	var opts plugship.ProjectOptions
	cmd := &cobra.Command{
		Use:   "outdated",
		Short: "List the plugins that have newer releases",
		Long: `Wanted is what update would take, and latest is what update --latest would take. Both
are verified, and nothing is changed. It exits 0 unless a plugin could not be checked.`,
		Example: "  plugship outdated\n  plugship outdated --global --json",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, _ []string) error {
			outdated, failed := client.Outdated(ctx, opts)
			if failed != nil && len(outdated) == 0 {
				return failed
			}
			printErr := result(a, outdated, func() { a.showOutdated(outdated) })
			for _, o := range outdated {
				a.showNotes(o.Notes)
			}
			return errors.Join(failed, printErr)
		}),
	}
	cmd.Flags().BoolVar(&opts.Global, "global", false, "use the user's own list, in place of the project's")
	a.fetchFlags(cmd)
	return cmd
}

func (a *app) showOutdated(outdated []plugship.Outdated) {
	if len(outdated) == 0 {
		a.notef("every plugin is up to date")
	}
	var rows [][]string
	for _, o := range outdated {
		locked := outdatedCell(o, o.Locked, o.LockedDigest)
		if o.Locked == "" {
			locked = "none"
		}
		wanted := outdatedCell(o, o.Wanted, o.WantedDigest)
		latest := outdatedCell(o, o.Latest, o.LatestDigest)
		rows = append(rows, []string{o.Name, locked, wanted, latest})
	}
	a.table("NAME LOCKED WANTED LATEST", rows)
}

// outdatedCell gives the start of the digest where the version does not tell a release from the locked one.
func outdatedCell(o plugship.Outdated, version string, d digest.Digest) string {
	switch {
	case version == "":
		return "unknown"
	case version == d.String():
		return fmt.Sprintf("%.19s", d)
	case version == o.Locked && d != o.LockedDigest:
		return fmt.Sprintf("%s (%.19s)", version, d)
	}
	return version
}
