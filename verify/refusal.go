package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/plugship/plugship/internal/fault"
)

// mostShown bounds the signers and the problems that a refusal lists.
const mostShown = 5

// couldNotCheck drops the cause's kind, so that a registry's "not found" is never taken for a verdict.
func couldNotCheck(cause error) error {
	return fault.Errorf("could not check its signatures: %v", cause)
}

// refuse words the error for a rule that is not met or, if unmet is nil, for there being no rule.
func (d Demand) refuse(e Evidence, t tally, unmet *Applied) error {
	switch {
	case t.unchecked != nil:
		return t.unchecked
	case t.denial == nil && e.Incomplete != nil:
		return couldNotCheck(e.Incomplete)
	}
	refusal := d.explain(t, unmet)
	if e.Recorded {
		refusal = explainRecorded(t, unmet)
	}
	if errors.Is(t.denial, ErrDeniedByCheckout) {
		refusal = fault.New(ErrDeniedByCheckout, "%w", refusal)
	}
	// After a search that failed, a signature that would have counted may have been missed.
	if t.denial != nil && e.Incomplete == nil {
		return fault.New(ErrDenied, "%w", refusal)
	}
	return refusal
}

func explainRecorded(t tally, unmet *Applied) error {
	if t.denial != nil {
		return fault.New(fault.Untrusted, "%w", t.denial)
	}
	problem := fault.New(fault.Untrusted, "no rule admits it")
	if unmet != nil {
		problem = fault.New(fault.Untrusted, "%s wants %s, and it was not verified against that", unmet, unmet.Rule)
	}
	return fault.Advise(problem, "pull it again")
}

func (d Demand) explain(t tally, unmet *Applied) error {
	strangers := slices.Concat(t.strangers, signersOf(t.accepted))
	slices.SortFunc(strangers, func(a, b Identity) int { return cmp.Compare(a.String(), b.String()) })
	strangers = slices.Compact(strangers)
	strangers = strangers[:min(len(strangers), mostShown)]

	lines := []string{"it has no signature"}
	switch {
	case len(t.problems) > 0:
		lines[0] = "it has no signature that holds"
	case len(strangers) > 0:
		lines[0] = "it is signed, but not by a signer you trust"
	}
	lines = append(lines, t.problems[:min(len(t.problems), mostShown)]...)
	if unmet != nil && unmet.Rule.WantsSignature() {
		lines = append(lines, fmt.Sprintf("wanted: %s, by %s", unmet.Rule, unmet))
	}
	for _, id := range strangers {
		lines = append(lines, "signed by: "+d.Names(id).Label(id))
	}
	problem := fault.New(fault.Untrusted, "%s", fault.Lines(lines))
	remedies := d.remedies(t, strangers, unmet)
	if len(remedies) == 0 {
		return problem
	}
	return fault.Advise(problem, "%s", fault.Lines(remedies))
}

func (d Demand) remedies(t tally, strangers []Identity, unmet *Applied) []string {
	isOfProject := func(a Applied) bool { return a.Scope == Project }
	if at := slices.IndexFunc(d.Rules, isOfProject); at >= 0 && unmet == nil {
		return []string{d.Rules[at].String() + " would admit it, once you have run plugship sync there"}
	}
	scope := User
	if unmet != nil && unmet.Rule.WantsSignature() {
		scope = unmet.Scope
	}
	// A lock has only a key's fingerprint, and the key is worked out from the signature only for P-256.
	if unmet != nil && unmet.OnlyTightens && slices.ContainsFunc(t.strangers, unmet.Rule.Trusts) {
		return []string{"that signer's public key is needed to check it: add --key PUBLIC_KEY_FILE"}
	}
	var lines []string
	for _, id := range strangers {
		lines = append(lines, "to trust it: "+d.trustCommand(scope)+" "+id.Flags())
	}
	lines = slices.Compact(lines)

	isUnsigned := len(strangers) == 0 && len(t.problems) == 0
	switch {
	case isUnsigned && unmet == nil:
		lines = append(lines, "ask its publisher to sign it, or accept it as it is with --allow-unsigned")
	case isUnsigned:
		lines = append(lines,
			"ask its publisher to sign it; if this is a copy, make it with plugship mirror, which carries signatures")
	case scope == Request && len(strangers) > 0:
		lines = append(lines, "and then name that signer, or none, in "+unmet.Source)
	}
	return lines
}
