package plugship

import (
	"context"
	"errors"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/local"
	"github.com/plugship/plugship/internal/project"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/verify"
)

// Policy reads the rules of the system, the user and the enclosing project.
func (c *Client) Policy() (verify.Policy, error) {
	s := c.machine.Settings
	trust, err := s.Trust(c.listen(context.Background()), s.Checkout())
	return trust.Policy, err
}

// EntryRules reads the rules that the enclosing project's plugship.toml states for its entries.
func (c *Client) EntryRules() (verify.Level, error) {
	return project.Rules(c.machine.Settings.Checkout())
}

// A PolicyChange has the Level that was edited, the Rule that is now in force, and the one that it Replaced, if any.
type PolicyChange = settings.PolicyChange

// AddRule stores a rule in the policy file of the system, the user or the enclosing project, and keeps
// the file's comments. Its signers join those that the prefix has; anything else replaces them.
// With [verify.Entries] the file is the project's plugship.toml.
func (c *Client) AddRule(ctx context.Context, scope verify.Scope, rule verify.Rule) (*PolicyChange, error) {
	if scope == verify.Entries {
		return project.AddRule(c.listen(ctx), c.machine, rule)
	}
	return c.machine.Settings.AddRule(c.listen(ctx), scope, rule)
}

// RemoveRule takes rule's signers from the rule for its prefix or, if it names none, takes that whole rule out.
// A rule that loses its last signer rejects, so that it never gives way to a looser one unnoticed.
// A signer that has only a Name stands for the stored one of that name.
func (c *Client) RemoveRule(ctx context.Context, scope verify.Scope, rule verify.Rule) (verify.Level, error) {
	if scope == verify.Entries {
		return project.RemoveRule(c.listen(ctx), c.machine, rule)
	}
	return c.machine.Settings.RemoveRule(c.listen(ctx), scope, rule)
}

// Denied is a [verify.Denial], with the releases that it Covers as far as is known.
type Denied = local.Denied

// Deny blocks releases or a signer, even in what is already cached, and gives the policy file's new content.
// It takes them out of the agent clients of every known checkout, and sends a notice for each.
//
// What to deny is a query, which stands for the digests of all the releases that it covers now; a public key's
// file, KMS reference or fingerprint; or an identity, from the issuer unless that is
// empty. Anything else is [ErrUsage].
func (c *Client) Deny(ctx context.Context, scope verify.Scope, what, issuer string) (verify.Level, []Denied, error) {
	denied, denials, err := c.denials(ctx, what, issuer)
	if err != nil {
		return verify.Level{}, nil, err
	}
	level, err := c.machine.Settings.Deny(c.listen(ctx), scope, denials)
	if err != nil {
		return verify.Level{}, nil, err
	}
	return level, denied, project.WithdrawEverywhere(c.listen(ctx), c.machine)
}

// Undeny takes back what [Client.Deny] stores for the same arguments, and gives the denials that were there.
func (c *Client) Undeny(
	ctx context.Context, scope verify.Scope, what, issuer string,
) (verify.Level, []verify.Denial, error) {
	ctx = c.listen(ctx)
	// An entry that was stored by mistake is found only as it was written.
	asWritten := verify.Denial{Identity: strings.TrimSpace(what), Issuer: strings.TrimSpace(issuer)}
	level, removed, err := c.machine.Settings.Undeny(ctx, scope, []verify.Denial{asWritten})
	if err != nil || len(removed) > 0 {
		return level, removed, err
	}
	_, denials, err := c.denials(ctx, what, issuer)
	// What names nothing is not denied either.
	if err != nil && !errors.Is(err, ErrUsage) {
		return level, nil, err
	}
	level, removed, err = c.machine.Settings.Undeny(ctx, scope, denials)
	if err == nil && len(removed) == 0 {
		err = fault.New(fault.NotFound, "%s does not deny %s; see what it does: plugship trust list",
			level.Source, what)
	}
	return level, removed, err
}

func (c *Client) denials(
	ctx context.Context, what, issuer string,
) (denied []Denied, denials []verify.Denial, err error) {
	denied, err = withJob(ctx, c, func(ctx context.Context, job *release.Job) ([]Denied, error) {
		return local.Denials(ctx, job, what, issuer)
	})
	for _, d := range denied {
		denials = append(denials, d.Denial)
	}
	return denied, denials, err
}

// RootOptions say where the Sigstore trust root comes from: the one installed by
// the administrator, else by the user, else [Options].TrustedRoot, else the public one.
func (c *Client) RootOptions() (verify.RootOptions, error) { return c.machine.Settings.Root() }

// InstallRoot checks a trusted_root.json and makes it that of the user or the system. It gives the installed path.
// What was verified under another root is verified again before it is next handed out.
func (c *Client) InstallRoot(scope verify.Scope, file string) (string, error) {
	return c.machine.Settings.InstallRoot(scope, file)
}
