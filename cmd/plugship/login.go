package main

import (
	"cmp"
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
			var password []byte
			if fromStdin {
				password, err = text.Read(a.stdin, "the password")
			} else if password, err = a.askSecret(ctx, "Password: "); errors.Is(err, errNoTerminal) {
				return fault.New(fault.Usage, "%w; give the password with --password-stdin", err)
			}
			if login.Password = strings.TrimRight(string(password), "\r\n"); err != nil || login.Password == "" {
				return cmp.Or(err, errors.New("the password is empty"))
			}
			config, err := client.Login(ctx, args[0], login)
			if err != nil {
				return err
			}
			return result(a, map[string]string{"registry": args[0], "config": config}, func() { a.notef("logged in to %s, through %s", args[0], config) })
		}),
	}
	cmd.Flags().StringVarP(&login.Username, "username", "u", "", "the user's `name`")
	cmd.Flags().BoolVar(&fromStdin, "password-stdin", false, "read the password or token from stdin")
	_ = cmd.MarkFlagRequired("username")
	return cmd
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
			return result(a, map[string]string{"registry": args[0]}, func() { a.notef("logged out of %s", args[0]) })
		},
	}
}
