package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) linkCommand() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "link [DIR]",
		Short: "Use a folder that you are working on, in place of a release",
		Long: `Link makes locate give the folder. Inside a project, the folder also reaches the
clients in place of the locked release, and no committed file changes. The clients
get a copy, so run sync after an edit.`,
		Example: "  plugship link ./reviewer\n  plugship link --remove reviewer",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
			opts := plugship.ProjectOptions{Launcher: launcher()}
			if remove {
				return a.unlink(ctx, client, folder(args), opts)
			}
			return a.link(ctx, client, folder(args), opts)
		}),
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "remove the link to that folder, or of that name")
	return cmd
}

func (a *app) link(ctx context.Context, client *plugship.Client, dir string, opts plugship.ProjectOptions) error {
	linked, err := client.Link(dir)
	if err != nil {
		return err
	}
	a.notef("linked %s, until: plugship link --remove %s", linked.Name, text.Word(linked.Name))
	relinked, err := client.LinkInProject(ctx, linked, opts)
	a.noteRelinked(relinked)
	if len(relinked.Changes) > 0 {
		a.notef("note: the clients have a copy; after an edit, run plugship sync")
	}
	return errors.Join(err, exactResult(a, linked, func() { a.printExact(linked.Root) }))
}

func (a *app) unlink(ctx context.Context, client *plugship.Client, what string, opts plugship.ProjectOptions) error {
	relinked, projectErr := client.UnlinkInProject(ctx, what, opts)
	a.noteRelinked(relinked)
	names, err := client.Unlink(what)
	if errors.Is(err, plugship.ErrNotFound) && len(relinked.Names) > 0 {
		names, err = relinked.Names, nil
	}
	if err != nil {
		return errors.Join(projectErr, err)
	}
	return errors.Join(projectErr, result(a, names, func() { a.notef("unlinked %s", strings.Join(names, ", ")) }))
}

// noteRelinked writes to stderr, since the result of link is the folder alone.
func (a *app) noteRelinked(relinked plugship.Relinked) {
	for _, change := range relinked.Changes {
		a.notef("%s", change)
	}
	a.showNotes(relinked.Notes)
}
