package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// Everything is the prefix of a catch-all rule.
const Everything = "*"

// A Rule says who must have signed what lies under a prefix. The zero value accepts nothing.
type Rule struct {
	Prefix        string   `toml:"prefix" json:"prefix"` // whole path elements, or [Everything]
	AllowUnsigned bool     `toml:"allow_unsigned,omitempty" json:"allow_unsigned"`
	Reject        bool     `toml:"reject,omitempty" json:"reject"`
	Signers       []Signer `toml:"signer,omitempty" json:"signers"` // any one suffices
}

// Load checks the rule, and loads its signers as [Signer.Load] does.
func (r Rule) Load(dir string) (_ Rule, err error) {
	if r.Reject && r.AllowUnsigned || (r.Reject || r.AllowUnsigned) && len(r.Signers) > 0 {
		return r, errors.New("it takes only one of signers, allow_unsigned and reject")
	}
	r.Signers = slices.Clone(r.Signers)
	for i := range r.Signers {
		if r.Signers[i], err = r.Signers[i].Load(dir); err != nil {
			return r, err
		}
	}
	return r, nil
}

// IsZero reports a rule that names no signer and makes no exception.
func (r Rule) IsZero() bool { return !r.AllowUnsigned && !r.Reject && len(r.Signers) == 0 }

// Covers reports whether the repository is at or under the prefix.
func (r Rule) Covers(repository string) bool {
	return r.Prefix == Everything || strings.HasPrefix(repository+"/", r.Prefix+"/")
}

// Trusts reports whether id is one of the rule's signers.
func (r Rule) Trusts(id Identity) bool {
	return slices.ContainsFunc(r.Signers, func(s Signer) bool { return s.Matches(id) })
}

// String says what the rule accepts.
func (r Rule) String() string {
	if r.Reject || r.IsZero() {
		return "reject"
	} else if r.AllowUnsigned {
		return "allow unsigned"
	}
	names := make([]string, len(r.Signers))
	for i, s := range r.Signers {
		names[i] = s.String()
	}
	return strings.Join(names, " or ")
}

// A Denial blocks one digest, one key, or one identity from one issuer or from any.
type Denial struct {
	Digest   digest.Digest `toml:"digest,omitempty" json:"digest,omitempty"`
	Key      string        `toml:"key,omitempty" json:"key,omitempty"` // a fingerprint
	Identity string        `toml:"identity,omitempty" json:"identity,omitempty"`
	Issuer   string        `toml:"issuer,omitempty" json:"issuer,omitempty"`
}

func (d Denial) blocks(id Identity) bool {
	return d.Key != "" && d.Key == id.Key ||
		d.Identity != "" && strings.EqualFold(d.Identity, id.Subject) && (d.Issuer == "" || d.Issuer == id.Issuer)
}

func (d Denial) String() string {
	if d.Issuer != "" {
		return Identity{Subject: d.Identity, Issuer: d.Issuer}.String()
	}
	return text.Line(string(d.Digest) + d.Key + d.Identity)
}

// A Scope says who set a level of policy.
type Scope string

// The scopes.
const (
	System  Scope = "system"
	User    Scope = "user"
	Project Scope = "project"
	Request Scope = "request" // flags, or a plugin's entry in plugship.toml
)

// A Level is the rules of one file, or of one request.
type Level struct {
	Scope   Scope    `json:"scope"`
	Source  string   `json:"source"` // where it was set
	Rules   []Rule   `json:"rules"`
	Denials []Denial `json:"denials"`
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

// An Applied rule is the most specific one of its level for some repository.
type Applied struct {
	Rule   Rule   `json:"rule"`
	Scope  Scope  `json:"scope"`
	Source string `json:"source"`
}

func (a Applied) String() string {
	if a.Scope == Request {
		return a.Source
	}
	return fmt.Sprintf("the rule for %s in %s", a.Rule.Prefix, a.Source)
}

// A Demand is what a policy asks of one repository.
type Demand struct {
	Repository string
	Rules      []Applied
	policy     Policy
}

// For finds the rules for a repository, named as it was asked for. If it goes by other
// names too, the rule for each applies, and a catch-all only where none of them has one.
func (p Policy) For(repository string, aliases ...string) Demand {
	d := Demand{Repository: repository, policy: p}
	for _, level := range p {
		var chosen []int
		for _, name := range append([]string{repository}, aliases...) {
			best := -1
			for i, r := range level.Rules {
				if r.Prefix != Everything && r.Covers(name) && (best < 0 || len(r.Prefix) > len(level.Rules[best].Prefix)) {
					best = i
				}
			}
			if best >= 0 && !slices.Contains(chosen, best) {
				chosen = append(chosen, best)
			}
		}
		if all := level.find(Everything); all >= 0 && len(chosen) == 0 {
			chosen = []int{all}
		}
		for _, i := range chosen {
			d.Rules = append(d.Rules, Applied{level.Rules[i], level.Scope, level.Source})
		}
	}
	return d
}

// Denials is a demand with no rule: only what is denied fails [Demand.Admit] and [Demand.Holds].
func (p Policy) Denials() Demand { return Demand{policy: p} }

// OrUnsigned is the demand for a job that, where no rule applies, goes on unverified. Denials still count.
func (d Demand) OrUnsigned() Demand {
	if len(d.Rules) == 0 {
		d.Rules = []Applied{{Rule{Prefix: Everything, AllowUnsigned: true}, Request, "the absence of a rule"}}
	}
	return d
}

// Admit refuses what no signature could make good: a rejected repository or a denied digest.
func (d Demand) Admit(digests ...digest.Digest) error {
	for _, a := range d.Rules {
		if a.Rule.Reject || a.Rule.IsZero() {
			return fault.New(fault.Untrusted, "rejected by %s\n  to allow it, add a more specific rule there: %s --key PUBLIC_KEY_FILE", a, d.trustCommand(a.Scope))
		}
	}
	for _, level := range d.policy {
		for _, denial := range level.Denials {
			if denial.Digest != "" && slices.Contains(digests, denial.Digest) {
				return fault.New(fault.Untrusted, "digest %s is denied in %s\n  use another release", denial.Digest, level.Source)
			}
		}
	}
	return nil
}

// WantsSignature reports whether some rule names a signer.
func (d Demand) WantsSignature() bool {
	return slices.ContainsFunc(d.Rules, func(a Applied) bool { return !a.Rule.AllowUnsigned })
}

// DeniesSigners reports whether it matters who signed, even where unsigned is enough.
func (d Demand) DeniesSigners() bool {
	return slices.ContainsFunc(d.policy, func(l Level) bool {
		return slices.ContainsFunc(l.Denials, func(d Denial) bool { return d.Digest == "" })
	})
}

// denies gives the file that denies the identity, if one does.
func (d Demand) denies(id Identity) string {
	for _, level := range d.policy {
		if slices.ContainsFunc(level.Denials, func(d Denial) bool { return d.blocks(id) }) {
			return level.Source
		}
	}
	return ""
}

// Holds checks signers that were verified earlier against today's rules. Stated signers
// were not verified: they can get a plugin refused, and never accepted.
func (d Demand) Holds(verified, stated []Identity, digests ...digest.Digest) error {
	if err := d.Admit(digests...); err != nil {
		return err
	}
	good := slices.DeleteFunc(slices.Clone(verified), func(id Identity) bool { return d.denies(id) != "" })
	for _, id := range slices.Concat(verified, stated) {
		if len(good) == 0 && d.denies(id) != "" {
			return fault.New(fault.Untrusted, "its signer, %s, %w in %s", id, ErrDenied, d.denies(id))
		}
	}
	for _, a := range d.Rules {
		if !a.Rule.AllowUnsigned && !slices.ContainsFunc(good, a.Rule.Trusts) {
			return fault.New(fault.Untrusted, "%s wants %s, and it was not verified against that\n  pull it again", a, a.Rule)
		}
	}
	return nil
}

func (d Demand) trustCommand(scope Scope) string {
	if scope == System || scope == Project {
		return fmt.Sprintf("plugship trust add --%s %s", scope, text.Word(d.Repository))
	}
	return "plugship trust add " + text.Word(d.Repository)
}
