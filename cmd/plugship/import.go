package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) importCommand() *cobra.Command {
	var opts plugship.ImportOptions
	cmd := &cobra.Command{
		Use:   "import SOURCE PREFIX",
		Short: "Publish the plugins of a git repository or a marketplace",
		Long: `SOURCE is a git URL, OWNER/REPO on GitHub, or a local repository. Each plugin that its
marketplace lists, or else that it holds, goes to PREFIX/NAME with the files of its commit.
Run it again to follow upstream: files that have changed under the same version become
a revision, such as 1.2.0+2.

If a plugin adds or changes what runs, import shows that and asks first. With no
terminal it then exits 3, unless --yes is given.`,
		Example: `  plugship import obra/superpowers ghcr.io/acme/vendor --dry-run
  plugship import obra/superpowers ghcr.io/acme/vendor --key cosign.key
  plugship import https://git.example.com/tools.git oci:vendor --plugin notes`,
		Args: cobra.ExactArgs(2),
	}
	signer := a.signingFlags(cmd)
	a.limitFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.Ref, "ref", "", "take this `branch`, tag or commit of SOURCE (default its default branch)")
	flags.StringArrayVar(&opts.Plugins, "plugin", nil, "take only the plugin of this `name`")
	flags.StringArrayVar(&opts.Plan.Ignore, "ignore", nil, "leave out what this `glob` matches, from a plugin's root")
	flags.StringArrayVar(&opts.Plan.AllowSecrets, "allow-secret", nil,
		"ship this `file` of a plugin although it looks like a secret")
	flags.BoolVar(&opts.PlainImage, "plain-image", false, "leave out the artifact type, for registries that refuse it")
	flags.BoolVar(&opts.DryRun, "dry-run", false, "only say what is new, what has changed and what runs")
	flags.BoolVarP(&opts.RunUnconfirmed, "yes", "y", false, "accept changes to what runs without asking")
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
		var isUnsigned bool
		if opts.Signer, isUnsigned, err = signerUnlessDryKeyless(ctx, client, cmd, signer, opts.DryRun); err != nil {
			return err
		}
		if isTerminal(a.stdin) {
			opts.Confirm = a.confirmImport
		}
		all, failed := client.Import(ctx, args[0], args[1], opts)
		if all == nil {
			return failed
		}
		for _, imported := range all {
			a.showNotes(imported.Notes)
		}
		printErr := result(a, all, func() { a.showImported(all, opts.DryRun) })
		if isUnsigned && countWith(all, plugship.Published) > 0 && !opts.DryRun {
			a.warnf("this import is unsigned, so pull and add need --allow-unsigned; sign with --key or --keyless")
		}
		return errors.Join(failed, printErr)
	})
	return cmd
}

func (a *app) confirmImport(ctx context.Context, plugins []*plugship.Imported) (bool, error) {
	a.notef("This import adds or changes what runs:")
	for _, p := range plugins {
		a.notef("%s, from %s at %.12s", describeImported(p), p.Source, p.Revision)
		for _, activity := range p.Activities {
			a.notef("  %s", activity)
		}
	}
	return a.askYes(ctx, "Go ahead?")
}

func describeImported(p *plugship.Imported) string {
	if p.Previous != "" && p.Previous != p.Version {
		return release(p.Name, p.Previous+" -> "+p.Version)
	}
	return release(p.Name, p.Version)
}

// showImported leaves out what is unchanged, so that a weekly run shows only what has moved. Errors follow on stderr.
func (a *app) showImported(all []*plugship.Imported, dryRun bool) {
	for _, p := range all {
		switch p.Status {
		case plugship.Skipped:
			a.printf("%s: skipped: %s", p.Name, p.Reason)
		case plugship.Published, plugship.Signed:
			a.printf("%s%s: %s, from %s at %.12s", would(dryRun), describeImported(p), status(p.Status, dryRun),
				p.Source, p.Revision)
		}
		for _, activity := range p.Activities {
			a.printf("  %s", activity)
		}
		for _, component := range p.Components {
			a.printf("  %s", component)
		}
	}
	var counts []string
	for _, s := range []plugship.Status{
		plugship.Published, plugship.Signed, plugship.Unchanged, plugship.Skipped, plugship.Conflicted, plugship.Failed,
	} {
		if count := countWith(all, s); count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", status(s, dryRun)))
		}
	}
	a.printf("%s%s: %s", would(dryRun), text.Count(len(all), "plugin"), strings.Join(counts, ", "))
}

func countWith(all []*plugship.Imported, status plugship.Status) (count int) {
	for _, p := range all {
		if p.Status == status {
			count++
		}
	}
	return count
}
