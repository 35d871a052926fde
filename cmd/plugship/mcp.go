package main

import (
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
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Resolve or start a plugin's MCP servers",
		Example: "  plugship mcp run reviewer search",
	}
	cmd.AddCommand(a.mcpResolveCommand(), a.mcpRunCommand())
	return cmd
}

func (a *app) mcpResolveCommand() *cobra.Command {
	var load plugin.LoadOptions
	var opts plugin.LaunchOptions
	cmd := &cobra.Command{
		Use:               "resolve PLUGIN SERVER",
		Short:             "Print the command, arguments, environment and folder of a stdio server",
		Long:              "Resolve starts nothing and creates nothing. The base environment is empty.",
		Example:           "  plugship mcp resolve reviewer search --json",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completePlugins,
	}
	launchFlags(cmd, &load, &opts)
	cmd.RunE = a.withClient(func(_ context.Context, client *plugship.Client, args []string) error {
		found, err := client.Open(args[0], load)
		if err != nil {
			return err
		}
		launch, err := a.resolveServer(client, found, args[1], opts)
		if err != nil {
			return err
		}
		return a.showLaunch(launch)
	})
	return cmd
}

func (a *app) mcpRunCommand() *cobra.Command {
	var load plugin.LoadOptions
	var opts plugin.LaunchOptions
	cmd := &cobra.Command{
		Use:   "run PLUGIN SERVER",
		Short: "Start a stdio server, with a data folder that lasts",
		Long: `Run passes on stdio, signals and the exit status. The server gets your
environment, less the passwords and tokens that plugship itself reads. Files that
an earlier run added to the plugin's folder are set aside, apart from logs and
databases. While that run lasts, the server starts from a clean copy instead.`,
		Example:           "  plugship mcp run reviewer search",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completePlugins,
	}
	launchFlags(cmd, &load, &opts)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		found, done, err := client.Use(ctx, args[0], load)
		if err != nil {
			return err
		}
		defer done()
		opts.BaseEnv = serverEnvironment()
		launch, err := a.resolveServer(client, found, args[1], opts)
		if err != nil {
			return err
		}
		return runServer(launch)
	})
	return cmd
}

// launchFlags are for the commands that resolve a server.
func launchFlags(cmd *cobra.Command, load *plugin.LoadOptions, opts *plugin.LaunchOptions) {
	trustedFlag(cmd, load)
	cmd.Flags().StringVar(&opts.DataDir, "data-dir", "",
		"the plugin's data `folder` (default one of its own in the user's data)")
}

func (a *app) resolveServer(
	client *plugship.Client, found *plugship.Located, name string, opts plugin.LaunchOptions,
) (plugin.Launch, error) {
	a.noteAbout(found)
	config, err := found.Plugin.MCP()
	if err != nil {
		return plugin.Launch{}, err
	}
	if opts.DataDir == "" {
		opts.DataDir, err = client.DataDir(found)
		if err != nil {
			return plugin.Launch{}, err
		}
	}
	return config.Resolve(name, opts)
}

func (a *app) showLaunch(launch plugin.Launch) error {
	return exactResult(a, launch, func() {
		rows := [][]string{{"command:", launch.Command}}
		for _, arg := range launch.Args {
			rows = append(rows, []string{"arg:", arg})
		}
		for _, pair := range launch.Environ() {
			rows = append(rows, []string{"env:", pair})
		}
		a.exactTable("", append(rows, []string{"cwd:", launch.Cwd}))
	})
}

// serverEnvironment is this process's environment without the secrets that are meant for plugship.
func serverEnvironment() []string {
	secrets := []string{"COSIGN_PASSWORD", "PLUGSHIP_PASSWORD", "SIGSTORE_ID_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(secrets, name)
	})
}

func runServer(launch plugin.Launch) error {
	dataDir := launch.Env["PLUGIN_DATA"]
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return err
	}
	if portable.Inside(dataDir, launch.Cwd) {
		if err := os.MkdirAll(launch.Cwd, 0o700); err != nil {
			return err
		}
	}
	if err := os.Chdir(launch.Cwd); err != nil {
		return err
	}
	program, err := exec.LookPath(launch.Command)
	if err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	return become(program, append([]string{launch.Command}, launch.Args...), launch.Environ())
}
