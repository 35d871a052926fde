package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plugin"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Resolve or start a plugin's MCP servers", Example: "  plugship mcp run reviewer search"}
	cmd.AddCommand(
		a.launchCommand(&cobra.Command{
			Use:     "resolve PLUGIN SERVER",
			Short:   "Print the command, arguments, environment and folder of a stdio server",
			Long:    "Resolve starts nothing and creates nothing. The base environment is empty.",
			Example: "  plugship mcp resolve reviewer search --json",
		}, nil, a.showLaunch),
		a.launchCommand(&cobra.Command{
			Use:   "run PLUGIN SERVER",
			Short: "Start a stdio server, with a data folder that lasts",
			Long: `Run passes on stdio, signals and the exit status. The server gets your
environment, less the passwords and tokens that plugship itself reads.`,
			Example: "  plugship mcp run reviewer search",
		}, serverEnvironment, runServer))
	return cmd
}

// launchCommand completes a command that acts on a resolved server.
func (a *app) launchCommand(cmd *cobra.Command, environment func() []string, act func(launch plugin.Launch, dataDir string) error) *cobra.Command {
	var load plugin.LoadOptions
	var opts plugin.LaunchOptions
	trustedFlag(cmd, &load)
	cmd.Flags().StringVar(&opts.DataDir, "data-dir", "", "the plugin's data `folder` (default one of its own in the user's data)")
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(2), a.completePlugins
	cmd.RunE = a.withClient(func(_ context.Context, client *plugship.Client, args []string) error {
		found, err := client.Open(args[0], load)
		if err != nil {
			return err
		}
		a.noteAbout(found)
		config, err := found.Plugin.MCP()
		if err == nil && opts.DataDir == "" {
			opts.DataDir, err = client.DataDir(found)
		}
		if err != nil {
			return err
		} else if environment != nil {
			opts.BaseEnv = environment()
		}
		launch, err := config.Resolve(args[1], opts)
		if err != nil {
			return err
		}
		return act(launch, launch.Env["PLUGIN_DATA"])
	})
	return cmd
}

func (a *app) showLaunch(launch plugin.Launch, _ string) error {
	return result(a, launch, func() {
		rows := [][]string{{"command:", launch.Command}}
		for _, arg := range launch.Args {
			rows = append(rows, []string{"arg:", arg})
		}
		for _, pair := range launch.Environ() {
			rows = append(rows, []string{"env:", pair})
		}
		a.table("", append(rows, []string{"cwd:", launch.Cwd}))
	})
}

func serverEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"COSIGN_PASSWORD", "PLUGSHIP_PASSWORD", "SIGSTORE_ID_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"}, name)
	})
}

func runServer(launch plugin.Launch, dataDir string) error {
	err := os.MkdirAll(dataDir, 0o700)
	if err == nil && portable.Inside(dataDir, launch.Cwd) {
		err = os.MkdirAll(launch.Cwd, 0o700)
	}
	if err := cmp.Or(err, os.Chdir(launch.Cwd)); err != nil {
		return err
	}
	program, err := exec.LookPath(launch.Command)
	if err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	return become(program, append([]string{launch.Command}, launch.Args...), launch.Environ())
}
