package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/verify"
)

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Say who must have signed what",
		Long: `Rules are set by the system, the user and the project. In each the most specific
rule applies, and any one of its signers suffices. Every level with a rule must be
satisfied, so a project or a flag never loosens what you or an administrator demand.`,
		Example: "  plugship trust add ghcr.io/acme --key cosign.pub",
	}
	cmd.AddCommand(a.trustAddCommand(), a.trustListCommand(), a.trustRemoveCommand(), a.trustDenyCommand(), a.trustRootCommand())
	return cmd
}

// scopeFlags gives the level that a command changes.
func scopeFlags(cmd *cobra.Command) func() verify.Scope {
	system := cmd.Flags().Bool("system", false, "change the system's policy, in place of the user's")
	project := cmd.Flags().Bool("project", false, "change the project's policy, in place of the user's")
	cmd.MarkFlagsMutuallyExclusive("system", "project")
	return func() verify.Scope {
		if *system {
			return verify.System
		} else if *project {
			return verify.Project
		}
		return verify.User
	}
}

// editTrust completes a command that changes one policy file. Its result is that file's content.
func (a *app) editTrust(cmd *cobra.Command, edit func(ctx context.Context, file verify.File, argument string) (done string, err error)) *cobra.Command {
	scope := scopeFlags(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		file, err := client.TrustFile(scope())
		if err != nil {
			return err
		}
		done, err := edit(ctx, file, args[0])
		if err != nil {
			return err
		}
		level, err := file.Load()
		return cmp.Or(err, result(a, level, func() { a.notef("%s, in %s", done, file.Path) }))
	})
	return cmd
}

func (a *app) trustAddCommand() *cobra.Command {
	var rule verify.Rule
	var trusted signerFlags
	cmd := &cobra.Command{
		Use:   "add PREFIX",
		Short: "Add a rule for a prefix, or a signer to its rule",
		Long:  "A prefix matches whole path elements, and '*' matches everything. To rotate a key, add the new one beside the old.",
		Example: `  plugship trust add ghcr.io/acme --key cosign.pub
  plugship trust add ghcr.io/acme --github acme/tools
  plugship trust add '*' --reject`,
	}
	trusted.add(cmd)
	cmd.Flags().BoolVar(&rule.AllowUnsigned, "allow-unsigned", false, "accept anything there")
	cmd.Flags().BoolVar(&rule.Reject, "reject", false, "accept nothing there")
	cmd.MarkFlagsOneRequired("key", "identity", "identity-pattern", "github", "allow-unsigned", "reject")
	return a.editTrust(cmd, func(ctx context.Context, file verify.File, prefix string) (_ string, err error) {
		if rule.Signers, err = trusted.signers(ctx); err != nil {
			return "", err
		}
		rule.Prefix = prefix
		before, _ := file.Load()
		rule, err = file.Add(rule)
		for _, old := range before.Rules {
			if err == nil && old.Prefix == rule.Prefix && (len(old.Signers) == 0 || len(rule.Signers) == 0) && old.String() != rule.String() {
				a.warnf("this replaces the rule that was there: %s", old)
			}
		}
		return rule.Prefix + ": " + rule.String(), err
	})
}

func (a *app) trustRemoveCommand() *cobra.Command {
	var trusted signerFlags
	cmd := &cobra.Command{
		Use:     "remove PREFIX",
		Short:   "Remove a prefix's rule, or one of its signers",
		Long:    "A rule that loses its last signer rejects, so that it never gives way to a looser one unnoticed.",
		Example: "  plugship trust remove ghcr.io/acme\n  plugship trust remove ghcr.io/acme --key old.pub",
	}
	trusted.add(cmd)
	return a.editTrust(cmd, func(ctx context.Context, file verify.File, prefix string) (string, error) {
		signers, err := trusted.signers(ctx)
		if err != nil {
			return "", err
		}
		return "removed from " + prefix, file.Remove(verify.Rule{Prefix: prefix, Signers: signers})
	})
}

func (a *app) trustDenyCommand() *cobra.Command {
	var issuer string
	var undo bool
	cmd := &cobra.Command{
		Use:   "deny DIGEST|SIGNER",
		Short: "Block a digest or a signer, even in what is already cached",
		Long:  "A signer is a public key's file or fingerprint, or an identity. Run sync afterwards to take a plugin out of clients.",
		Example: `  plugship trust deny sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
  plugship trust deny leaked.pub
  plugship trust deny release@example.com --issuer https://accounts.google.com`,
	}
	cmd.Flags().StringVar(&issuer, "issuer", "", "deny the identity only from this `URL`")
	cmd.Flags().BoolVar(&undo, "remove", false, "take the denial back")
	return a.editTrust(cmd, func(_ context.Context, file verify.File, what string) (string, error) {
		denial, err := verify.ParseDenial(what, issuer)
		if err != nil {
			return "", err
		} else if undo {
			return "no longer denied: " + denial.String(), file.Undeny(denial)
		}
		return "denied: " + denial.String(), file.Deny(denial)
	})
}

func (a *app) trustListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the rules and denials of every level",
		Example: "  plugship trust list",
		Args:    cobra.NoArgs,
		RunE: a.withClient(func(_ context.Context, client *plugship.Client, _ []string) error {
			policy, err := client.Policy()
			if err != nil {
				return err
			}
			return result(a, policy, func() {
				for _, level := range policy {
					var rows [][]string
					for _, rule := range level.Rules {
						rows = append(rows, []string{"  " + rule.Prefix, rule.String()})
					}
					for _, denial := range level.Denials {
						rows = append(rows, []string{"  deny", denial.String()})
					}
					a.printf("%s (%s)", level.Scope, level.Source)
					a.table("", rows)
				}
				if len(policy) == 0 {
					a.notef("there are no rules, so each pull has to name its signer")
				}
			})
		}),
	}
}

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
		if err == nil {
			a.printText(string(data))
		}
		return err
	})
	return cmd
}
