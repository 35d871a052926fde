package verify

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
)

const someIssuer = "https://id.example"

var (
	alice   = Identity{Subject: "alice@acme.example", Issuer: someIssuer}
	bob     = Identity{Subject: "bob@acme.example", Issuer: someIssuer}
	carol   = Identity{Subject: "carol@other.example", Issuer: someIssuer}
	someKey = Identity{Key: "key-sha256:" + strings.Repeat("a", 64)}

	reviewer     = must.Get(ref.Parse("ghcr.io/acme/reviewer"))
	childRelease = digest.FromString("child")

	unsignedRule = Rule{Prefix: Everything, AllowUnsigned: true}
	rejectRule   = Rule{Prefix: Everything, Reject: true}
)

// An outcome is what a caller can tell from an error.
type outcome string

const (
	accepted  outcome = "accepted"
	refused   outcome = "refused"
	denied    outcome = "denied"
	unchecked outcome = "could not check"
)

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return accepted
	case !errors.Is(err, fault.Untrusted):
		return unchecked
	case errors.Is(err, ErrDenied):
		return denied
	}
	return refused
}

func trusting(ids ...Identity) Rule { return Rule{Prefix: Everything, Signers: Signers(ids)} }

func vouched(rules ...Rule) Level { return Level{Scope: User, Source: "trust.toml", Rules: rules} }

func tightening(rules ...Rule) Level {
	return Level{Scope: Project, Source: "plugship-trust.toml", Rules: rules, OnlyTightens: true}
}

func denying(denials ...Denial) Level {
	return Level{Scope: System, Source: "denials.toml", Denials: denials}
}

func denialOf(id Identity) Denial { return Denial{Key: id.Key, Identity: id.Subject} }

func verifiedBy(id Identity) Statement {
	return Statement{Manifest: digest.FromString(id.String()), Type: SignatureType, Signer: id, Verified: true}
}

func statedBy(id Identity) Statement { return Statement{Type: SignatureType, Signer: id} }

func attestedBy(id Identity) Statement {
	return Statement{Type: "https://slsa.dev/provenance/v1", Signer: id, Verified: true}
}

func failing(s Statement, err error) Statement {
	s.Err = err
	return s
}

func evidenceOf(statements ...Statement) Evidence {
	return Evidence{Digests: []digest.Digest{someRelease, childRelease}, Statements: statements}
}

// partly is the evidence of a search that failed. The cause has a kind, which must not pass for a verdict.
func partly(statements ...Statement) Evidence {
	e := evidenceOf(statements...)
	e.Incomplete = fault.New(fault.Untrusted, "the registry went away")
	return e
}

func recalled(verified, stated []Identity, possibleKeys ...string) Evidence {
	return Recall([]digest.Digest{someRelease}, verified, stated, possibleKeys)
}

func TestDecide(t *testing.T) {
	var (
		wantsAlice  = vouched(trusting(alice))
		wantsBob    = vouched(trusting(bob))
		wantsEither = vouched(trusting(alice, bob))
		anything    = vouched(unsignedRule)
		notBob      = denying(denialOf(bob))
		notTheKey   = denying(denialOf(someKey))

		byAlice, byBob = verifiedBy(alice), verifiedBy(bob)
		maybeByTheKey  = Statement{Type: SignatureType, PossibleKeys: []string{"key-sha256:other", someKey.Key}}
		withoutRoot    = failing(statedBy(alice), errNoRoot)
		misfit         = errors.New("it is for another plugin")
	)
	for name, c := range map[string]struct {
		policy   Policy
		evidence Evidence
		want     outcome
	}{
		"no rule, unsigned":                {nil, evidenceOf(), refused},
		"no rule, signed":                  {nil, evidenceOf(byAlice), refused},
		"an empty rule":                    {Policy{vouched(Rule{Prefix: Everything})}, evidenceOf(byAlice), refused},
		"the rule's signer":                {Policy{wantsAlice}, evidenceOf(byAlice), accepted},
		"any one of the rule's signers":    {Policy{wantsEither}, evidenceOf(byBob), accepted},
		"another signer":                   {Policy{wantsAlice}, evidenceOf(byBob), refused},
		"no signature":                     {Policy{wantsAlice}, evidenceOf(), refused},
		"a signer that is only stated":     {Policy{wantsAlice}, evidenceOf(statedBy(alice)), refused},
		"a signature that does not fit":    {Policy{wantsAlice}, evidenceOf(failing(byAlice, misfit)), refused},
		"a good one beside a bad one":      {Policy{wantsAlice}, evidenceOf(Statement{Err: errMalformed}, byAlice), accepted},
		"an attestation":                   {Policy{wantsAlice}, evidenceOf(attestedBy(alice)), refused},
		"unsigned, where that is allowed":  {Policy{anything}, evidenceOf(), accepted},
		"a stranger, where unsigned is":    {Policy{anything}, evidenceOf(statedBy(carol)), accepted},
		"two levels, both met":             {Policy{wantsAlice, wantsBob}, evidenceOf(byAlice, byBob), accepted},
		"two levels, only the first met":   {Policy{wantsAlice, wantsBob}, evidenceOf(byAlice), refused},
		"two levels, only the second met":  {Policy{wantsAlice, wantsBob}, evidenceOf(byBob), refused},
		"one level does not loosen others": {Policy{wantsAlice, anything}, evidenceOf(), refused},
		"one level rejects":                {Policy{wantsAlice, vouched(rejectRule)}, evidenceOf(byAlice), refused},

		"a tightening signer admits nothing":    {Policy{tightening(trusting(alice))}, evidenceOf(byAlice), refused},
		"a tightening exception admits nothing": {Policy{tightening(unsignedRule)}, evidenceOf(), refused},
		"a tightening rule must be met":         {Policy{anything, tightening(trusting(alice))}, evidenceOf(), refused},
		"a tightening rule that is met":         {Policy{anything, tightening(trusting(alice))}, evidenceOf(byAlice), accepted},

		"a denied digest":                     {Policy{wantsAlice, denying(Denial{Digest: someRelease})}, evidenceOf(byAlice), denied},
		"a denied manifest under an index":    {Policy{anything, denying(Denial{Digest: childRelease})}, evidenceOf(), denied},
		"a denial of another digest":          {Policy{anything, denying(Denial{Digest: digest.FromString("")})}, evidenceOf(), accepted},
		"a trusted signer who is denied":      {Policy{wantsBob, notBob}, evidenceOf(byBob), denied},
		"a good signer beside a denied one":   {Policy{wantsEither, notBob}, evidenceOf(byBob, byAlice), accepted},
		"a denied signer, unsigned allowed":   {Policy{anything, notBob}, evidenceOf(statedBy(bob)), denied},
		"a denied key that may have signed":   {Policy{anything, notTheKey}, evidenceOf(maybeByTheKey), denied},
		"a denied signer who did not sign":    {Policy{anything, notBob}, evidenceOf(statedBy(alice)), accepted},
		"a denied signer's attestation":       {Policy{anything, notBob}, evidenceOf(attestedBy(bob)), accepted},
		"a trusted signer outweighs a denial": {Policy{anything, wantsAlice, notBob}, evidenceOf(statedBy(bob), byAlice), accepted},
		"so does one verified by the caller":  {Policy{anything, notBob}, evidenceOf(statedBy(bob), byAlice), accepted},
		"a stated signer outweighs nothing":   {Policy{anything, notBob}, evidenceOf(statedBy(bob), statedBy(alice)), denied},
		"an attestation outweighs nothing":    {Policy{anything, notBob}, evidenceOf(statedBy(bob), attestedBy(alice)), denied},
		"a checkout's signer outweighs nothing": {
			Policy{anything, tightening(trusting(alice)), notBob}, evidenceOf(statedBy(bob), byAlice), denied,
		},
		"a signer of both the checkout and the user does": {
			Policy{anything, tightening(trusting(alice)), wantsAlice, notBob}, evidenceOf(statedBy(bob), byAlice), accepted,
		},

		"incomplete, nothing found":           {Policy{wantsAlice}, partly(), unchecked},
		"incomplete, a stranger found":        {Policy{wantsAlice}, partly(statedBy(bob)), unchecked},
		"incomplete, the signer found":        {Policy{wantsAlice}, partly(byAlice), accepted},
		"incomplete, but vouched for":         {Policy{wantsAlice, notBob}, partly(byAlice), accepted},
		"incomplete, where no signer matters": {Policy{anything}, partly(), accepted},
		"incomplete, a signer is denied":      {Policy{anything, notBob}, partly(), unchecked},
		"incomplete, a key is denied":         {Policy{anything, notTheKey}, partly(), unchecked},
		"incomplete, a digest is denied":      {Policy{anything, denying(Denial{Digest: digest.FromString("")})}, partly(), accepted},
		"incomplete, a denial is mistaken":    {Policy{anything, denying(Denial{Identity: "reviewer@1.2.0"})}, partly(), accepted},
		"incomplete, a checkout's signer":     {Policy{anything, tightening(trusting(alice)), notBob}, partly(byAlice), unchecked},
		"incomplete and rejected":             {Policy{vouched(rejectRule)}, partly(), refused},
		// It is not "denied", which would let a range go on to an older release.
		"incomplete, a denied signer found": {Policy{wantsAlice, notBob}, partly(statedBy(bob)), refused},

		"no trust root":                       {Policy{wantsAlice}, evidenceOf(withoutRoot), unchecked},
		"no trust root, and another suffices": {Policy{wantsEither}, evidenceOf(withoutRoot, byBob), accepted},

		"recorded as verified":         {Policy{wantsAlice}, recalled([]Identity{alice}, nil), accepted},
		"recorded as stated":           {Policy{wantsAlice}, recalled(nil, []Identity{alice}), refused},
		"recorded as a possible key":   {Policy{vouched(trusting(someKey))}, recalled(nil, nil, someKey.Key), refused},
		"recorded, and denied since":   {Policy{wantsBob, notBob}, recalled([]Identity{bob}, nil), denied},
		"recorded as stated, denied":   {Policy{anything, notBob}, recalled(nil, []Identity{bob}), denied},
		"recorded as possible, denied": {Policy{anything, notTheKey}, recalled(nil, nil, someKey.Key), denied},
	} {
		verdict, err := c.policy.For(reviewer).Decide(c.evidence)
		if got := outcomeOf(err); got != c.want {
			t.Errorf("%s: %s (%v), want %s", name, got, err, c.want)
		}
		if err != nil && !reflect.DeepEqual(verdict, Verdict{}) {
			t.Errorf("%s: an error came with the verdict %+v", name, verdict)
		}
	}
}

func TestAVerdictSaysHowEachRuleWasMet(t *testing.T) {
	policy := Policy{vouched(unsignedRule), vouched(trusting(alice, bob)), denying(denialOf(carol))}
	demand := policy.For(reviewer)
	verdict := must.Get(demand.Decide(evidenceOf(
		verifiedBy(carol), statedBy(someKey), attestedBy(alice), verifiedBy(bob), verifiedBy(alice), verifiedBy(bob))))

	want := []Decision{
		{Applied: demand.Rules[0]},
		{Applied: demand.Rules[1], Signer: bob, Signature: verifiedBy(bob).Manifest},
	}
	if !reflect.DeepEqual(verdict.Decisions, want) {
		t.Errorf("got %+v, want %+v", verdict.Decisions, want)
	}
	if got := verdict.Signers(); !slices.Equal(got, []Identity{bob, alice}) {
		t.Errorf("the signers are %v", got)
	}
}

func TestARefusalGivesItsReasonAndRemedy(t *testing.T) {
	wantsAlice := vouched(trusting(alice))
	systemWantsAlice := Level{Scope: System, Source: "/etc/trust.toml", Rules: wantsAlice.Rules}
	for _, c := range []struct {
		policy   Policy
		evidence Evidence
		says     string
	}{
		{nil, evidenceOf(), "accept it as it is with --allow-unsigned"},
		{Policy{wantsAlice}, evidenceOf(), "it has no signature\n  wanted: " + alice.String()},
		{Policy{wantsAlice}, evidenceOf(), "make it with plugship mirror"},
		{Policy{wantsAlice}, evidenceOf(statedBy(bob)), "signed by: " + bob.String()},
		{Policy{wantsAlice}, evidenceOf(statedBy(bob)), "plugship trust add ghcr.io/acme/reviewer --identity"},
		{Policy{systemWantsAlice}, evidenceOf(statedBy(someKey)), "plugship trust add --system ghcr.io/acme/reviewer --key"},
		{Policy{}.With(trusting(alice), "the flags"), evidenceOf(statedBy(bob)), "name that signer, or none, in the flags"},
		{Policy{wantsAlice}, evidenceOf(attestedBy(alice)), "an attestation of type https://slsa.dev/provenance/v1"},
		{Policy{wantsAlice}, evidenceOf(Statement{Err: errMalformed}), "does not count: it is malformed"},
		{Policy{wantsAlice, denying(denialOf(alice))}, evidenceOf(verifiedBy(alice)), "is denied in denials.toml"},
		{Policy{tightening(unsignedRule)}, evidenceOf(), "once you have run plugship sync there"},
		{Policy{tightening(rejectRule)}, evidenceOf(), "plugship trust add --project ghcr.io/acme/reviewer"},
		{Policy{wantsAlice}, recalled(nil, nil), "it was not verified against that\n  pull it again"},
		{nil, recalled(nil, nil), "no rule admits it"},
		{Policy{wantsAlice, denying(denialOf(alice))}, recalled([]Identity{alice}, nil), "is denied in denials.toml"},
	} {
		_, err := c.policy.For(reviewer).Decide(c.evidence)
		wantRefusal(t, c.says, err, c.says)
	}
}

func TestScreen(t *testing.T) {
	notThatRelease := denying(Denial{Digest: someRelease})
	for name, c := range map[string]struct {
		policy  Policy
		digests []digest.Digest
		want    outcome
	}{
		"no rule is for Decide to refuse": {nil, nil, accepted},
		"so is a missing signature":       {Policy{vouched(trusting(alice))}, nil, accepted},
		"a rule that allows unsigned":     {Policy{vouched(unsignedRule)}, nil, accepted},
		"a rule that rejects":             {Policy{vouched(rejectRule)}, nil, refused},
		"a rule that names nobody":        {Policy{vouched(Rule{Prefix: Everything})}, nil, refused},
		"a checkout that rejects":         {Policy{vouched(unsignedRule), tightening(rejectRule)}, nil, refused},
		"a denied digest":                 {Policy{notThatRelease}, []digest.Digest{childRelease, someRelease}, denied},
		"another digest":                  {Policy{notThatRelease}, []digest.Digest{childRelease}, accepted},
		"a digest that is not known yet":  {Policy{denying(denialOf(bob))}, []digest.Digest{""}, accepted},
		// No other release of the repository would do either.
		"rejected and denied": {Policy{notThatRelease, vouched(rejectRule)}, []digest.Digest{someRelease}, refused},
	} {
		if got := outcomeOf(c.policy.For(reviewer).Screen(c.digests...)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestDerivedDemands(t *testing.T) {
	var (
		noRule     = Policy{}.For(reviewer)
		anything   = Policy{vouched(unsignedRule)}.For(reviewer)
		wantsAlice = Policy{vouched(trusting(alice))}.For(reviewer)
		alsoBob    = Applied{Rule: trusting(bob)}

		unsigned, byAlice, byBob = evidenceOf(), evidenceOf(verifiedBy(alice)), evidenceOf(verifiedBy(bob))
		byBoth                   = evidenceOf(verifiedBy(alice), verifiedBy(bob))
	)
	for name, c := range map[string]struct {
		demand   Demand
		evidence Evidence
		want     outcome
	}{
		"And wants the new rule":         {wantsAlice.And(alsoBob), byAlice, refused},
		"And keeps the old rule":         {wantsAlice.And(alsoBob), byBob, refused},
		"And is met by both":             {wantsAlice.And(alsoBob), byBoth, accepted},
		"And admits nothing":             {noRule.And(alsoBob), byBob, refused},
		"SignedBy nobody":                {anything.SignedBy(nil, "the lock"), unsigned, accepted},
		"SignedBy wants a signature":     {anything.SignedBy([]Identity{bob}, "the lock"), unsigned, refused},
		"SignedBy wants that signer":     {wantsAlice.SignedBy([]Identity{bob}, "the lock"), byAlice, refused},
		"SignedBy takes any one":         {anything.SignedBy([]Identity{alice, bob}, "the lock"), byBob, accepted},
		"SignedBy admits nothing":        {noRule.SignedBy([]Identity{bob}, "the lock"), byBob, refused},
		"OrUnsigned, with no rule":       {noRule.OrUnsigned(), unsigned, accepted},
		"OrUnsigned lifts no rule":       {wantsAlice.OrUnsigned(), unsigned, refused},
		"OrUnsigned lifts no tightening": {noRule.And(alsoBob).OrUnsigned(), unsigned, refused},
		"OrUnsigned, a tightening met":   {noRule.And(alsoBob).OrUnsigned(), byBob, accepted},
		"OrUnsigned lifts no rejection":  {Policy{tightening(rejectRule)}.For(reviewer).OrUnsigned(), unsigned, refused},
		"OrUnsigned lifts no denial":     {Policy{denying(denialOf(bob))}.Denials().OrUnsigned(), byBob, denied},
		"Denials has no rule":            {Policy{vouched(rejectRule)}.Denials().OrUnsigned(), unsigned, accepted},
	} {
		if _, err := c.demand.Decide(c.evidence); outcomeOf(err) != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
	if rules := wantsAlice.OrUnsigned().Rules; len(rules) != 1 {
		t.Errorf("beside a rule that admits, OrUnsigned gave %v", rules)
	}
	if anything.WantsSignature() || !anything.And(alsoBob).WantsSignature() {
		t.Error("a signature is wanted exactly if some rule names a signer")
	}
	if got := wantsAlice.And(alsoBob).Signers(); !slices.Equal(got, Signers([]Identity{alice, bob})) {
		t.Errorf("the signers are %v", got)
	}
}

func TestDerivedDemandsShareNoRules(t *testing.T) {
	base := Demand{Rules: make([]Applied, 0, 8)}
	first, second := base.And(Applied{Source: "first"}), base.And(Applied{Source: "second"})
	base.OrUnsigned()
	if first.Rules[0].Source != "first" || second.Rules[0].Source != "second" {
		t.Errorf("got %+v and %+v", first.Rules, second.Rules)
	}
}

func workflowAt(gitRef string) Identity {
	const home = "https://github.com/acme/tools"
	return Identity{Subject: home + "/.github/workflows/release.yml@refs/" + gitRef, Issuer: GitHubIssuer, Source: home}
}

func TestThresholds(t *testing.T) {
	var (
		atAcme    = Signer{IdentityPattern: `.*@acme\.example`, Issuer: someIssuer}
		anyone    = Signer{IdentityPattern: `.*`, Issuer: someIssuer}
		workflows = []Signer{{GitHub: "acme/tools"}, {IdentityPattern: `.*`, Issuer: GitHubIssuer}}
		three     = Signers([]Identity{alice, bob, carol})
	)
	for name, c := range map[string]struct {
		signers []Signer
		signed  []Identity
		want    int
	}{
		"nobody":                            {three, nil, 0},
		"a stranger":                        {three, []Identity{someKey}, 0},
		"two of three":                      {three, []Identity{carol, someKey, alice}, 2},
		"all three":                         {three, []Identity{alice, bob, carol}, 3},
		"one person, twice":                 {three, []Identity{alice, alice}, 1},
		"one person, listed twice":          {Signers([]Identity{alice, alice}), []Identity{alice, alice}, 1},
		"one person, two patterns":          {[]Signer{atAcme, anyone}, []Identity{alice, alice}, 1},
		"one pattern, two people":           {[]Signer{atAcme, carol.Signer()}, []Identity{alice, bob}, 1},
		"two patterns, two people":          {[]Signer{atAcme, anyone}, []Identity{alice, bob}, 2},
		"one workflow, on two git tags":     {workflows, []Identity{workflowAt("tags/v1"), workflowAt("tags/v2")}, 1},
		"a pattern is left to who needs it": {[]Signer{atAcme, alice.Signer()}, []Identity{alice, bob}, 2},
		"two make way in turn":              {[]Signer{anyone, atAcme, alice.Signer()}, []Identity{alice, bob, carol}, 3},
	} {
		var statements []Statement
		for _, id := range c.signed {
			statements = append(statements, verifiedBy(id))
		}
		if got := len(countSigners(c.signers, statements)); got != c.want {
			t.Errorf("%s: counted %d, want %d", name, got, c.want)
		}
		for threshold := 1; threshold <= 3; threshold++ {
			demand := Policy{}.With(Rule{Signers: c.signers, Threshold: threshold}, "the test").For(reviewer)
			verdict, err := demand.Decide(evidenceOf(statements...))
			if (err == nil) != (threshold <= c.want) || (err == nil && len(verdict.Decisions) != threshold) {
				t.Errorf("%s, with a threshold of %d: got %d decisions and %v", name, threshold, len(verdict.Decisions), err)
			}
		}
	}
}

func TestWhatEvidenceLists(t *testing.T) {
	attested := attestedBy(carol)
	attested.PossibleKeys = []string{"of an attestation"}
	stated := statedBy(bob)
	stated.PossibleKeys = []string{"of a signature"}
	e := evidenceOf(verifiedBy(alice), attested, stated, verifiedBy(alice), Statement{Err: errMalformed})

	got := fmt.Sprint(e.Stated(), e.Verified(), e.PossibleKeys())
	if want := fmt.Sprint([]Identity{alice, bob}, []Identity{alice}, stated.PossibleKeys); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if e := recalled(nil, nil); len(e.Statements) > 0 {
		t.Errorf("an unsigned release is recalled with %+v", e.Statements)
	}
}
