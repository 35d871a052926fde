package verify

import (
	"crypto/ecdsa"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/testing/data"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/ref"
)

// withoutCTLog suits the virtual CA, which lists a certificate log and never writes to it.
type withoutCTLog struct{ root.TrustedMaterial }

func (withoutCTLog) CTLogs() map[string]*root.TransparencyLog { return nil }

func TestKeyless(t *testing.T) {
	const who, issuer = "release@acme.example", "https://id.example"
	ours, theirs, release := must.Get(ca.NewVirtualSigstore()), must.Get(ca.NewVirtualSigstore()), digest.FromString("release")
	payload := string(must.Get(Claim{Digest: release}.payload()))
	signed := func(by *ca.VirtualSigstore, who, issuer, payload string) Signature {
		entity := must.Get(by.Attest(who, issuer, []byte(payload)))
		return Signature{entity: entity, signer: must.Get(statedSigner(entity))}
	}
	check := func(material root.TrustedMaterial, err error, signatures ...Signature) error {
		trustRoot := func() (root.TrustedMaterial, error) { return material, err }
		return decideOn(release, Signer{Identity: who, Issuer: issuer}, trustRoot, signatures...)
	}
	good := signed(ours, who, issuer, payload)
	for says, s := range map[string]Signature{
		"--identity release@acme-x.example --issuer":    signed(ours, "release@acme-x.example", issuer, payload),
		"signed by: " + who + " (https://evil.example)": signed(ours, who, "https://evil.example", payload),
		"does not hold under the trust root":            signed(theirs, who, issuer, payload),
		"an attestation of type https://slsa.dev":       signed(ours, who, issuer, strings.Replace(payload, SignatureType, "https://slsa.dev", 1)),
		"for another digest":                            signed(ours, who, issuer, string(must.Get(Claim{Digest: digest.FromString("other")}.payload()))),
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
	if _, err := must.Get(sigstore.NewVerifier(public, requiredProofs(public)...)).Verify(provenance, sigstore.NewPolicy(sigstore.WithoutArtifactUnsafe(), sigstore.WithoutIdentitiesUnsafe())); err != nil {
		t.Errorf("the public Sigstore does not give the evidence that is demanded: %v", err)
	}
	s := ParseSignature(digest.FromString(""), EmptyConfig().Descriptor, must.Get(provenance.MarshalJSON()))
	if s.signer.Issuer != GitHubIssuer || s.signer.Source != "https://github.com/sigstore/sigstore-js" {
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

// decideOn takes both steps, for a rule with one signer.
func decideOn(subject digest.Digest, trusted Signer, trustRoot RootSource, signatures ...Signature) error {
	demand := Policy{}.With(Rule{Signers: []Signer{trusted}}, "the test").For(must.Get(ref.Parse("ghcr.io/acme/tool")))
	_, err := demand.Decide(Examine(subject, signatures, demand.Signers(), trustRoot))
	return err
}

var someRelease = digest.FromString("release")

// keyed gives a new key's signature of someRelease, and the signer that trusts it.
func keyed(t testing.TB) (Signer, []byte) {
	key := must.Get(OpenKey(t.Context(), testplugin.KeyFile(t), nil))
	return must.Get(key.Signer(t.Context())), must.Get(key.Sign(t.Context(), Claim{Digest: someRelease}))
}

func parseBundle(bundle []byte) Signature {
	return ParseSignature(digest.FromBytes(bundle), EmptyConfig().Descriptor, bundle)
}

func TestKeyedSignatures(t *testing.T) {
	signer, bundle := keyed(t)
	stranger, strangers := keyed(t)
	hint := regexp.MustCompile(`"hint": ?"[^"]*"`)
	forged := hint.ReplaceAllLiteral(strangers, hint.Find(bundle))
	byFingerprint := func(s Signer) Signer { return Identity{Key: s.Fingerprint()}.Signer() }
	for name, c := range map[string]struct {
		trusted Signer
		bundle  []byte
		says    string
	}{
		"its key":                       {signer, bundle, ""},
		"its fingerprint":               {byFingerprint(signer), bundle, ""},
		"a wrong hint":                  {stranger, forged, ""},
		"another key":                   {stranger, bundle, "not by a signer you trust"},
		"another fingerprint":           {byFingerprint(stranger), bundle, "not by a signer you trust"},
		"a forged hint":                 {signer, forged, "that key did not make it"},
		"a forged hint, by fingerprint": {byFingerprint(signer), forged, "not by a signer you trust"},
		"nonsense":                      {signer, []byte("{"), "cannot be read"},
	} {
		wantRefusal(t, name, decideOn(someRelease, c.trusted, nil, parseBundle(c.bundle)), c.says)
	}
}

// wantRefusal wants one that says so or, if says is empty, an acceptance.
func wantRefusal(t *testing.T, name string, err error, says string) {
	t.Helper()
	if says == "" && err == nil {
		return
	}
	if says == "" || !errors.Is(err, fault.Untrusted) || !strings.Contains(err.Error(), says) {
		t.Errorf("%s: got %v, want %q", name, err, says)
	}
}

// legacy is a signature in cosign's older form, whose payload has that type and names that digest.
func legacy(t *testing.T, keyFile, kind string, about digest.Digest) Signature {
	t.Helper()
	key := must.Get(cryptoutils.UnmarshalPEMToPrivateKey(must.Get(os.ReadFile(keyFile)), nil))
	layer, payload := testplugin.LegacySignature(key.(*ecdsa.PrivateKey), kind, about)
	return ParseSignature(digest.FromBytes(payload), layer, payload)
}

func TestLegacySignatures(t *testing.T) {
	keyFile := testplugin.KeyFile(t)
	signer := must.Get(must.Get(OpenKey(t.Context(), keyFile, nil)).Signer(t.Context()))
	for says, s := range map[string]Signature{
		"":                                 legacy(t, keyFile, testplugin.LegacyKind, someRelease),
		"a signature for another digest":   legacy(t, keyFile, testplugin.LegacyKind, digest.FromString("other")),
		"not a statement about a manifest": legacy(t, keyFile, "something else", someRelease),
		"not by a signer you trust":        legacy(t, testplugin.KeyFile(t), testplugin.LegacyKind, someRelease),
	} {
		wantRefusal(t, says, decideOn(someRelease, signer, nil, s), says)
	}
}

func TestTheKeyOfALegacySignatureIsRecovered(t *testing.T) {
	// Each signature has either parity by chance, so twenty meet both.
	for range 20 {
		keyFile := testplugin.KeyFile(t)
		signer := must.Get(must.Get(OpenKey(t.Context(), keyFile, nil)).Signer(t.Context()))
		evidence := Examine(someRelease, []Signature{legacy(t, keyFile, testplugin.LegacyKind, someRelease)}, nil, nil)
		if keys := evidence.PossibleKeys(); len(keys) != 2 || !slices.Contains(keys, signer.Fingerprint()) {
			t.Fatalf("got %v, without %s", keys, signer)
		}
	}
	for _, der := range [][]byte{nil, {0x30, 6, 2, 1, 0, 2, 1, 1}, {0x30, 6, 2, 1, 1, 2, 1, 1}} {
		if keys := recoverP256([32]byte{}, der); len(keys) > 0 {
			t.Errorf("%x gave %v", der, keys)
		}
	}
}

// FuzzSignature starts from another key's signature, so nothing made of it may pass.
func FuzzSignature(f *testing.F) {
	signer, _ := keyed(f)
	_, strangers := keyed(f)
	f.Add(strangers)
	f.Fuzz(func(t *testing.T, bundle []byte) {
		for _, trusted := range []Signer{signer, Identity{Key: signer.Fingerprint()}.Signer()} {
			if decideOn(someRelease, trusted, nil, parseBundle(bundle)) == nil {
				t.Errorf("it passes as %v", trusted)
			}
		}
	})
}

func BenchmarkKeyVerification(b *testing.B) {
	signer, bundle := keyed(b)
	for b.Loop() {
		if err := decideOn(someRelease, signer, nil, parseBundle(bundle)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAWorkflowOwnsWhatItSignedOnAnEarlierTag(t *testing.T) {
	const workflow = "https://github.com/acme/tools/.github/workflows/release.yml"
	on := func(subject, source string) Identity {
		return Identity{Subject: subject, Issuer: GitHubIssuer, Source: source}
	}
	own := Signer{exactly: on(workflow+"@refs/tags/v2", "acme"), onAnyTag: true}
	for id, want := range map[Identity]bool{
		on(workflow+"@refs/tags/v1", "acme"):    true,
		on(workflow+"@refs/heads/main", "acme"): false,
		on(workflow+"@refs/tags/v1", "caller"):  false,
	} {
		if own.Matches(id) != want {
			t.Errorf("%+v: want %v", id, want)
		}
	}
}
