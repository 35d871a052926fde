package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship/internal/fault"
)

// version is set by release builds.
var version string

// app holds what every command shares: the output streams and the global flags.
type app struct {
	stdout, stderr io.Writer
	json           bool
	cacheDir       string
}

func newApp() *app { return &app{stdout: os.Stdout, stderr: os.Stderr} }

type registration struct {
	group string
	build func(*app) *cobra.Command
}

var registered []registration

func register(group string, build func(*app) *cobra.Command) {
	registered = append(registered, registration{group, build})
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "plugship",
		Short:         "Ship agent plugins through any OCI registry",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON document")
	root.PersistentFlags().StringVar(&a.cacheDir, "cache", "", "cache `folder` (default $PLUGSHIP_CACHE, else the user's cache folder)")
	for _, group := range []string{"Author", "Publish", "Use", "Trust", "Project", "Operate"} {
		root.AddGroup(&cobra.Group{ID: group, Title: group + ":"})
	}
	for _, r := range registered {
		cmd := r.build(a)
		cmd.GroupID = r.group
		root.AddCommand(cmd)
	}
	return root
}

// run executes one command line and returns its exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	started := false
	watchStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
	case !started:
		err = fault.New(fault.Usage, "%w\n  usage: %s\n  more:  %s --help", err, cmd.UseLine(), cmd.CommandPath())
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	a.report(err)
	return exitCode(err)
}

// watchStart notes when a command's own code begins: any error before that is
// one of usage. It also makes a group such as "cache" refuse an unknown subcommand.
func watchStart(cmd *cobra.Command, started *bool) {
	for _, sub := range cmd.Commands() {
		watchStart(sub, started)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if cmd.HasParent() {
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
