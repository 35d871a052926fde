package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plugship/plugship/ref"
)

// Everything is the prefix of a catch-all rule.
const Everything = "*"

// A Rule says who must have signed what lies under a prefix. The zero value accepts nothing.
type Rule struct {
	Prefix        string   `toml:"prefix" json:"prefix"` // whole path elements, or [Everything]
	AllowUnsigned bool     `toml:"allow_unsigned,omitempty" json:"allow_unsigned"`
	Reject        bool     `toml:"reject,omitempty" json:"reject"`
	Signers       []Signer `toml:"signer,omitempty" json:"signers"`
	// Threshold is how many of the signers are needed, and one if it is zero. No policy file sets it.
	Threshold int `toml:"-" json:"-"`
}

// Load checks the rule, and loads its signers as [Signer.Load] does.
func (r Rule) Load(dir string) (Rule, error) {
	makesException := r.Reject || r.AllowUnsigned
	makesBothExceptions := r.Reject && r.AllowUnsigned
	alsoNamesSigners := makesException && r.WantsSignature()
	if makesBothExceptions || alsoNamesSigners {
		return r, errors.New("it takes only one of signers, allow_unsigned and reject")
	}
	r.Signers = slices.Clone(r.Signers)
	for i, signer := range r.Signers {
		loaded, err := signer.Load(dir)
		if err != nil {
			return r, err
		}
		r.Signers[i] = loaded
	}
	return r, checkNames(r.Signers)
}

// IsZero reports a rule that names no signer and makes no exception.
func (r Rule) IsZero() bool { return !r.AllowUnsigned && !r.Reject && !r.WantsSignature() }

// WantsSignature reports a rule that names a signer.
func (r Rule) WantsSignature() bool { return len(r.Signers) > 0 }

func (r Rule) rejects() bool { return r.Reject || r.IsZero() }

// Trusts reports whether id is one of the rule's signers.
func (r Rule) Trusts(id Identity) bool {
	return slices.ContainsFunc(r.Signers, func(s Signer) bool { return s.Matches(id) })
}

// String says what the rule accepts.
func (r Rule) String() string {
	if r.rejects() {
		return "reject"
	}
	if r.AllowUnsigned {
		return "allow unsigned"
	}
	names := make([]string, len(r.Signers))
	for i, s := range r.Signers {
		names[i] = s.String()
	}
	if r.Threshold > 1 {
		return fmt.Sprintf("%d of %s", r.Threshold, strings.Join(names, ", "))
	}
	return strings.Join(names, " or ")
}

// A Scope says who set a level of policy.
type Scope string

// The scopes.
const (
	System  Scope = "system"
	User    Scope = "user"
	Project Scope = "project"
	Request Scope = "request" // flags, or a plugin's entry in plugship.toml or in its lock
	// Entries is of the rules in plugship.toml, which stand in for its entries' signers and are in no [Policy].
	Entries Scope = "entries"
)

// A Level is the rules of one file, or of one request.
type Level struct {
	Scope   Scope    `json:"scope"`
	Source  string   `json:"source"` // where it was set
	Rules   []Rule   `json:"rules"`
	Denials []Denial `json:"denials"`
	// OnlyTightens marks a level that the user has not vouched for, such as that of a checkout
	// which was never synced. Its rules must be met, but meeting them admits nothing.
	OnlyTightens bool `json:"-"`
}

// mostSpecific gives the rule with the longest prefix that covers a repository, leaving the catch-all aside.
// There are several only if the level spells one prefix in several ways.
func (l Level) mostSpecific(repository string) []Rule {
	var best []Rule
	longest := 0
	for _, rule := range l.Rules {
		if rule.Prefix == Everything || !ref.Under(repository, rule.Prefix) {
			continue
		}
		switch length := len(ref.Canonical(rule.Prefix)); {
		case length > longest:
			best, longest = []Rule{rule}, length
		case length == longest:
			best = append(best, rule)
		}
	}
	return best
}

// specificRules leaves no way round a rule by another name. A release in a layout answers for where
// it is, by either path, and for where it says that it came from.
func (l Level) specificRules(r ref.Reference) []Rule {
	if len(l.Rules) == 0 {
		return nil
	}
	rules := l.mostSpecific(r.Name())
	if r.Layout == "" {
		return rules
	}
	rules = append(rules, l.mostSpecific(r.Resolved().Name())...)
	for _, rule := range l.mostSpecific(r.Origin().Name()) {
		// Anyone can give a layout any name, so the name never earns it an exception.
		if !rule.AllowUnsigned {
			rules = append(rules, rule)
		}
	}
	slices.SortFunc(rules, func(a, b Rule) int { return strings.Compare(a.Prefix, b.Prefix) })
	return slices.CompactFunc(rules, func(a, b Rule) bool { return a.Prefix == b.Prefix })
}

func (l Level) rulesFor(r ref.Reference) []Rule {
	if rules := l.specificRules(r); len(rules) > 0 {
		return rules
	}
	return slices.DeleteFunc(slices.Clone(l.Rules), func(rule Rule) bool { return rule.Prefix != Everything })
}

// A Policy is levels of which every one must be satisfied, so none can loosen another.
type Policy []Level

// With adds a request's own rule, unless that is zero.
func (p Policy) With(rule Rule, source string) Policy {
	if rule.IsZero() {
		return p
	}
	rule.Prefix = Everything
	return append(slices.Clip(p), Level{Scope: Request, Source: source, Rules: []Rule{rule}})
}

// Without leaves out the levels of one scope.
func (p Policy) Without(scope Scope) Policy {
	return slices.DeleteFunc(slices.Clone(p), func(l Level) bool { return l.Scope == scope })
}

// For finds the rules for a repository, named as it was asked for and before any mirror.
func (p Policy) For(r ref.Reference) Demand {
	d := p.Denials()
	d.Repository = r.Origin().Name()
	for _, level := range p {
		for _, rule := range level.rulesFor(r) {
			d.Rules = append(d.Rules, level.apply(rule))
		}
	}
	return d
}

// Denials is a demand with no rule, for a release that has no repository.
func (p Policy) Denials() Demand { return Demand{policy: p} }

// Naming gives the rules that name the repository by a prefix, and want a signer or
// reject. A catch-all is not among them.
func (p Policy) Naming(r ref.Reference) []Applied {
	var found []Applied
	for _, level := range p {
		for _, rule := range level.specificRules(r) {
			if !rule.AllowUnsigned {
				found = append(found, level.apply(rule))
			}
		}
	}
	return found
}

func (l Level) apply(rule Rule) Applied {
	return Applied{Rule: rule, Scope: l.Scope, Source: l.Source, OnlyTightens: l.OnlyTightens}
}
