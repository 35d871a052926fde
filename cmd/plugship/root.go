package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/fault"
)

// version is set by release builds.
var version string

// app holds what every command shares: the streams, and the flags that set up the client.
type app struct {
	stdin       *os.File
	stdout      *checkedWriter
	stderr      io.Writer
	json, debug bool
	options     plugship.Options
	progress    progress
	notified    sync.Map // of the notices that were shown
}

func newApp() *app {
	return &app{stdin: os.Stdin, stdout: &checkedWriter{Writer: os.Stdout}, stderr: safeLog(os.Stderr)}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "plugship",
		Short: "Ship agent plugins through any OCI registry",
		Long: `Plugship packs a plugin folder, signs it, pushes it to an OCI registry, and pulls
it back verified.

Exit codes: 0 done, 1 failed, 2 usage, 3 refused by trust or integrity, 4 not found.`,
		Example: `  plugship keygen
  plugship push ./reviewer localhost:5000/acme/reviewer --key cosign.key
  plugship pull localhost:5000/acme/reviewer --key cosign.pub
  plugship locate reviewer`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.globalFlags(root.PersistentFlags())
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	group("Author",
		a.initCommand(), a.planCommand(), a.validateCommand(), a.hashCommand(), a.packCommand(), a.linkCommand())
	group("Publish",
		a.pushCommand(), a.importCommand(), a.copyCommand(), a.attachCommand(), a.signCommand(),
		a.keygenCommand(), a.loginCommand(), a.logoutCommand())
	group("Use",
		a.pullCommand(), a.locateCommand(), a.listCommand(), a.inspectCommand(), a.diffCommand(),
		a.versionsCommand(), a.mcpCommand())
	group("Trust", a.verifyCommand(), a.trustCommand())
	group("Project",
		a.addCommand(), a.removeCommand(), a.syncCommand(), a.statusCommand(), a.updateCommand(), a.outdatedCommand())
	group("Operate", a.mirrorCommand(), a.exportCommand(), a.serveCommand(), a.cacheCommand())
	return root
}

// A clientFunc is the body of a command that needs the client.
type clientFunc func(ctx context.Context, client *plugship.Client, args []string) error

// withClient makes a command's RunE from a function of the client.
func (a *app) withClient(run clientFunc) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.completeOptions(); err != nil {
			return err
		}
		client, err := plugship.New(a.options)
		if err != nil {
			return err
		}
		return run(cmd.Context(), client, args)
	}
}

// run executes one command line and returns its exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	// Completion prints the names of plugins.
	root.SetOut(filteredWriter{a.stdout, escape.Log})
	root.SetErr(a.stderr)
	started := false
	watchStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	commandFailed := started && err != nil
	switch {
	case commandFailed && ctx.Err() != nil:
		err = errors.New("interrupted")
	case commandFailed:
		// The command's own error says more than a failure to print its result.
	case a.stdout.err != nil:
		err = a.stdout.err
	case err != nil:
		problem := fault.New(fault.Usage, "%w", err)
		err = fault.Advise(problem, "usage: %s\n  more:  %s --help", cmd.UseLine(), cmd.CommandPath())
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
	run := cmd.RunE
	switch {
	case run != nil:
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	case cmd.HasParent():
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}
