package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plugin"
)

func (a *app) listCommand() *cobra.Command {
	var python string
	var manager plugin.Manager
	cmd := &cobra.Command{
		Use:   "list [DIR...]",
		Short: "List what is cached and linked, or load the plugins in folders",
		Long: `With folders, list loads the plugins in them in order, as an Agentix host does,
and says what loaded, what failed and what overrode what.`,
		Example: `  plugship list
  plugship list ~/.agentix/plugins ./plugins
  plugship list --python .venv/bin/python`,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
			var all []*plugship.Located
			switch {
			case len(args) > 0 && python != "":
				return fault.New(fault.Usage, "give folders or --python, not both")
			case len(args) > 0:
				return a.listFolders(&manager, args)
			case python != "":
				all, err = plugship.ListPython(ctx, python)
			default:
				all, err = client.List()
			}
			if err != nil && len(all) == 0 {
				return err
			}
			printErr := result(a, all, func() { a.showLocated(all) })
			return errors.Join(err, printErr)
		}),
	}
	pythonFlag(cmd, &python)
	trustedFlag(cmd, &manager.Options)
	return cmd
}

func (a *app) showLocated(all []*plugship.Located) {
	var rows [][]string
	for _, found := range all {
		rows = append(rows, []string{found.Name, cmp.Or(found.Version, "-"), origin(found), found.Digest.String()})
	}
	a.table("NAME VERSION FROM DIGEST", rows)
}

func origin(found *plugship.Located) string {
	switch {
	case found.Source == plugship.FromLink:
		return "link to " + found.Root
	case found.Repository != "" && len(found.Signers) == 0:
		return found.Repository + " (not verified)"
	}
	return cmp.Or(found.Repository, found.Distribution, "packed here")
}

type folderListing struct {
	plugin.Status
	Skipped []plugin.Skipped `json:"skipped"`
}

func (a *app) listFolders(manager *plugin.Manager, dirs []string) error {
	found, err := plugin.Discover(dirs...)
	if err != nil {
		return err
	}
	manager.Load(found.Roots...)
	listing := folderListing{Status: manager.Status(), Skipped: found.Skipped}
	for _, l := range found.Plugins {
		switch {
		case l.Err != nil:
			listing.Failed = append(listing.Failed, plugin.Failure{Root: l.Dir, Reason: l.Err.Error(), Err: l.Err})
		case l.NamesParts || !slices.Contains(found.Roots, l.Dir):
			const reason = "only its entry in the marketplace defines it, " +
				"which push --all and import turn into a manifest"
			listing.Skipped = append(listing.Skipped, plugin.Skipped{Path: l.Name, Reason: reason})
		}
	}
	err = result(a, listing, func() { a.showFolderListing(listing) })
	for _, failure := range listing.Failed {
		err = errors.Join(err, fmt.Errorf("%s: %w", failure.Root, failure.Err))
	}
	return err
}

func (a *app) showFolderListing(listing folderListing) {
	var rows [][]string
	for _, p := range listing.Loaded {
		rows = append(rows, []string{p.Name, cmp.Or(p.Version, "-"), p.Root})
		a.warnOf(p.Skipped)
	}
	a.table("NAME VERSION FOLDER", rows)
	for _, o := range listing.Overrides {
		a.printf("%s %s of %s overrides that of %s", o.Later.Kind, o.Later.Name, o.Later.Plugin, o.Earlier.Plugin)
	}
	for _, failure := range listing.Failed {
		a.printf("failed to load: %s", failure.Root)
	}
	for _, s := range listing.Skipped {
		a.notef("skipped %s: %s", s.Path, s.Reason)
	}
}
