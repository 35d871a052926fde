package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/text"
)

// ErrDenied marks the refusal of a release that is denied, by its digest or by its signer.
// Another release of the same repository may well be accepted.
var ErrDenied = errors.New("is denied")

// ErrDeniedByCheckout marks, beside [ErrDenied], a denial that is in a project's file and in none of the user's.
var ErrDeniedByCheckout = errors.New("is denied by a checkout")

// A Decision says how one rule was met. Where the rule allows unsigned plugins, it has no signature.
type Decision struct {
	Applied
	Signer    Identity      `json:"signer,omitzero"`
	Signature digest.Digest `json:"signature,omitempty"` // of the manifest that holds it
}

// A Verdict is an acceptance, with its reasons.
type Verdict struct {
	// Decisions has one for each rule, and for a rule with a threshold one for each signer that it needed.
	Decisions []Decision
	// Accepted is every signature that is verified, fits, and is not by a denied signer.
	Accepted []Statement
}

// Signers lists who made the accepted signatures.
func (v Verdict) Signers() []Identity { return signersOf(v.Accepted) }

// Decide accepts if nothing is denied, every rule is met, and the user has vouched for one of those
// rules. A refusal matches plugship.ErrUntrusted, and says who did sign. Any other error means
// "could not check".
func (d Demand) Decide(e Evidence) (Verdict, error) {
	if err := d.Screen(e.Digests...); err != nil {
		return Verdict{}, err
	}
	t := d.tally(e)
	verdict := Verdict{Accepted: t.accepted}
	for _, applied := range d.Rules {
		decisions := d.meet(applied, t)
		if len(decisions) == 0 {
			return Verdict{}, d.refuse(e, t, &applied)
		}
		verdict.Decisions = append(verdict.Decisions, decisions...)
	}
	if !d.CanAdmit() {
		return Verdict{}, d.refuse(e, t, nil)
	}
	// What could not be read may be a denied signer's, and nobody's good signature outweighs it.
	if e.Incomplete != nil && d.DeniesSigners() && !d.isVouchedFor(t) {
		return Verdict{}, couldNotCheck(e.Incomplete)
	}
	return verdict, nil
}

// A tally sorts the evidence by what each statement counts for.
type tally struct {
	accepted  []Statement
	strangers []Identity // signers that no rule names
	problems  []string   // why each of the others does not count
	denial    error      // of a denied signer
	unchecked error      // of a signature that could not be checked
}

func (d Demand) tally(e Evidence) tally {
	var t tally
	for _, s := range e.Statements {
		problem := s.Err
		if s.Type != "" && !s.IsSignature() {
			problem = fmt.Errorf("it is an attestation of type %.200s, not a signature", s.Type)
		}
		if denial := d.denied(s); denial != nil && s.IsSignature() {
			problem = denial
			if t.denial == nil || errors.Is(denial, ErrDeniedByCheckout) {
				t.denial = denial
			}
		}
		switch {
		case errors.Is(problem, errNoRoot):
			t.unchecked = problem
		case problem != nil:
			line := fmt.Sprintf("signature %.19s does not count: %s", s.Manifest, text.Line(problem.Error()))
			t.problems = append(t.problems, line)
		case s.Verified:
			t.accepted = append(t.accepted, s)
		default:
			t.strangers = append(t.strangers, s.Signer)
		}
	}
	return t
}

// meet gives the decisions by which a rule is met, and none if it is not.
func (d Demand) meet(applied Applied, t tally) []Decision {
	if applied.Rule.AllowUnsigned {
		// Allowing what nobody signed does not allow what a denied signer did.
		if t.denial != nil && !d.isVouchedFor(t) {
			return nil
		}
		return []Decision{{Applied: applied}}
	}
	needed := max(applied.Rule.Threshold, 1)
	counted := countSigners(applied.Rule.Signers, t.accepted)
	if len(counted) < needed {
		return nil
	}
	var decisions []Decision
	for _, s := range counted[:needed] {
		decisions = append(decisions, Decision{Applied: applied, Signer: s.Signer, Signature: s.Manifest})
	}
	return decisions
}

// isVouchedFor reports an accepted signature that outweighs a denied one.
func (d Demand) isVouchedFor(t tally) bool { return len(d.Vouched(t.accepted)) > 0 }

// Vouched leaves out the signatures that were verified only because a rule that may just tighten names their signer.
func (d Demand) Vouched(accepted []Statement) []Statement {
	return slices.DeleteFunc(slices.Clone(accepted), func(s Statement) bool {
		isOnlyHinted := false
		for _, applied := range d.Rules {
			if !applied.Rule.Trusts(s.Signer) {
				continue
			}
			if !applied.OnlyTightens {
				return false
			}
			isOnlyHinted = true
		}
		return isOnlyHinted
	})
}

// countSigners pairs as many of a rule's signers as it can with signatures, each by another publisher.
// So a pattern that two people match counts once, and so does one person who matches two patterns.
func countSigners(signers []Signer, accepted []Statement) []Statement {
	paired := make([]*Statement, len(signers))
	var pair func(s *Statement, tried []bool) bool
	pair = func(s *Statement, tried []bool) bool {
		for i, signer := range signers {
			if tried[i] || !signer.Matches(s.Signer) {
				continue
			}
			tried[i] = true
			// A signer that is taken is freed if its signature can go to another.
			if paired[i] == nil || pair(paired[i], tried) {
				paired[i] = s
				return true
			}
		}
		return false
	}
	var counted []Statement
	for _, s := range accepted {
		isRepeat := SharePublisher([]Identity{s.Signer}, signersOf(counted))
		if !isRepeat && pair(&s, make([]bool, len(signers))) {
			counted = append(counted, s)
		}
	}
	return counted
}
