package release

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

const repository = "ghcr.io/acme/reviewer"

var (
	alice = verify.Identity{Subject: "alice@acme.example", Issuer: "https://id.example"}
	bob   = verify.Identity{Subject: "bob@acme.example", Issuer: "https://id.example"}

	someDigest = digest.FromString("release")
	pinned     = "@" + someDigest.String()

	anything = verify.Level{Scope: verify.User, Rules: []verify.Rule{{Prefix: verify.Everything, AllowUnsigned: true}}}
)

func trusting(ids ...verify.Identity) verify.Level {
	return verify.Level{Scope: verify.User, Rules: []verify.Rule{{Prefix: verify.Everything, Signers: verify.Signers(ids)}}}
}

func denying(denials ...verify.Denial) verify.Level { return verify.Level{Denials: denials} }

// asking is a request for the repository with a tag, a digest or a range. With no levels, it trusts alice.
func asking(suffix string, levels ...verify.Level) Request {
	if len(levels) == 0 {
		levels = []verify.Level{trusting(alice)}
	}
	r := must.Get(ref.Parse(repository + suffix))
	return Request{Ref: r, Demand: verify.Policy(levels).For(r)}
}

func (r Request) expecting(name string) Request {
	r.Name = name
	return r
}

func reviewerAt(version string) Labels {
	return Labels{Known: true, Name: "reviewer", Version: version}
}

func imageAt(imageTag, pluginVersion string) Labels {
	return Labels{Known: true, Name: "reviewer", Version: pluginVersion, ImageTag: imageTag}
}

func signature(id verify.Identity, repository, version string) verify.Statement {
	claim := verify.Claim{Repository: repository, Version: version}
	return verify.Statement{Type: verify.SignatureType, Signer: id, Verified: true, Claim: claim}
}

func evidenceOf(statements ...verify.Statement) verify.Evidence {
	return verify.Evidence{Digests: []digest.Digest{someDigest}, Statements: statements}
}

// signedAs is alice's signatures for the repository, one for each version.
func signedAs(versions ...string) verify.Evidence {
	e := evidenceOf()
	for _, version := range versions {
		e.Statements = append(e.Statements, signature(alice, repository, version))
	}
	return e
}

// summary is what a caller can tell from the result of [Accept].
func summary(accepted Accepted, err error) string {
	switch {
	case err == nil:
		return strings.TrimSpace("accepted " + accepted.Rank)
	case !errors.Is(err, fault.Untrusted):
		return "could not check"
	case errors.Is(err, errOtherVersion):
		return "not wanted"
	case errors.Is(err, verify.ErrDenied):
		return "denied"
	}
	return "refused"
}

func TestAccept(t *testing.T) {
	var (
		signed, unsigned = signedAs(""), evidenceOf()
		another          = Labels{Known: true, Name: "deploy", Version: "1.0.0"}
		nameless         = Labels{Known: true, Version: "1.0.0"}
		asDeploy         = evidenceOf(signature(alice, "ghcr.io/acme/deploy", ""))
		deniesIt         = denying(verify.Denial{Digest: someDigest})
	)
	for name, c := range map[string]struct {
		request  Request
		tag      string
		labels   Labels
		evidence verify.Evidence
		want     string
	}{
		"a version":                 {asking(":1.2.0"), "1.2.0", reviewerAt("1.2.0"), signed, "accepted 1.2.0"},
		"a version with a v":        {asking(":v1.2.0"), "v1.2.0", reviewerAt("1.2.0"), signed, "accepted 1.2.0"},
		"a digest":                  {asking(pinned), "", reviewerAt("1.2.0"), signed, "accepted 1.2.0"},
		"a moving tag":              {asking(":stable"), "stable", reviewerAt("1.2.0"), signed, "accepted 1.2.0"},
		"unsigned":                  {asking(":1.2.0"), "1.2.0", reviewerAt("1.2.0"), unsigned, "refused"},
		"unsigned, and allowed":     {asking(":1.2.0", anything), "1.2.0", reviewerAt("1.2.0"), unsigned, "accepted 1.2.0"},
		"denied":                    {asking("@^1", anything, deniesIt), "1.2.0", reviewerAt("1.2.0"), signed, "denied"},
		"a moved version":           {asking(":2.0.0"), "2.0.0", reviewerAt("1.0.0"), signed, "refused"},
		"a moved version, unsigned": {asking(":2.0.0", anything), "2.0.0", reviewerAt("1.0.0"), unsigned, "refused"},
		"a moved minor tag":         {asking("@^1"), "1.3", reviewerAt("1.2.0"), signed, "refused"},

		"a minor tag in the range":       {asking("@^1"), "1.2", reviewerAt("1.2.9"), signed, "accepted 1.2.9"},
		"a minor tag beyond the range":   {asking("@<=1.2.3"), "1.2", reviewerAt("1.2.9"), signed, "not wanted"},
		"the same, whoever signed":       {asking("@<=1.2.3"), "1.2", reviewerAt("1.2.9"), unsigned, "not wanted"},
		"a prerelease under a minor tag": {asking(""), "1.2", reviewerAt("1.2.0-rc.1"), signed, "not wanted"},
		"the same, asked for by tag":     {asking(":1.2"), "1.2", reviewerAt("1.2.0-rc.1"), signed, "accepted 1.2.0-rc.1"},
		"a prerelease under its tag":     {asking(""), "1.2.0-rc.1", reviewerAt("1.2.0-rc.1"), signed, "accepted 1.2.0-rc.1"},
		"a prerelease under latest":      {asking(""), "latest", reviewerAt("1.2.0-rc.1"), signed, "accepted 1.2.0-rc.1"},

		"no version anywhere":            {asking(""), "latest", reviewerAt(""), signed, "accepted"},
		"a version in the tag alone":     {asking("@^1"), "1.2.0", reviewerAt(""), signed, "accepted 1.2.0"},
		"the highest signed version":     {asking(""), "latest", reviewerAt(""), signedAs("1.0.0", "3.0.0", "2.0.0"), "accepted 3.0.0"},
		"signed as another version":      {asking(":2.0.0"), "2.0.0", reviewerAt(""), signedAs("1.0.0"), "refused"},
		"signed as this and another":     {asking(":1.0.0"), "1.0.0", reviewerAt(""), signedAs("2.0.0", "1.0.0"), "accepted 1.0.0"},
		"signed as one beyond the range": {asking("@<=1.2.3"), "1.2", reviewerAt(""), signedAs("1.2.9"), "not wanted"},
		"its own version comes first":    {asking(""), "latest", reviewerAt("1.0.0"), signedAs("9.0.0"), "accepted 1.0.0"},

		"an image goes by its own version": {asking("@^3"), "3.1.0", imageAt("3.1.0", "1.0.0"), signed, "accepted 3.1.0"},
		"an image under its minor tag":     {asking("@^3"), "3.1", imageAt("3.1.4", "1.0.0"), signed, "accepted 3.1.4"},
		"an image under latest":            {asking(""), "latest", imageAt("3.1.4", "1.0.0"), signed, "accepted 3.1.4"},
		"an image beyond the range":        {asking("@<=3.1.2"), "3.1", imageAt("3.1.4", "1.0.0"), signed, "not wanted"},
		"an image under another version":   {asking("@^4"), "4.0.0", imageAt("3.1.0", "1.0.0"), signed, "not wanted"},
		"an image with no version":         {asking(":edge"), "edge", imageAt("edge", "1.0.0"), signed, "accepted 1.0.0"},
		"the same, under a version":        {asking(":4.0.0"), "4.0.0", imageAt("edge", "1.0.0"), signed, "refused"},

		"another plugin":               {asking(":1.0.0"), "1.0.0", another, asDeploy, "refused"},
		"another plugin, expected":     {asking(":1.0.0").expecting("deploy"), "1.0.0", another, asDeploy, "accepted 1.0.0"},
		"not the expected plugin":      {asking(":1.0.0").expecting("deploy"), "1.0.0", reviewerAt("1.0.0"), signed, "refused"},
		"the same, unsigned":           {asking(":1.0.0", anything).expecting("lint"), "1.0.0", another, unsigned, "refused"},
		"nameless, signed as expected": {asking(":1.0.0").expecting("deploy"), "1.0.0", nameless, asDeploy, "accepted 1.0.0"},
		"nameless, signed otherwise":   {asking(":1.0.0").expecting("lint"), "1.0.0", nameless, asDeploy, "refused"},

		"not unpacked yet":           {asking(":1.0.0").expecting("lint"), "1.0.0", Labels{}, asDeploy, "accepted 1.0.0"},
		"not unpacked, and unsigned": {asking(":1.0.0"), "1.0.0", Labels{}, unsigned, "refused"},
		// Its version may yet turn out to be 1.2.9 or higher.
		"not unpacked, after a pull": {asking("@^1").after("1.2=1.2.9"), "1.2", Labels{}, signed, "accepted 1.2"},

		"a step back":        {asking("@^1").after("1.2=1.2.9"), "1.2", reviewerAt("1.2.0"), signed, "refused"},
		"a signed step back": {asking(":latest").after("latest=2.0.0"), "latest", reviewerAt(""), signedAs("1.0.0"), "refused"},
		"a step forward":     {asking("@^1").after("1.2=1.2.0"), "1.2", reviewerAt("1.2.9"), signed, "accepted 1.2.9"},
	} {
		accepted, err := Accept(c.request, c.tag, c.labels, c.evidence)
		if got := summary(accepted, err); got != c.want {
			t.Errorf("%s: %s (%v), want %s", name, got, err, c.want)
		}
	}
}

func TestWhichPluginASignatureIsFor(t *testing.T) {
	const layout = "oci:/srv/reviewer"
	for name, c := range map[string]struct {
		reference, expected, declared, signed string
		says                                  string
	}{
		"named as the repository":           {repository, "", "reviewer", "quay.io/x/other", ""},
		"named so in other letters":         {repository, "", "Reviewer", "", ""},
		"signed for the repository":         {repository, "", "other", repository, ""},
		"signed for it before a mirror":     {"mirror.example/x/reviewer", "", "", repository, ""},
		"named and signed as another":       {repository, "", "deploy", "ghcr.io/acme/ship", `plugin "deploy"`},
		"named as another, signed for none": {repository, "", "deploy", "", "add --name deploy"},
		"nameless, signed as another":       {repository, "", "", "ghcr.io/acme/deploy", "add --name deploy"},
		"signed for a longer name":          {repository, "", "", "ghcr.io/acme/my-reviewer", "add --name my-reviewer"},
		"nothing says which it is":          {repository, "", "", "", "neither it nor the plugin says"},

		"expected, and named so":           {repository, "deploy", "deploy", "ghcr.io/acme/ship", ""},
		"expected, and signed so":          {repository, "Deploy", "", "ghcr.io/acme/deploy", ""},
		"expected, signed for here":        {repository, "deploy", "", repository, ""},
		"expected, and not contradicted":   {repository, "deploy", "", "", ""},
		"expected, and signed as another":  {repository, "deploy", "", "ghcr.io/acme/lint", `plugin "lint"`},
		"a whole layout promises no name":  {layout, "", "deploy", "ghcr.io/acme/deploy", ""},
		"its folder's name proves nothing": {layout, "deploy", "", repository, `plugin "reviewer"`},
		"a repository in a layout does":    {layout + "//lint", "", "deploy", "ghcr.io/acme/deploy", `plugin "deploy"`},
	} {
		request := Request{Ref: must.Get(ref.Parse(c.reference)), Name: c.expected}
		err := CheckClaim(request, "latest", Labels{Known: true, Name: c.declared}, verify.Claim{Repository: c.signed})
		wantError(t, name, err, c.says)
	}
}

func TestWhichVersionASignatureIsFor(t *testing.T) {
	for name, c := range map[string]struct {
		tag    string
		labels Labels
		signed string
		says   string
	}{
		"that of its tag":              {"1.2.0", reviewerAt(""), "1.2.0", ""},
		"one under its minor tag":      {"1.2", reviewerAt(""), "1.2.9", ""},
		"any under a name":             {"latest", reviewerAt(""), "1.2.9", ""},
		"none":                         {"1.2.0", reviewerAt(""), "", ""},
		"another":                      {"2.0.0", reviewerAt(""), "1.2.0", `for version "1.2.0", not for tag 2.0.0`},
		"another, before unpacking":    {"2.0.0", Labels{}, "1.2.0", "not for tag 2.0.0"},
		"the plugin states its own":    {"2.0.0", reviewerAt("2.0.0"), "1.2.0", ""},
		"the image states its own tag": {"2.0.0", imageAt("2.0.0", ""), "1.2.0", ""},
	} {
		wantError(t, name, CheckClaim(asking(""), c.tag, c.labels, verify.Claim{Repository: repository, Version: c.signed}), c.says)
	}
}

// wantError wants one that says so or, if says is empty, none.
func wantError(t *testing.T, name string, err error, says string) {
	t.Helper()
	if (err == nil) != (says == "") || (err != nil && !strings.Contains(err.Error(), says)) {
		t.Errorf("%s: got %v, want %q", name, err, says)
	}
}

func TestDiscountMarksOnlyVerifiedSignatures(t *testing.T) {
	misfit := signature(alice, repository, "1.0.0")
	forged, attestation := misfit, misfit
	forged.Verified, forged.Err = false, errors.New("it is forged")
	attestation.Type = "https://slsa.dev/provenance/v1"
	given := evidenceOf(misfit, forged, attestation)

	got := Discount(asking(""), "2.0.0", reviewerAt(""), given).Statements
	if got[0].Err == nil || !reflect.DeepEqual(got[1:], given.Statements[1:]) {
		t.Errorf("got %+v", got)
	}
	if given.Statements[0].Err != nil {
		t.Error("the caller's evidence was changed")
	}
}

func TestTheNameAndVersionsOfARelease(t *testing.T) {
	for name, c := range map[string]struct {
		expected, tag string
		labels        Labels
		signed        []string
		want          string
		versions      []string
	}{
		"its own":             {"x", "1.2.0", Labels{Name: "own", Version: "1.2"}, []string{"9.0.0"}, "own 1.2", []string{"1.2"}},
		"as asked for":        {"x", "v1.2.0_b", Labels{}, []string{"1.2.0"}, "x 1.2.0+b", []string{"", "1.2.0", "1.2.0+b"}},
		"as signed":           {"", "latest", Labels{}, []string{"2.0.0", "1.0.0"}, "reviewer 2.0.0", []string{"", "1.0.0", "2.0.0"}},
		"a tag that may move": {"", "1.2", Labels{}, nil, "reviewer ", []string{""}},
	} {
		r := &Release{Request: asking("").expecting(c.expected), Resolved: &Resolved{Tag: c.tag}, labels: c.labels}
		r.Verdict.Accepted = signedAs(c.signed...).Statements
		r.SignedAs = signedVersion(r.Verdict.Accepted)
		if got := r.Name() + " " + r.Version(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if got := slices.Compact(slices.Sorted(slices.Values(r.Versions()))); !slices.Equal(got, c.versions) {
			t.Errorf("%s: a lock may say %q, want %q", name, got, c.versions)
		}
	}
}

func TestWhatTheUsersOwnRulesAdmit(t *testing.T) {
	byAlice, byBob := signature(alice, repository, ""), signature(bob, repository, "")
	stated := byAlice
	stated.Verified = false
	notAlice := denying(verify.Denial{Identity: alice.Subject})
	for name, c := range map[string]struct {
		own      verify.Policy
		evidence verify.Evidence
		admitted bool
		signers  []verify.Identity
	}{
		"no rule":                    {nil, evidenceOf(byBob), false, nil},
		"the user's signer":          {verify.Policy{trusting(alice)}, evidenceOf(byBob, byAlice), true, []verify.Identity{alice}},
		"only the checkout's signer": {verify.Policy{trusting(alice)}, evidenceOf(byBob), false, nil},
		"the user's signer, stated":  {verify.Policy{trusting(alice)}, evidenceOf(byBob, stated), false, nil},
		"signed as another version":  {verify.Policy{trusting(alice)}, signedAs("9.0.0"), false, nil},
		"unsigned is enough":         {verify.Policy{anything}, evidenceOf(byBob), true, nil},
		"a denial is not outweighed": {verify.Policy{anything, notAlice}, evidenceOf(byBob, stated), false, nil},
	} {
		r := &Release{Request: asking("", trusting(bob)), Resolved: &Resolved{Tag: "1.0.0"}, labels: reviewerAt("")}
		r.Request.ownDemand = c.own.For(r.Request.Ref)
		r.found.Evidence = c.evidence
		before := slices.Clone(c.evidence.Statements)
		if signers, admitted := r.OwnSigners(); admitted != c.admitted || !slices.Equal(signers, c.signers) {
			t.Errorf("%s: got %v, %v", name, signers, admitted)
		}
		if !reflect.DeepEqual(r.Evidence().Statements, before) {
			t.Errorf("%s: the evidence was changed", name)
		}
	}
}
