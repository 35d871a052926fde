package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/fault"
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
	cmd.AddCommand(
		a.trustAddCommand(),
		a.trustListCommand(),
		a.trustRemoveCommand(),
		a.trustDenyCommand(),
		a.trustRootCommand(),
	)
	return cmd
}

// scopeFlags gives the level that a command changes.
func scopeFlags(cmd *cobra.Command) func() verify.Scope {
	system := cmd.Flags().Bool("system", false, "change the system's policy, in place of the user's")
	project := cmd.Flags().Bool("project", false, "change the project's policy, in place of the user's")
	cmd.MarkFlagsMutuallyExclusive("system", "project")
	return func() verify.Scope {
		switch {
		case *system:
			return verify.System
		case *project:
			return verify.Project
		}
		return verify.User
	}
}

// ruleScopeFlags is [scopeFlags] for a rule, which may also be stated in plugship.toml.
func ruleScopeFlags(cmd *cobra.Command) func() verify.Scope {
	scope := scopeFlags(cmd)
	entries := cmd.Flags().Bool("entries", false,
		"change the project's plugship.toml, whose rules stand in for the signers of its entries")
	cmd.MarkFlagsMutuallyExclusive("system", "project", "entries")
	return func() verify.Scope {
		if *entries {
			return verify.Entries
		}
		return scope()
	}
}

// showEdited reports a change to one policy file. The result is the file's new content.
func (a *app) showEdited(level verify.Level) error {
	a.noteUnapproved(level)
	return result(a, level, func() {})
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
		Long: "A prefix matches whole path elements, and '*' matches everything. " +
			"To rotate a key, add the new one beside the old.",
		Example: `  plugship trust add ghcr.io/acme --key cosign.pub
  plugship trust add ghcr.io/acme --github acme/tools
  plugship trust add ghcr.io/acme --key new.pub --name acme-2027 --entries
  plugship trust add '*' --reject`,
		Args: cobra.ExactArgs(1),
	}
	trusted.add(cmd)
	cmd.Flags().BoolVar(&rule.AllowUnsigned, "allow-unsigned", false, "accept anything there")
	cmd.Flags().BoolVar(&rule.Reject, "reject", false, "accept nothing there")
	cmd.MarkFlagsOneRequired("key", "identity", "identity-pattern", "github", "allow-unsigned", "reject")
	name := cmd.Flags().String("name", "", "the `name` to show beside the signer, and to remove it by")
	scope := ruleScopeFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		signers, err := trusted.signers(ctx)
		if err != nil {
			return err
		}
		if err := nameSigner(signers, *name); err != nil {
			return err
		}
		rule.Prefix = args[0]
		rule.Signers = signers
		change, err := client.AddRule(ctx, scope(), rule)
		if err != nil {
			return err
		}
		if change.Replaced != nil {
			a.warnf("this replaces the rule that was there: %s", change.Replaced)
		}
		a.notef("%s: %s, in %s", change.Rule.Prefix, change.Rule, change.Level.Source)
		return a.showEdited(change.Level)
	})
	return cmd
}

func (a *app) trustRemoveCommand() *cobra.Command {
	var trusted signerFlags
	cmd := &cobra.Command{
		Use:   "remove PREFIX",
		Short: "Remove a prefix's rule, or one of its signers",
		Long:  "A rule that loses its last signer rejects, so that it never gives way to a looser one unnoticed.",
		Example: `  plugship trust remove ghcr.io/acme
  plugship trust remove ghcr.io/acme --key old.pub
  plugship trust remove ghcr.io/acme --name acme-2026 --entries`,
		Args: cobra.ExactArgs(1),
	}
	trusted.add(cmd)
	name := cmd.Flags().String("name", "", "remove the signer of this `name`")
	scope := ruleScopeFlags(cmd)
	cmd.RunE = a.withClient(func(ctx context.Context, client *plugship.Client, args []string) error {
		signers, err := trusted.signers(ctx)
		if err != nil {
			return err
		}
		// An empty name, as from a variable that is not set, must not remove the whole rule.
		if cmd.Flags().Changed("name") {
			signers = append(signers, verify.Signer{Name: *name})
		}
		level, err := client.RemoveRule(ctx, scope(), verify.Rule{Prefix: args[0], Signers: signers})
		if err != nil {
			return err
		}
		a.notef("removed from %s, in %s", args[0], level.Source)
		return a.showEdited(level)
	})
	return cmd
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
			entries, err := client.EntryRules()
			if err != nil {
				a.warnf("the rules of plugship.toml are left out: %s", fault.OneLine(err))
			}
			if len(entries.Rules) > 0 {
				policy = append(policy, entries)
			}
			return result(a, policy, func() {
				for _, level := range policy {
					a.showLevel(level)
				}
				if len(policy) == 0 {
					a.notef("there are no rules, so each pull has to name its signer")
				}
			})
		}),
	}
}

func (a *app) showLevel(level verify.Level) {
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

func denialRow(denial verify.Denial) []string {
	if denial.IsMistaken() {
		return []string{"  deny", denial.String() + " (blocks nothing: it is no identity)"}
	}
	return []string{"  deny", denial.String()}
}
