package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// An Applied rule is the most specific one of its level for some repository.
type Applied struct {
	Rule   Rule   `json:"rule"`
	Scope  Scope  `json:"scope"`
	Source string `json:"source"`
	// OnlyTightens is as in [Level].
	OnlyTightens bool `json:"-"`
}

func (a Applied) String() string {
	if a.Scope == Request {
		return a.Source
	}
	return fmt.Sprintf("the rule for %s in %s", a.Rule.Prefix, a.Source)
}

// A Demand is what a policy asks of one repository: its rules, and every denial.
type Demand struct {
	Repository string
	Rules      []Applied
	policy     Policy
}

// And adds rules that must be met too, and that admit nothing by themselves.
func (d Demand) And(rules ...Applied) Demand {
	d.Rules = slices.Clone(d.Rules)
	for _, rule := range rules {
		rule.OnlyTightens = true
		d.Rules = append(d.Rules, rule)
	}
	return d
}

// SignedBy also demands one of those identities, as a lock does. With none, it changes nothing.
func (d Demand) SignedBy(identities []Identity, source string) Demand {
	if len(identities) == 0 {
		return d
	}
	return d.And(Applied{Rule: Rule{Prefix: Everything, Signers: Signers(identities)}, Scope: Request, Source: source})
}

// OrUnsigned is the demand for a job that, where no rule admits anything, goes on unverified. Denials still count.
func (d Demand) OrUnsigned() Demand {
	if d.CanAdmit() {
		return d
	}
	anything := Applied{
		Rule:   Rule{Prefix: Everything, AllowUnsigned: true},
		Scope:  Request,
		Source: "the absence of a rule",
	}
	d.Rules = append(slices.Clip(d.Rules), anything)
	return d
}

// CanAdmit is false if a refusal is certain, since there is no rule that the user has vouched for.
func (d Demand) CanAdmit() bool {
	return slices.ContainsFunc(d.Rules, func(a Applied) bool { return !a.OnlyTightens })
}

// WantsSignature reports whether some rule names a signer.
func (d Demand) WantsSignature() bool {
	return slices.ContainsFunc(d.Rules, func(a Applied) bool { return a.Rule.WantsSignature() })
}

// Signers lists everyone whom some rule names. Only their signatures are worth verifying.
func (d Demand) Signers() []Signer {
	var signers []Signer
	for _, applied := range d.Rules {
		signers = append(signers, applied.Rule.Signers...)
	}
	return signers
}

// Screen refuses what no signature could make good: a rejected repository or a denied digest.
// It is the first step of [Demand.Decide], and spares a caller the search for signatures.
func (d Demand) Screen(digests ...digest.Digest) error {
	for _, applied := range d.Rules {
		if applied.Rule.rejects() && applied.Scope == Request {
			return fault.Advise(fault.New(fault.Untrusted, "rejected by the rule for its prefix, at %s", applied),
				"to allow it, name its signer: plugship trust add --entries %s --key PUBLIC_KEY_FILE",
				text.Word(d.Repository))
		}
		if applied.Rule.rejects() {
			return fault.Advise(fault.New(fault.Untrusted, "rejected by %s", applied),
				"to allow it, add a more specific rule there: %s --key PUBLIC_KEY_FILE", d.trustCommand(applied.Scope))
		}
	}
	for _, level := range d.policy {
		for _, denial := range level.Denials {
			if denial.Digest != "" && slices.Contains(digests, denial.Digest) {
				denied := fault.New(fault.Untrusted, "digest %s %w in %s", denial.Digest, ErrDenied, level.Source)
				return fault.Advise(level.marking(denied), "use another release")
			}
		}
	}
	return nil
}

// Withdraws reports a release that is denied at a level which the user has vouched for.
// Only such a denial may excuse something, such as a step back to an older release.
func (d Demand) Withdraws(e Evidence) bool {
	d.policy = slices.DeleteFunc(slices.Clone(d.policy), func(l Level) bool { return l.OnlyTightens })
	_, err := d.OrUnsigned().Decide(e)
	return errors.Is(err, ErrDenied)
}

// DeniesSigners reports whether it matters who signed, even where unsigned is enough.
func (d Demand) DeniesSigners() bool {
	isOfSigner := func(denial Denial) bool { return denial.Digest == "" && !denial.IsMistaken() }
	return slices.ContainsFunc(d.policy, func(l Level) bool { return slices.ContainsFunc(l.Denials, isOfSigner) })
}

// denied says where the statement's signer is denied, and is nil if that is nowhere.
func (d Demand) denied(s Statement) error {
	for _, id := range s.possibleSigners() {
		for _, level := range d.policy {
			if slices.ContainsFunc(level.Denials, func(denial Denial) bool { return denial.Blocks(id) }) {
				return level.marking(fmt.Errorf("its signer, %s, is denied in %s", id, level.Source))
			}
		}
	}
	return nil
}

// marking is given the first denial that was found, and a policy has the user's levels ahead of a project's.
func (l Level) marking(denial error) error {
	if l.Scope == Project {
		return fault.New(ErrDeniedByCheckout, "%w", denial)
	}
	return denial
}

func (d Demand) trustCommand(scope Scope) string {
	if scope == System || scope == Project {
		return fmt.Sprintf("plugship trust add --%s %s", scope, text.Word(d.Repository))
	}
	return "plugship trust add " + text.Word(d.Repository)
}
