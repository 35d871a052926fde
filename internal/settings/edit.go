package settings

import (
	"context"
	"fmt"
	"slices"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A PolicyChange is the result of editing one policy file.
type PolicyChange struct {
	// Level is the file's content afterwards.
	Level verify.Level
	// Rule is the rule that is now in force for the prefix, if a rule was added.
	Rule verify.Rule
	// Replaced is the rule that gave way to it, if one did.
	Replaced *verify.Rule
}

// AddRule stores a rule. Its signers join those that the prefix has; anything else replaces them.
func (s *Settings) AddRule(ctx context.Context, scope verify.Scope, rule verify.Rule) (*PolicyChange, error) {
	change := new(PolicyChange)
	var err error
	change.Level, err = s.edit(ctx, scope, func(e editor) (tomlfile.Document, error) { return e.add(rule, change) })
	return change, err
}

// add fills in the change, apart from its level.
func (e editor) add(rule verify.Rule, change *PolicyChange) (tomlfile.Document, error) {
	rule, at, err := e.find(rule)
	if err != nil {
		return nil, err
	}
	change.Rule = rule
	if at < 0 {
		return tomlfile.Append(e.document, "rule", e.asWritten(rule))
	}
	old := e.level.Rules[at]
	if old.WantsSignature() && rule.WantsSignature() {
		change.Rule.Signers = joined(old.Signers, rule.Signers)
	} else if old.String() != rule.String() {
		change.Replaced = &old
	}
	if _, err := change.Rule.Load(e.dir()); err != nil {
		return nil, fault.New(fault.Usage, "the rule for %s: %w", rule.Prefix, err)
	}
	return tomlfile.Replace(e.document, "rule", at, e.asWritten(change.Rule))
}

// joined adds the signers that are new. One that is there already only takes its new name, if it has one.
func joined(signers, added []verify.Signer) []verify.Signer {
	signers = slices.Clone(signers)
	for _, signer := range added {
		at := slices.IndexFunc(signers, signer.Is)
		switch {
		case at < 0:
			signers = append(signers, signer)
		case signer.Name != "":
			signers[at].Name = signer.Name
		}
	}
	return signers
}

// RemoveRule takes rule's signers from the rule for its prefix or, if it names none, takes that whole rule out.
// A rule that loses its last signer rejects, so that it never gives way to a looser one unnoticed.
func (s *Settings) RemoveRule(ctx context.Context, scope verify.Scope, rule verify.Rule) (verify.Level, error) {
	return s.edit(ctx, scope, func(e editor) (tomlfile.Document, error) { return e.remove(rule) })
}

// remove takes a signer that has only a name for the stored one of that name.
func (e editor) remove(rule verify.Rule) (tomlfile.Document, error) {
	place, at, err := e.find(verify.Rule{Prefix: rule.Prefix})
	switch {
	case err != nil:
		return nil, err
	case at < 0:
		return nil, fault.New(fault.NotFound, "%s has no rule for %s; see: plugship trust list", e.path, place.Prefix)
	case !rule.WantsSignature():
		return tomlfile.Remove(e.document, "rule", at)
	}
	kept := e.level.Rules[at]
	if rule.Signers, err = byName(kept, rule.Signers); err != nil {
		return nil, err
	}
	if rule, _, err = e.find(rule); err != nil {
		return nil, err
	}
	kept.Signers = without(kept.Signers, rule.Signers)
	if len(kept.Signers) == len(e.level.Rules[at].Signers) {
		return nil, fault.New(fault.NotFound, "the rule for %s does not name %s", rule.Prefix, rule)
	}
	kept.Reject = len(kept.Signers) == 0
	return tomlfile.Replace(e.document, "rule", at, e.asWritten(kept))
}

// byName puts the stored rule's signer in place of each that is only a name.
func byName(stored verify.Rule, signers []verify.Signer) ([]verify.Signer, error) {
	signers = slices.Clone(signers)
	for i, signer := range signers {
		isOnlyName := signer.Name != "" && signer.Is(verify.Signer{})
		if !isOnlyName {
			continue
		}
		at := slices.IndexFunc(stored.Signers, func(s verify.Signer) bool { return s.HasName(signer.Name) })
		if at < 0 {
			return nil, fault.New(fault.NotFound, "the rule for %s has no signer named %q; it is: %s",
				stored.Prefix, signer.Name, stored)
		}
		signers[i] = stored.Signers[at]
	}
	return signers, nil
}

func without(signers, others []verify.Signer) []verify.Signer {
	isOther := func(s verify.Signer) bool { return slices.ContainsFunc(others, s.Is) }
	return slices.DeleteFunc(slices.Clone(signers), isOther)
}

// Deny stores denials that have been loaded.
func (s *Settings) Deny(ctx context.Context, scope verify.Scope, denials []verify.Denial) (verify.Level, error) {
	return s.edit(ctx, scope, func(e editor) (tomlfile.Document, error) {
		isStored := func(denial verify.Denial) bool { return slices.Contains(e.level.Denials, denial) }
		added := slices.DeleteFunc(slices.Clone(denials), isStored)
		if len(added) == 0 {
			return e.document, nil
		}
		return tomlfile.Append(e.document, "deny", added...)
	})
}

// Undeny takes back those of the denials that are stored, and gives them.
func (s *Settings) Undeny(ctx context.Context, scope verify.Scope, denials []verify.Denial) (
	level verify.Level, removed []verify.Denial, err error,
) {
	level, err = s.edit(ctx, scope, func(e editor) (tomlfile.Document, error) {
		document := e.document
		for at, stored := range slices.Backward(e.level.Denials) {
			if !slices.Contains(denials, stored) {
				continue
			}
			var err error
			if document, err = tomlfile.Remove(document, "deny", at); err != nil {
				return nil, err
			}
			removed = append(removed, stored)
		}
		return document, nil
	})
	return level, removed, err
}

// An editor is a policy file as it is before a change.
type editor struct {
	trustFile
	document tomlfile.Document
	level    verify.Level
}

// find loads a rule that the user gave, and gives the index of the file's rule for its prefix, or -1.
func (e editor) find(rule verify.Rule) (verify.Rule, int, error) {
	rule, err := e.loadRule(rule)
	if err != nil {
		return rule, -1, fault.New(fault.Usage, "%w", err)
	}
	at := slices.IndexFunc(e.level.Rules, func(r verify.Rule) bool { return r.Prefix == rule.Prefix })
	if at < 0 {
		at = slices.IndexFunc(e.level.Rules, func(r verify.Rule) bool { return ref.Same(r.Prefix, rule.Prefix) })
	}
	return rule, at, nil
}

// edit changes a policy file, keeps its comments, and gives its new content. A result
// that would not load is not written.
func (s *Settings) edit(ctx context.Context, scope verify.Scope, change func(editor) (tomlfile.Document, error)) (
	verify.Level, error,
) {
	file, err := s.fileToEdit(scope)
	if err != nil {
		return verify.Level{}, err
	}
	unlock, err := FolderLock(file.dir()).Take(ctx)
	if err != nil {
		return verify.Level{}, err
	}
	defer unlock()

	before, err := file.load()
	if err != nil {
		return before, err
	}
	var after verify.Level
	initial := fmt.Sprintf("version = %d\n", trustVersion)
	err = tomlfile.Edit(file.path, initial, func(document tomlfile.Document) (tomlfile.Document, error) {
		changed, err := change(editor{trustFile: file, document: document, level: before})
		if err != nil {
			return nil, err
		}
		after, err = file.parse(changed)
		return changed, err
	})
	if err != nil || scope != verify.Project {
		return after, err
	}
	after.OnlyTightens, err = s.approveEdit(file.dir(), before, after)
	return after, err
}

func (s *Settings) fileToEdit(scope verify.Scope) (trustFile, error) {
	if scope != verify.Project {
		dir, err := s.configDir(scope)
		return trustFileIn(dir, scope), err
	}
	if checkout := s.Checkout(); checkout != "" {
		return trustFileIn(checkout, scope), nil
	}
	dir, err := portable.Resolve(s.Dir)
	return trustFileIn(dir, scope), err
}

// approveEdit keeps a project's rules approved through the user's own edit. The edit does not
// vouch for rules that came with the checkout, so if there are any, all still only tighten.
func (s *Settings) approveEdit(checkout string, before, after verify.Level) (onlyTightens bool, err error) {
	approval, err := s.Approval(checkout)
	if err != nil || s.Data == "" || !approval.covers(before) {
		return true, err
	}
	approval.Trust = sumOfRules(after)
	return false, s.Approve(approval)
}
