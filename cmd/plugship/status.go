package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
)

func (a *app) statusCommand() *cobra.Command {
	var opts plugship.StatusOptions
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each plugin as each client has it",
		Long: `Status reads the clients' own files, and opens no connection. It exits 1 if a
client does not have what the lock says, and 3 if something that is deployed is no
longer trusted.`,
		Example: "  plugship status\n  plugship status --all --json",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, _ []string) error {
			all, err := client.Status(ctx, opts)
			if err != nil {
				return err
			}
			if err := result(a, all, func() { a.showStatuses(all) }); err != nil {
				return err
			}
			return statusError(all, opts)
		}),
	}
	cmd.Flags().BoolVar(&opts.Global, "global", false, "use the user's own list, in place of the project's")
	cmd.Flags().BoolVar(&opts.All, "all", false, "show every known checkout, and the user's list")
	cmd.MarkFlagsMutuallyExclusive("all", "global")
	return cmd
}

func statusError(all []*plugship.ProjectStatus, opts plugship.StatusOptions) error {
	command := "plugship sync"
	switch {
	case opts.All:
		command += " --all, or plugship sync in that project"
	case opts.Global:
		command += " --global"
	}
	switch {
	case slices.ContainsFunc(all, func(s *plugship.ProjectStatus) bool { return s.Untrusted }):
		problem := fault.New(fault.Untrusted, "something that is deployed is no longer trusted")
		return fault.Advise(problem, "to take it out: %s", command)
	case slices.ContainsFunc(all, func(s *plugship.ProjectStatus) bool { return s.Drift }):
		return fault.Advise(fault.Errorf("what is deployed is not what is wanted"),
			"mend anything that is blocked, update or remove what is not trusted, and run %s", command)
	}
	return nil
}

func (a *app) showStatuses(all []*plugship.ProjectStatus) {
	for i, status := range all {
		if i > 0 {
			a.printf("")
		}
		a.printf("%s", status.Project)
		var rows [][]string
		for _, p := range status.Plugins {
			rows = append(rows, statusRows(p)...)
		}
		a.table("PLUGIN VERSION CLIENT STATE", rows)
		for _, p := range status.Plugins {
			if p.Distrust != "" {
				a.printf("%s is not trusted: %s", p.Name, p.Distrust)
			}
		}
		for _, note := range status.Notes {
			a.printf("note: %s", note)
		}
	}
	if len(all) == 0 {
		a.notef("no project has been synced on this machine")
	}
}

func statusRows(p *plugship.PluginStatus) (rows [][]string) {
	version := cmp.Or(p.Version, "-")
	if p.Link != "" {
		version = "linked to " + p.Link
	}
	for _, c := range p.Clients {
		state := string(c.State)
		if c.Detail != "" {
			state += ": " + c.Detail
		}
		if len(c.NotLoaded) > 0 {
			state += " (without " + strings.Join(c.NotLoaded, ", ") + ")"
		}
		rows = append(rows, []string{p.Name, version, c.Name, state})
	}
	if rows == nil {
		rows = append(rows, []string{p.Name, version, "-", "no client"})
	}
	return rows
}
