package verify

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/testing/data"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
)

// withoutCTLog suits the virtual CA, which lists a certificate log and never writes to it.
type withoutCTLog struct{ root.TrustedMaterial }

func (withoutCTLog) CTLogs() map[string]*root.TransparencyLog { return nil }

func TestKeyless(t *testing.T) {
	const who, issuer = "release@acme.example", "https://id.example"
	ours, theirs, release := must.Get(ca.NewVirtualSigstore()), must.Get(ca.NewVirtualSigstore()), digest.FromString("release")
	payload := string(must.Get(Claim{Digest: release}.statement()))
	signed := func(by *ca.VirtualSigstore, who, issuer, payload string) Signature {
		entity := must.Get(by.Attest(who, issuer, []byte(payload)))
		return Signature{entity: entity, Signer: must.Get(statedSigner(entity))}
	}
	check := func(material root.TrustedMaterial, err error, signatures ...Signature) error {
		demand := Policy{}.With(Rule{Signers: []Signer{{Identity: who, Issuer: issuer}}}, "the test").For("ghcr.io/acme/tool")
		_, err = Check{Demand: demand, Digest: release, Root: func() (root.TrustedMaterial, error) { return material, err }}.Run(signatures)
		return err
	}
	good := signed(ours, who, issuer, payload)
	for says, s := range map[string]Signature{
		"--identity release@acme-x.example --issuer":    signed(ours, "release@acme-x.example", issuer, payload),
		"signed by: " + who + " (https://evil.example)": signed(ours, who, "https://evil.example", payload),
		"does not hold under the trust root":            signed(theirs, who, issuer, payload),
		"an attestation of type https://slsa.dev":       signed(ours, who, issuer, strings.Replace(payload, predicateType, "https://slsa.dev", 1)),
		"for another digest":                            signed(ours, who, issuer, string(must.Get(Claim{Digest: digest.FromString("other")}.statement()))),
	} {
		if err := check(withoutCTLog{ours}, nil, s); !errors.Is(err, fault.Untrusted) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		} else if err := check(withoutCTLog{ours}, nil, s, good); err != nil {
			t.Errorf("beside a good one: %v", err)
		}
	}
	if err := check(ours, nil, good); !strings.Contains(fmt.Sprint(err), "signed certificate timestamp") {
		t.Errorf("under a root with a certificate log, got %v", err)
	} else if err := check(nil, errors.New("no route"), good); err == nil || errors.Is(err, fault.Untrusted) {
		t.Errorf("with no root, got %v", err)
	}
}

// The bundle is npm's provenance for sigstore.js 2.0.0, from sigstore-go's test data.
func TestARealPublicBundle(t *testing.T) {
	provenance, public := data.Bundle(t, "sigstore.js@2.0.0-provenance.sigstore.json"), data.TrustedRoot(t, "public-good.json")
	if _, err := must.Get(sigstore.NewVerifier(public, evidence(public)...)).Verify(provenance, sigstore.NewPolicy(sigstore.WithoutArtifactUnsafe(), sigstore.WithoutIdentitiesUnsafe())); err != nil {
		t.Errorf("the public Sigstore does not give the evidence that is demanded: %v", err)
	}
	s := ParseSignature(digest.FromString(""), EmptyConfig().Descriptor, must.Get(provenance.MarshalJSON()))
	if !s.IsAttestation() || s.Signer.Issuer != GitHubIssuer || s.Signer.Source != "https://github.com/sigstore/sigstore-js" {
		t.Errorf("got %+v", s)
	}
}

func TestGitHubShortForm(t *testing.T) {
	const home = "https://github.com/acme/tools"
	for id, want := range map[Identity]bool{
		{Subject: home + "/.github/workflows/release.yml@refs/tags/v1", Source: home, Issuer: GitHubIssuer}:                             true,
		{Subject: home + "/.github/workflows/release.yml@refs/heads/x", Source: home, Issuer: GitHubIssuer}:                             false,
		{Subject: home + "/.github/workflows/release.yml@refs/heads/x@refs/tags/v1", Source: home, Issuer: GitHubIssuer}:                false,
		{Subject: home + "/.github/workflows/release.yml@refs/tags/v1", Source: "https://github.com/evil/caller", Issuer: GitHubIssuer}: false,
		{Subject: home + "-x/.github/workflows/release.yml@refs/tags/v1", Source: home + "-x", Issuer: GitHubIssuer}:                    false,
		{Subject: home + "/.github/workflows/release.yml@refs/tags/v1", Source: home, Issuer: "https://evil.example"}:                   false,
	} {
		if (Signer{GitHub: "Acme/tools"}).Matches(id) != want {
			t.Errorf("%+v: want %v", id, want)
		}
	}
	if (Signer{IdentityPattern: "a@x|b@x", Issuer: "i"}).Matches(Identity{Subject: "a@x.evil", Issuer: "i"}) {
		t.Error("a pattern matched part of an identity")
	}
}

// FuzzPolicy wants a policy that loads to let nothing unsigned through, unless it says so.
func FuzzPolicy(f *testing.F) {
	f.Add("[[rule]]\nprefix = '*'\n[[rule.signer]]\nidentity = 'a'\nissuer = 'b'\n[[deny]]\nidentity = 'c'")
	f.Add("version = 1\n[[rule]]\nprefix = 'a.io/b'\nallow_unsigned = true")
	f.Fuzz(func(t *testing.T, document string) {
		if strings.Contains(strings.ToLower(document), "key_file") {
			t.Skip("it would read whatever file the input names")
		}
		level, err := File{Path: "trust.toml"}.parse([]byte(document))
		if _, refused := (Check{Demand: Policy{level}.For("a.io/b")}).Run(nil); err == nil && refused == nil && !strings.Contains(document, "true") {
			t.Error("an unsigned plugin passes")
		}
	})
}

func keyed(t testing.TB) (Check, []byte) {
	key, release := must.Get(OpenKey(t.Context(), testplugin.KeyFile(t), nil)), digest.FromString("release")
	return Check{Demand: Policy{}.With(Rule{Signers: []Signer{must.Get(key.Signer(t.Context()))}}, "").For(""), Digest: release}, must.Get(key.Sign(t.Context(), Claim{Digest: release}))
}

// FuzzSignature starts from another key's signature, so nothing made of it may pass.
func FuzzSignature(f *testing.F) {
	check, _ := keyed(f)
	_, strangers := keyed(f)
	f.Add(strangers)
	f.Fuzz(func(t *testing.T, bundle []byte) {
		s := ParseSignature(check.Digest, EmptyConfig().Descriptor, bundle)
		if _, err := check.Run([]Signature{s}); err == nil {
			t.Errorf("it passes, as %v, attestation: %v", s.Signer, s.IsAttestation())
		}
	})
}

func BenchmarkKeyVerification(b *testing.B) {
	check, bundle := keyed(b)
	for b.Loop() {
		must.Get(check.Run([]Signature{ParseSignature(check.Digest, EmptyConfig().Descriptor, bundle)}))
	}
}
