package verify

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	people = []Identity{alice, bob, carol, someKey}
	// prefixes are those that cover ghcr.io/acme/reviewer, the most specific first, and then one that does not.
	prefixes = []string{"ghcr.io/acme/reviewer", "ghcr.io/acme", Everything, "ghcr.io/acme/review"}
)

// trials is how many worlds one check draws, since few of them meet any one condition.
const trials = 10

// A world is a policy and a release. Its statements are marked verified if they are genuine.
type world struct {
	policy   Policy
	evidence Evidence
}

func forAllWorlds(t *testing.T, property func(*rapid.T, world)) {
	rapid.Check(t, func(t *rapid.T) {
		for range trials {
			w := world{evidence: evidenceOf()}
			if oneIn(t, 5, "incomplete") {
				w.evidence = partly()
			}
			w.policy = rapid.SliceOfN(rapid.Custom(drawLevel), 1, 3).Draw(t, "policy")
			w.evidence.Statements = rapid.SliceOfN(rapid.Custom(drawStatement), 0, 5).Draw(t, "statements")
			property(t, w)
		}
	})
}

func oneIn(t *rapid.T, n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }

func drawLevel(t *rapid.T) Level {
	level := Level{OnlyTightens: oneIn(t, 4, "only tightens")}
	for _, prefix := range rapid.SliceOfNDistinct(rapid.SampledFrom(prefixes), 1, 2, rapid.ID).Draw(t, "prefixes") {
		rule := Rule{Prefix: prefix}
		switch {
		case oneIn(t, 2, "unsigned"):
			rule.AllowUnsigned = true
		case oneIn(t, 12, "reject"):
			rule.Reject = true
		default:
			rule.Signers = Signers(rapid.SliceOfN(rapid.SampledFrom(people), 1, 3).Draw(t, "signers"))
			rule.Threshold = rapid.IntRange(0, 2).Draw(t, "threshold")
		}
		level.Rules = append(level.Rules, rule)
	}
	if oneIn(t, 3, "denies") {
		level.Denials = []Denial{drawDenial(t)}
	}
	return level
}

func drawDenial(t *rapid.T) Denial {
	if oneIn(t, 8, "of the digest") {
		return Denial{Digest: someRelease}
	}
	return denialOf(rapid.SampledFrom(people).Draw(t, "denied"))
}

func drawStatement(t *rapid.T) Statement {
	id := rapid.SampledFrom(people).Draw(t, "signer")
	kinds := []Statement{verifiedBy(id), verifiedBy(id), statedBy(id), attestedBy(id), failing(verifiedBy(id), errMalformed)}
	return rapid.SampledFrom(kinds).Draw(t, "statement")
}

func (w world) with(level Level) world {
	w.policy = append(slices.Clone(w.policy), level)
	return w
}

// outcome verifies only the signers whom some rule names, as [Examine] does.
func (w world) outcome() outcome {
	demand := w.policy.For(reviewer)
	e := w.evidence
	e.Statements = slices.Clone(e.Statements)
	for i, s := range e.Statements {
		e.Statements[i].Verified = s.Verified && Rule{Signers: demand.Signers()}.Trusts(s.Signer)
	}
	_, err := demand.Decide(e)
	return outcomeOf(err)
}

// isAccepted holds both for what is examined now, and for what was all verified earlier.
func (w world) isAccepted() (examined, recorded bool) {
	_, err := w.policy.For(reviewer).Decide(w.evidence)
	return w.outcome() == accepted, err == nil
}

func wantNoLooser(t *rapid.T, before, after world) {
	examinedBefore, recordedBefore := before.isAccepted()
	examinedAfter, recordedAfter := after.isAccepted()
	if (examinedAfter && !examinedBefore) || (recordedAfter && !recordedBefore) {
		t.Fatalf("refused: %+v\naccepted: %+v", before, after)
	}
}

func TestADenialNeverAdmits(t *testing.T) {
	forAllWorlds(t, func(t *rapid.T, w world) { wantNoLooser(t, w, w.with(denying(drawDenial(t)))) })
}

func TestALevelThatOnlyTightensNeverAdmits(t *testing.T) {
	forAllWorlds(t, func(t *rapid.T, w world) {
		level := drawLevel(t)
		level.OnlyTightens = true
		wantNoLooser(t, w, w.with(level))

		// Whoever wrote that level can also sign, with an identity that the user has never named.
		author := Identity{Subject: "author@checkout.example", Issuer: someIssuer}
		signed := w.with(tightening(trusting(author)))
		signed.evidence.Statements = append(slices.Clone(w.evidence.Statements), verifiedBy(author))
		wantNoLooser(t, w, signed)
	})
}

func TestNoLevelMeetsTheRuleOfAnother(t *testing.T) {
	forAllWorlds(t, func(t *rapid.T, w world) {
		strict := w
		strict.policy = Policy{vouched(trusting(rapid.SampledFrom(people).Draw(t, "wanted")))}
		if strict.outcome() != accepted && w.with(strict.policy[0]).outcome() == accepted {
			t.Fatalf("%+v is not met, and yet it is accepted beside %+v", strict.policy, w)
		}
	})
}

func TestWhatIsNoVerifiedSignatureNeverHelps(t *testing.T) {
	forAllWorlds(t, func(t *rapid.T, w world) {
		more := w
		more.evidence.Statements = slices.Clone(w.evidence.Statements)
		for _, id := range rapid.SliceOfN(rapid.SampledFrom(people), 1, 2).Draw(t, "named") {
			possible := Statement{Type: SignatureType, PossibleKeys: []string{someKey.Key}}
			kinds := []Statement{statedBy(id), attestedBy(id), possible}
			more.evidence.Statements = append(more.evidence.Statements, rapid.SampledFrom(kinds).Draw(t, "added"))
		}
		wantNoLooser(t, w, more)
	})
}

func TestOrderDoesNotMatter(t *testing.T) {
	forAllWorlds(t, func(t *rapid.T, w world) {
		shuffled := w
		shuffled.evidence.Statements = rapid.Permutation(w.evidence.Statements).Draw(t, "statements")
		shuffled.policy = nil
		for _, level := range rapid.Permutation(w.policy).Draw(t, "levels") {
			level.Rules = rapid.Permutation(level.Rules).Draw(t, "rules")
			shuffled.policy = append(shuffled.policy, level)
		}
		if before, after := w.outcome(), shuffled.outcome(); before != after {
			t.Fatalf("%s: %+v\n%s: %+v", before, w, after, shuffled)
		}
	})
}

func TestDecideAgreesWithTheManual(t *testing.T) {
	seen := map[outcome]bool{}
	forAllWorlds(t, func(t *rapid.T, w world) {
		got := w.outcome()
		seen[got] = true
		if (got == accepted) != byTheManual(w) {
			t.Fatalf("%s: %+v", got, w)
		}
	})
	if len(seen) != 4 {
		t.Errorf("the worlds gave only %v", seen)
	}
}

// byTheManual restates the policy of docs/trust.md with sets, and calls none of the code that it checks.
func byTheManual(w world) bool {
	denials := map[string]bool{}
	for _, level := range w.policy {
		for _, denial := range level.Denials {
			denials[string(denial.Digest)+denial.Key+denial.Identity] = true
		}
	}
	if denials[string(someRelease)] {
		return false
	}

	good := map[Identity]bool{}
	mayBeTainted := w.evidence.Incomplete != nil && len(denials) > 0
	for _, s := range w.evidence.Statements {
		switch {
		case strings.Contains(s.Type, "slsa"):
		case denials[s.Signer.Key+s.Signer.Subject]:
			mayBeTainted = true
		case s.Verified && s.Err == nil:
			good[s.Signer] = true
		}
	}

	var hasOwnRule, hasOwnSigner bool
	for _, level := range w.policy {
		rule, applies := mostSpecificByTheManual(level)
		if !applies {
			continue
		}
		signed := map[Identity]bool{}
		for _, signer := range rule.Signers {
			if good[signer.exactly] {
				signed[signer.exactly] = true
			}
		}
		if !rule.AllowUnsigned && len(signed) < max(rule.Threshold, 1) {
			return false
		}
		if !level.OnlyTightens {
			hasOwnRule = true
			hasOwnSigner = hasOwnSigner || len(signed) > 0
		}
	}
	return hasOwnRule && (hasOwnSigner || !mayBeTainted)
}

func mostSpecificByTheManual(level Level) (Rule, bool) {
	for _, prefix := range prefixes[:3] {
		for _, rule := range level.Rules {
			if rule.Prefix == prefix {
				return rule, true
			}
		}
	}
	return Rule{}, false
}
