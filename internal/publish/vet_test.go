package publish

import (
	"errors"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func TestVet(t *testing.T) {
	var (
		d            = digest.FromString("release")
		deniedDigest = digest.FromString("denied")
		alice        = verify.Identity{Subject: "alice@acme.example"}
		former       = verify.Identity{Subject: "former@acme.example"}
		policy       = verify.Policy{{Denials: []verify.Denial{{Digest: deniedDigest}, {Identity: former.Subject}}}}
	)
	const elsewhere = "ghcr.io/acme/deploy"
	byTag, byDigest := repository+":1.0.0", repository+"@"+d.String()

	stated := func(id verify.Identity, repository, version string) verify.Statement {
		return verify.Statement{Type: verify.SignatureType, Signer: id, Claim: verify.Claim{Repository: repository, Version: version}}
	}
	verified := func(repository string) verify.Statement {
		s := stated(alice, repository, "")
		s.Verified = true
		return s
	}
	holding := func(name, version string, statements ...verify.Statement) subject {
		return subject{
			tag:      "1.0.0",
			labels:   release.Labels{Known: true, Name: name, Version: version},
			evidence: verify.Evidence{Digests: []digest.Digest{d}, Statements: statements},
		}
	}
	image := holding("deploy", "1.0.0")
	image.isImage = true
	denied := holding("reviewer", "1.0.0")
	denied.evidence.Digests = append(denied.evidence.Digests, deniedDigest)
	attestation := stated(alice, elsewhere, "")
	attestation.Type = "https://slsa.dev/provenance/v1"

	vetAt := func(reference, expected string, s subject) error {
		return vet(release.Request{Ref: must.Get(ref.Parse(reference)), Name: expected, Demand: policy.Denials().OrUnsigned()}, s)
	}
	for name, c := range map[string]struct {
		reference, expected string
		subject             subject
		says                string
	}{
		"what the reference names":      {byTag, "", holding("Reviewer", "1.0.0"), ""},
		"what states nothing":           {byTag, "", holding("", ""), ""},
		"a moved tag":                   {byTag, "", holding("reviewer", "0.9.0"), "the tag was moved"},
		"a moved tag beside the digest": {byTag + "@" + d.String(), "", holding("reviewer", "0.9.0"), "the tag was moved"},

		"another plugin":                   {byTag, "", holding("deploy", "1.0.0"), `the plugin "deploy"`},
		"another plugin, by digest":        {byDigest, "", holding("deploy", "1.0.0"), ""},
		"another plugin, expected":         {byTag, "deploy", holding("deploy", "1.0.0"), ""},
		"not the expected plugin":          {byTag, "deploy", holding("reviewer", "1.0.0"), `the plugin "reviewer"`},
		"any plugin in an image":           {byTag, "", image, ""},
		"an image with the wrong plugin":   {byTag, "lint", image, `the plugin "deploy"`},
		"any plugin in a whole layout":     {"oci:/srv/store:1.0.0", "", holding("deploy", "1.0.0"), ""},
		"another plugin, signed for here":  {byTag, "", holding("deploy", "1.0.0", verified(repository)), ""},
		"the same, but not verified":       {byTag, "", holding("deploy", "1.0.0", stated(alice, repository, "")), `"deploy"`},
		"another plugin, signed elsewhere": {byTag, "", holding("deploy", "1.0.0", verified(elsewhere)), `"deploy"`},

		"nameless, and only said to be for here": {
			byTag, "", holding("", "", verified(elsewhere), stated(alice, repository, "1.0.0")), "it was signed as",
		},
		"nameless, signed for here":    {byTag, "", holding("", "", stated(alice, repository, "1.0.0")), ""},
		"nameless, signed for nowhere": {byTag, "", holding("", "", stated(alice, "", "")), ""},
		"nameless, signed elsewhere":   {byTag, "", holding("", "", stated(alice, elsewhere, "")), `signed as "` + elsewhere + `"`},
		"nameless, attested elsewhere": {byTag, "", holding("", "", attestation), ""},
		"signed as another version":    {byTag, "", holding("reviewer", "", stated(alice, repository, "0.9.0")), "reviewer 0.9.0"},

		"a denied signer":            {byTag, "", holding("reviewer", "1.0.0", stated(former, repository, "")), "is denied"},
		"a denied signer, by digest": {byDigest, "", holding("reviewer", "1.0.0", stated(former, repository, "")), ""},
		"a denied and a good signer": {byTag, "", holding("reviewer", "1.0.0", stated(former, repository, ""), verified(repository)), ""},
	} {
		err := vetAt(c.reference, c.expected, c.subject)
		if c.says == "" && err == nil {
			continue
		}
		isRefusal := c.says != "" && errors.Is(err, fault.Untrusted)
		if !isRefusal || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), byDigest) {
			t.Errorf("%s: got %v, want %q and the digest to name", name, err, c.says)
		}
	}

	// Naming the digest is no remedy for these two.
	for _, reference := range []string{byTag, byDigest} {
		if err := vetAt(reference, "", denied); !errors.Is(err, verify.ErrDenied) || strings.Contains(err.Error(), "by digest") {
			t.Errorf("a denied digest at %s: got %v", reference, err)
		}
	}
	unread := holding("reviewer", "1.0.0")
	unread.evidence.Incomplete = errors.New("the registry went away")
	if err := vetAt(byTag, "", unread); err == nil || errors.Is(err, fault.Untrusted) || strings.Contains(err.Error(), "by digest") {
		t.Errorf("with signatures that could not be read, got %v", err)
	}
}
