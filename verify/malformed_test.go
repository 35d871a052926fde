package verify

import (
	"crypto/elliptic"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/sign"
	"github.com/sigstore/sigstore-go/pkg/testing/data"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/ref"
)

func wantFailure(t *testing.T, name string, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("%s: got %v, want %q", name, err, says)
	}
}

func TestWhereAPrivateKeyIsReadFrom(t *testing.T) {
	pem := string(must.Get(os.ReadFile(testplugin.KeyFile(t))))
	t.Setenv("TEST_KEY", pem)
	t.Setenv("TEST_PUBLIC_KEY", "-----BEGIN PUBLIC KEY-----")
	if got, err := readPrivateKey("env://TEST_KEY"); err != nil || string(got) != pem {
		t.Errorf("from the environment: %v", err)
	}
	_, err := readPrivateKey("env://TEST_PUBLIC_KEY")
	wantFailure(t, "a public key", err, "holds no private key")
	_, err = readPrivateKey(pem)
	wantFailure(t, "the key itself", err, "not given itself")
	if strings.Contains(err.Error(), "PRIVATE KEY") {
		t.Error("the error shows the key")
	}
}

func TestSignedContentThatIsNoStatement(t *testing.T) {
	key := must.Get(OpenKey(t.Context(), testplugin.KeyFile(t), nil))
	signer := must.Get(key.Signer(t.Context()))
	untyped := `{"subject": [{"digest": {"sha256": "` + someRelease.Encoded() + `"}}]}`
	for says, content := range map[string]sign.Content{
		"it signs a file":    &sign.PlainData{Data: []byte("release")},
		errMalformed.Error(): &sign.DSSEData{Data: []byte(untyped), PayloadType: payloadType},
	} {
		bundle := must.Get(protojson.Marshal(must.Get(sign.Bundle(content, must.Get(key.pair()), sign.BundleOptions{}))))
		wantRefusal(t, says, decideOn(someRelease, signer, nil, parseBundle(bundle)), says)
	}

	empty := ParseSignature("", oci.Descriptor{MediaType: legacyType}, []byte("{}"))
	wantFailure(t, "an older signature that is empty", empty.Unreadable, "annotation is missing")
	wantFailure(t, "no JSON", parseBundle([]byte("{")).Unreadable, "EOF")
}

// panicking stands for a bundle with a field that sigstore-go does not check for nil.
type panicking struct{ sigstore.SignedEntity }

func TestASignatureThatMakesTheLibraryPanicIsRefused(t *testing.T) {
	signer, _ := keyed(t)
	wantRefusal(t, "a panic", decideOn(someRelease, signer, nil, Signature{entity: panicking{}}), errMalformed.Error())
}

func TestNoKeyIsRecoveredFromASignatureOutOfRange(t *testing.T) {
	der := must.Get(asn1.Marshal(struct{ R, S *big.Int }{elliptic.P256().Params().N, big.NewInt(1)}))
	annotations := map[string]string{"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(der)}
	s := ParseSignature("", oci.Descriptor{MediaType: legacyType, Annotations: annotations}, []byte("{}"))
	if keys := s.recoverKeys(); s.Unreadable != nil || len(keys) > 0 {
		t.Errorf("got %v, %v", keys, s.Unreadable)
	}
}

func TestAKeylessSignatureNeedsATrustRoot(t *testing.T) {
	id := Identity{Subject: "release@acme.example", Issuer: "https://issuer.example"}
	verified, err := examiner{candidates: []Signer{id.Signer()}}.verifyKeyless(Signature{signer: id})
	if verified || !errors.Is(err, errNoRoot) {
		t.Errorf("got %v, %v", verified, err)
	}
}

func TestATrustRootThatIsNotWhole(t *testing.T) {
	whole := must.Get(data.TrustedRoot(t, "public-good.json").MarshalJSON())
	for says, parts := range map[string][]string{
		"no certificate authority":          {"certificateAuthorities"},
		"no log and no timestamp authority": {"tlogs", "timestampAuthorities"},
	} {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(whole, &fields); err != nil {
			t.Fatal(err)
		}
		for _, part := range parts {
			delete(fields, part)
		}
		_, err := parseRoot(must.Get(json.Marshal(fields)))
		wantFailure(t, says, err, says)
	}
}

func TestWhatKeylessSigningCannotDoWithout(t *testing.T) {
	onlyFulcio := must.Get(root.NewSigningConfigFromJSON([]byte(`{
		"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
		"caUrls": [{"url": "http://127.0.0.1:1", "majorApiVersion": 1, "validFor": {"start": "2020-01-01T00:00:00Z"}}]}`)))
	wantFailure(t, "only a certificate authority", new(keyless).selectServices(onlyFulcio), "no log and no timestamp")

	t.Setenv(gitlabToken, "")
	t.Setenv(githubTokenURL, "")
	_, err := new(keyless).token(t.Context())
	wantFailure(t, "no issuer", err, "names no issuer")

	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `{"value": "no token"}`)
	}))
	defer refusing.Close()
	_, err = githubToken(t.Context(), refusing.URL)
	wantFailure(t, "a refusal of the token", err, "403")
}

func TestALockWhoseKeyCannotBeWorkedOutAsksForIt(t *testing.T) {
	locked := Identity{Key: fingerprintPrefix + strings.Repeat("a", 64)}
	demand := Policy{}.For(must.Get(ref.Parse("ghcr.io/acme/tool"))).SignedBy([]Identity{locked}, "the lock").OrUnsigned()
	_, err := demand.Decide(Evidence{Statements: []Statement{{Type: SignatureType, Signer: locked}}})
	wantRefusal(t, "a fingerprint alone", err, "public key is needed")
}

func TestADenialWithAnIssuerIsTakenAsMeant(t *testing.T) {
	private := Denial{Identity: "alice@corp", Issuer: "https://issuer.example"}
	if private.IsMistaken() || !strings.Contains(private.String(), private.Issuer) {
		t.Errorf("%s is taken for a mistake, or shown without its issuer", private)
	}
}

func TestNobodyMatchesNoSigner(t *testing.T) {
	if (Signer{onAnyTag: true}).Matches(Identity{}) {
		t.Error("a signature that names nobody matches")
	}
}
