package release

import (
	"errors"
	"fmt"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// searchAndAccept looks for the signatures of someDigest, under a rule with one signer.
func searchAndAccept(t *testing.T, source *memory, signer verify.Signer) (Accepted, error) {
	request := asking(":1.0.0")
	request.Demand = verify.Policy{}.With(verify.Rule{Signers: []verify.Signer{signer}}, ThisRequest).For(request.Ref)
	evidence := newSearch(t.Context(), source, someDigest).examineAll(request.Demand.Signers(), nil)
	return Accept(request, "1.0.0", reviewerAt("1.0.0"), evidence)
}

// goneSignature is a layer whose blob the source does not have.
func goneSignature(size int) oci.Descriptor {
	return oci.Descriptor{MediaType: verify.BundleType, Digest: digest.FromString("gone"), Size: int64(size)}
}

func TestASearchThatMeetsABoundCouldNotCheck(t *testing.T) {
	const large = text.MaxDocument
	for name, c := range map[string]struct {
		most  int
		build func(s *memory, n int)
	}{
		"referrers": {maxReferrers, func(s *memory, n int) {
			for i := range n {
				s.attach(someDigest, fmt.Sprint(i))
			}
		}},
		"unlisted referrers": {maxReferrers, func(s *memory, n int) {
			for i := range n {
				s.unlisted[someDigest] = append(s.unlisted[someDigest], s.add(fmt.Sprint(i)).Digest.String())
			}
		}},
		"bytes in several referrers": {maxSignatureBytes, func(s *memory, n int) {
			for ; n > 0; n -= large {
				s.attach(someDigest, fmt.Sprint(n), goneSignature(min(n, large)))
			}
		}},
		"bytes under the older tag": {maxSignatureBytes, func(s *memory, n int) {
			m := s.add("legacy")
			s.manifests[ref.SignatureTag(someDigest)] = m
			for ; n > 0; n -= large {
				m.Layers = append(m.Layers, goneSignature(min(n, large)))
			}
		}},
		"empty layers of a large manifest": {maxSignatureBytes / large, func(s *memory, n int) {
			m := s.attach(someDigest, "large")
			m.Raw = make([]byte, large)
			for range n {
				m.Layers = append(m.Layers, goneSignature(0))
			}
		}},
	} {
		for n, want := range map[int]string{c.most: "refused", c.most + 1: "could not check"} {
			source := newMemory()
			c.build(source, n)
			if accepted, err := searchAndAccept(t, source, alice.Signer()); summary(accepted, err) != want {
				t.Errorf("%d %s: got %v, want %s", n, name, err, want)
			}
		}
	}
}

func TestAFailureToLookIsNotUnsigned(t *testing.T) {
	broken := errors.New("the registry went away")
	referrer := digest.FromString("referrer").String()
	for _, c := range []struct {
		failing string
		err     error
		want    string
	}{
		{"Referrers", broken, "could not check"},
		{"Referrers", fault.NotFound, "could not check"},
		{"Unlisted", broken, "could not check"},
		{"Open", broken, "could not check"},
		{referrer, broken, "could not check"},
		{ref.SignatureTag(someDigest), broken, "could not check"},

		// What is gone or damaged was looked at, and is no signature.
		{"Open", fault.NotFound, "refused"},
		{"Open", fault.Tampered, "refused"},
		{referrer, fault.NotFound, "refused"},
		{referrer, fault.Invalid, "refused"},
		{referrer, fault.Tampered, "refused"},
	} {
		source := newMemory()
		source.attach(someDigest, "referrer", goneSignature(1))
		source.failures[c.failing] = c.err
		accepted, err := searchAndAccept(t, source, alice.Signer())
		if summary(accepted, err) != c.want || errors.Is(err, fault.NotFound) {
			t.Errorf("%s gives %q: got %v, want %s", c.failing, c.err, err, c.want)
		}
	}
}

func TestAGenuineSignatureIsFound(t *testing.T) {
	key := must.Get(verify.OpenKey(t.Context(), testplugin.KeyFile(t), nil))
	bundle := must.Get(key.Sign(t.Context(), verify.Claim{Digest: someDigest}))
	layer := oci.Descriptor{MediaType: verify.BundleType, Digest: digest.FromBytes(bundle), Size: int64(len(bundle)), Data: bundle}

	listedAs := func(artifactType string, others int) func(*memory) {
		return func(s *memory) {
			for i := range others {
				s.attach(someDigest, fmt.Sprint(i))
				s.referrers[someDigest][i].ArtifactType = "application/spdx+json"
			}
			s.attach(someDigest, "signature", layer)
			s.referrers[someDigest][others].ArtifactType = artifactType
		}
	}
	for name, build := range map[string]func(*memory){
		"listed as something else":            listedAs("text/plain", 1),
		"behind too many others":              listedAs(verify.BundleType, maxReferrers),
		"behind them, with no type":           listedAs("", maxReferrers),
		"behind them, with its config's type": listedAs(oci.MediaTypeEmptyJSON, maxReferrers),
		"under the older tag":                 func(s *memory) { s.manifests[ref.SignatureTag(someDigest)] = s.add("signature", layer) },
		"dropped from the list": func(s *memory) {
			s.unlisted[someDigest] = []string{s.add("signature", layer).Digest.String()}
		},
		"after one that claims a huge size": func(s *memory) {
			s.attach(someDigest, "signature", goneSignature(2*maxSignatureBytes), layer)
		},
	} {
		source := newMemory()
		build(source)
		if _, err := searchAndAccept(t, source, must.Get(key.Signer(t.Context()))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
