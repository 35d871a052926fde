package project

import (
	"context"
	"slices"

	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// level gives the rules of plugship.toml. They never join a policy: each only becomes the
// rule of the entries under it, and so has just the power that an entry's own signers have.
func (p *Project) level() verify.Level {
	return verify.Level{Scope: verify.Entries, Source: p.Path(), Rules: p.Rules}
}

// ruleFor gives the rule that plugship.toml states for a repository's prefix, and the zero rule if there is none.
func (p *Project) ruleFor(r ref.Reference) verify.Rule {
	var rule verify.Rule
	for _, applied := range (verify.Policy{p.level()}).For(r).Rules {
		// A layout may also be under a rule for the name that it carries. The one for its path says more.
		isForPlace := ref.Under(r.Resolved().Name(), applied.Rule.Prefix)
		if rule.Prefix == "" || isForPlace {
			rule = applied.Rule
		}
	}
	// As in a policy, a rule that names nobody accepts nothing.
	if rule.Prefix != "" && rule.IsZero() {
		rule.Reject = true
	}
	return rule
}

// ruleOf gives the rule that an entry is under, where stated is that of its prefix.
func ruleOf(entry Entry, stated verify.Rule) verify.Rule {
	own := verify.Rule{AllowUnsigned: entry.AllowUnsigned, Signers: entry.Signers}
	if own.IsZero() {
		return stated
	}
	return own
}

// hasSigners reports whether there are signers, and the rule has them all.
func hasSigners(rule verify.Rule, signers []verify.Signer) bool {
	isMissing := func(s verify.Signer) bool { return !slices.ContainsFunc(rule.Signers, s.Is) }
	return len(signers) > 0 && !slices.ContainsFunc(signers, isMissing)
}

// Rules gives those of the plugship.toml in a checkout, and none if that is empty.
func Rules(checkout string) (verify.Level, error) {
	if checkout == "" {
		return verify.Level{}, nil
	}
	if err := Contain(checkout); err != nil {
		return verify.Level{}, err
	}
	p, err := Open(checkout)
	if err != nil {
		return verify.Level{}, err
	}
	return p.level(), nil
}

// AddRule stores a rule in the enclosing project's plugship.toml, or starts one.
// The entries under it that name exactly its signers lose their copies.
func AddRule(ctx context.Context, m release.Machine, rule verify.Rule) (*settings.PolicyChange, error) {
	w, err := OpenWorkspace(ctx, m, Options{}, true)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	p := w.project
	document, change, err := settings.AddEntryRule(p.level(), p.document, rule)
	if err != nil {
		return nil, err
	}
	if err := p.adopt(document, nil); err != nil {
		return nil, err
	}
	if err := w.dropCopies(change.Rule.Prefix); err != nil {
		return nil, err
	}
	change.Level = p.level()
	w.noteOwnSigners(ctx, change.Rule.Prefix)
	return change, p.Save()
}

// RemoveRule takes a rule, or some of its signers, out of the enclosing project's plugship.toml.
func RemoveRule(ctx context.Context, m release.Machine, rule verify.Rule) (verify.Level, error) {
	w, err := OpenWorkspace(ctx, m, Options{}, false)
	if err != nil {
		return verify.Level{}, err
	}
	defer w.Close()
	p := w.project
	document, prefix, err := settings.RemoveEntryRule(p.level(), p.document, rule)
	if err != nil {
		return verify.Level{}, err
	}
	w.noteOwnSigners(ctx, prefix)
	if err := p.adopt(document, nil); err != nil {
		return verify.Level{}, err
	}
	return p.level(), p.Save()
}

// dropCopies changes no entry's meaning. It lets the next change to the prefix's rule reach those entries.
func (w *Workspace) dropCopies(prefix string) error {
	for i, m := range w.members {
		stated := w.project.ruleFor(m.Ref)
		isCopy := hasSigners(stated, m.Rule.Signers) && hasSigners(m.Rule, stated.Signers)
		if stated.Prefix != prefix || len(m.Signers) == 0 || !isCopy {
			continue
		}
		m.Signers = nil
		if err := w.project.Replace(i, m.Entry); err != nil {
			return err
		}
	}
	return nil
}

// noteOwnSigners names the entries that a change to the prefix's rule does not reach, lest an old key live on there.
func (w *Workspace) noteOwnSigners(ctx context.Context, prefix string) {
	for _, m := range w.members {
		hasOwnRule := len(m.Signers) > 0 || m.AllowUnsigned
		if hasOwnRule && w.project.ruleFor(m.Ref).Prefix == prefix {
			notice.Send(ctx, "%s: the entry for %s keeps its own trust: %s",
				w.project.Place(m.Reference), m.Reference, m.Rule)
		}
	}
}
