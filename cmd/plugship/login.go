package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

func (a *app) loginCommand() *cobra.Command {
	var login plugship.Login
	var fromStdin bool
	cmd := &cobra.Command{
		Use:   "login HOST",
		Short: "Store a registry's credentials, as Docker does",
		Long: `Login checks the credentials, then gives them to Docker's credential helper, or
without one writes them to Docker's config.json.

CI needs no login: set PLUGSHIP_REGISTRY, PLUGSHIP_USERNAME and PLUGSHIP_PASSWORD.`,
		Example: `  echo "$TOKEN" | plugship login ghcr.io --username ci --password-stdin`,
		Args:    cobra.ExactArgs(1),
		RunE: a.withClient(func(ctx context.Context, client *plugship.Client, args []string) (err error) {
			login.Password, err = a.registryPassword(ctx, fromStdin)
			if err != nil {
				return err
			}
			config, err := client.Login(ctx, args[0], login)
			if err != nil {
				return err
			}
			report := loginReport{Config: config, Registry: args[0]}
			return result(a, report, func() { a.notef("logged in to %s, through %s", args[0], config) })
		}),
	}
	cmd.Flags().StringVarP(&login.Username, "username", "u", "", "the user's `name`")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password or token from stdin")
	_ = cmd.MarkFlagRequired("username")
	return cmd
}

type loginReport struct {
	Config   string `json:"config"`
	Registry string `json:"registry"`
}

// registryPassword reads the password from stdin, or else asks for it at the terminal.
func (a *app) registryPassword(ctx context.Context, fromStdin bool) (string, error) {
	var line []byte
	var err error
	if fromStdin {
		line, err = text.Read(a.stdin, "the password")
	} else {
		line, err = a.askSecret(ctx, "Password: ")
	}
	if errors.Is(err, errNoTerminal) {
		return "", fault.New(fault.Usage, "%w; give the password with --password-stdin", err)
	}
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(string(line), "\r\n")
	if password == "" {
		return "", errors.New("the password is empty")
	}
	return password, nil
}

type logoutReport struct {
	Registry string `json:"registry"`
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "logout HOST",
		Short:   "Remove a registry's stored credentials",
		Example: "  plugship logout ghcr.io",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := plugship.Logout(cmd.Context(), args[0]); err != nil {
				return err
			}
			return result(a, logoutReport{Registry: args[0]}, func() { a.notef("logged out of %s", args[0]) })
		},
	}
}
