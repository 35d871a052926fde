package main

import (
	"context"
	"fmt"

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

// A trustEdit changes the policy file of one scope. It gives the file's new content, and lines that say what was done.
type trustEdit func(ctx context.Context, client *plugship.Client, scope verify.Scope, argument string) (verify.Level, []string, error)

// editTrust completes a command that changes one policy file. Its result is that file's content.
func (a *app) editTrust(cmd *cobra.Command, edit trustEdit) *cobra.Command {
	scope := scopeFlags(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		level, done, err := edit(ctx, client, scope(), args[0])
		if err != nil {
			return err
		}
		for _, line := range done {
			a.notef("%s", line)
		}
		a.noteUnapproved(level)
		return result(a, level, func() {})
	})
	return cmd
}

func (a *app) noteUnapproved(level verify.Level) {
	if level.OnlyTightens && len(level.Rules) > 0 {
		a.notef("note: the rules in %s only tighten, until you run plugship sync there", level.Source)
	}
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
	return a.editTrust(cmd, func(ctx context.Context, client *plugship.Client, scope verify.Scope, prefix string) (_ verify.Level, _ []string, err error) {
		if rule.Signers, err = trusted.signers(ctx); err != nil {
			return verify.Level{}, nil, err
		}
		rule.Prefix = prefix
		change, err := client.AddRule(ctx, scope, rule)
		if err != nil {
			return verify.Level{}, nil, err
		}
		if change.Replaced != nil {
			a.warnf("this replaces the rule that was there: %s", change.Replaced)
		}
		return change.Level, []string{fmt.Sprintf("%s: %s, in %s", change.Rule.Prefix, change.Rule, change.Level.Source)}, nil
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
	return a.editTrust(cmd, func(ctx context.Context, client *plugship.Client, scope verify.Scope, prefix string) (verify.Level, []string, error) {
		signers, err := trusted.signers(ctx)
		if err != nil {
			return verify.Level{}, nil, err
		}
		level, err := client.RemoveRule(ctx, scope, verify.Rule{Prefix: prefix, Signers: signers})
		return level, []string{fmt.Sprintf("removed from %s, in %s", prefix, level.Source)}, err
	})
}

func (a *app) trustDenyCommand() *cobra.Command {
	var issuer string
	var undo bool
	cmd := &cobra.Command{
		Use:   "deny PLUGIN|SIGNER",
		Short: "Block releases or a signer, even in what is already cached",
		Long: `A plugin is a name, NAME@VERSION, a reference or a digest. The digest of each release
that it covers today is denied; to keep out later ones too, add a rule that rejects.
A signer is a public key's file, KMS reference or fingerprint, or an identity.

Run sync afterwards to take a plugin out of clients.`,
		Example: `  plugship trust deny reviewer@1.2.0
  plugship trust deny 'ghcr.io/acme/reviewer@<1.3'
  plugship trust deny leaked.pub
  plugship trust deny release@example.com --issuer https://accounts.google.com`,
		ValidArgsFunction: a.completePlugins,
	}
	cmd.Flags().StringVar(&issuer, "issuer", "", "deny the identity only from this `URL`")
	cmd.Flags().BoolVar(&undo, "remove", false, "take the denial back")
	return a.editTrust(cmd, func(ctx context.Context, client *plugship.Client, scope verify.Scope, what string) (verify.Level, []string, error) {
		if !undo {
			level, denied, err := client.Deny(ctx, scope, what, issuer)
			return level, describeDenied(denied, level.Source), err
		}
		level, removed, err := client.Undeny(ctx, scope, what, issuer)
		var done []string
		for _, denial := range removed {
			done = append(done, fmt.Sprintf("no longer denied: %s, in %s", denial, level.Source))
		}
		return level, done, err
	})
}

// describeDenied says what each denial matched, so that one which matched nothing is seen at once.
func describeDenied(all []plugship.Denied, file string) []string {
	const mostShown = 10
	var lines []string
	for _, denied := range all {
		lines = append(lines, fmt.Sprintf("denied: %s, in %s", denied.Denial, file))
		for _, covered := range denied.Covers[:min(len(denied.Covers), mostShown)] {
			lines = append(lines, "  matches "+covered)
		}
		switch more := len(denied.Covers) - mostShown; {
		case more > 0:
			lines = append(lines, fmt.Sprintf("  and %d more", more))
		case len(denied.Covers) == 0:
			lines = append(lines, "  matches nothing in the cache")
		}
	}
	return lines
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
						rows = append(rows, denialRow(denial))
					}
					a.printf("%s (%s)", level.Scope, level.Source)
					a.table("", rows)
					a.noteUnapproved(level)
				}
				if len(policy) == 0 {
					a.notef("there are no rules, so each pull has to name its signer")
				}
			})
		}),
	}
}

func denialRow(denial verify.Denial) []string {
	if denial.IsMistaken() {
		return []string{"  deny", denial.String() + " (blocks nothing: it is no identity)"}
	}
	return []string{"  deny", denial.String()}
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
