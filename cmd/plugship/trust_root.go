package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func (a *app) trustRootCommand() *cobra.Command {
	var install string
	cmd := &cobra.Command{
		Use:   "root",
		Short: "Print the Sigstore trust root, or install one",
		Long: `Keyless signatures are checked against a trust root. By default it is the public
Sigstore's, fetched through TUF. With one installed, verifying contacts no Sigstore service.`,
		Example: "  plugship trust root > trusted_root.json\n  plugship trust root --install trusted_root.json",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&install, "install", "", "install this trusted_root.json `file`")
	scope := scopeFlags(cmd)
	_ = cmd.Flags().MarkHidden("project")
	cmd.RunE = a.withClient(func(_ context.Context, client *plugship.Client, _ []string) error {
		if install != "" {
			path, err := client.InstallRoot(scope(), install)
			if err != nil {
				return err
			}
			return a.printValue("path", path)
		}
		root, err := client.RootOptions()
		if err != nil {
			return err
		}
		data, err := root.JSON()
		if err != nil {
			return err
		}
		a.printText(string(data))
		return nil
	})
	return cmd
}
