package verify

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/text"
)

const (
	// BundleType is the media type of a signature.
	BundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"

	bundleFamily        = "application/vnd.dev.sigstore.bundle"
	predicateType       = "https://sigstore.dev/cosign/sign/v1"
	payloadType         = "application/vnd.in-toto+json"
	annotationPredicate = "dev.sigstore.bundle.predicateType"
)

// A Claim is what a signature vouches for. Other tools state only some of it.
type Claim struct {
	Digest     digest.Digest `json:"digest"`
	Repository string        `json:"repository,omitempty"`
	Name       string        `json:"name,omitempty"`
	Version    string        `json:"version,omitempty"`
}

type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     struct{}  `json:"predicate"`
}

type subject struct {
	Name   string `json:"name,omitempty"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
	Annotations struct {
		Name    string `json:"dev.plugship.name,omitempty"`
		Version string `json:"dev.plugship.version,omitempty"`
	} `json:"annotations"`
}

func (c Claim) statement() ([]byte, error) {
	s := subject{Name: c.Repository}
	s.Digest.SHA256, s.Annotations.Name, s.Annotations.Version = c.Digest.Encoded(), c.Name, c.Version
	return json.Marshal(statement{Type: "https://in-toto.io/Statement/v1", Subject: []subject{s}, PredicateType: predicateType})
}

// EmptyConfig is the blob that every signature's manifest has as its config.
func EmptyConfig() artifact.Blob { return artifact.NewBlob(oci.MediaTypeEmptyJSON, []byte("{}")) }

// NewReferrer wraps a bundle as cosign does, and gives its blob.
// The manifest holds a copy of the bundle, which saves each reader a request.
func NewReferrer(signed oci.Descriptor, bundle []byte) (*artifact.Manifest, artifact.Blob, error) {
	layer := artifact.NewBlob(BundleType, bundle)
	inline := layer.Descriptor
	inline.Data = bundle
	m, err := artifact.NewManifest(oci.Manifest{
		ArtifactType: BundleType, Config: EmptyConfig().Descriptor, Layers: []oci.Descriptor{inline}, Subject: &signed,
		Annotations: map[string]string{"dev.sigstore.bundle.content": "dsse-envelope", annotationPredicate: predicateType},
	})
	return m, layer, err
}

// Layers gives those layers of a referrer, or of a .sig tag, that may hold a signature.
func Layers(m *artifact.Manifest) []oci.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(d oci.Descriptor) bool {
		return !strings.HasPrefix(d.MediaType, bundleFamily) && d.MediaType != legacyType
	})
}

// A Signature is something offered as one, and not yet checked.
type Signature struct {
	Manifest digest.Digest // that holds it
	// Signer is who it says signed it.
	Signer Identity
	// Claim is set once it is accepted.
	Claim Claim
	// Unreadable says why it cannot be checked at all.
	Unreadable error

	entity  sigstore.SignedEntity
	payload []byte // what was signed, in cosign's older form
}

// ParseSignature reads one of a manifest's [Layers].
func ParseSignature(manifest digest.Digest, layer oci.Descriptor, content []byte) (s Signature) {
	s.Manifest = manifest
	// A bundle comes from anyone who can write to the registry, and sigstore-go does not check each of its fields for nil.
	defer func() {
		if recover() != nil {
			s.Unreadable = errors.New("it is malformed")
		}
	}()
	parsed := new(bundle.Bundle)
	if layer.MediaType == legacyType {
		s.payload = content
		parsed, s.Unreadable = legacyBundle(layer.Annotations, content)
	} else {
		s.Unreadable = parsed.UnmarshalJSON(content)
	}
	if s.Unreadable == nil {
		s.entity = parsed
		s.Signer, s.Unreadable = statedSigner(parsed)
	}
	return s
}

// IsAttestation reports a statement of some other kind, such as a scan's result. Only its
// content tells: cosign labels the manifest of an attestation as that of a signature.
func (s Signature) IsAttestation() bool {
	if s.Unreadable != nil {
		return false
	}
	_, _, err := s.claim(s.Manifest)
	return errors.Is(err, errAttestation)
}

var errAttestation = errors.New("not a signature")

func statedSigner(entity sigstore.SignedEntity) (Identity, error) {
	material, err := entity.VerificationContent()
	if err != nil {
		return Identity{}, err
	} else if leaf := material.Certificate(); leaf != nil {
		return certified(leaf)
	}
	if sum, _ := base64.StdEncoding.DecodeString(material.PublicKey().Hint()); len(sum) == 32 {
		return Identity{Key: fingerprintPrefix + hex.EncodeToString(sum)}, nil
	}
	return Identity{}, nil
}

func certified(leaf *x509.Certificate) (Identity, error) {
	summary, err := certificate.SummarizeCertificate(leaf)
	return Identity{Subject: summary.SubjectAlternativeName, Issuer: summary.Issuer, Source: summary.SourceRepositoryURI}, err
}

// claim reads what the signature says of a digest, and gives what its cryptography has to be checked against.
func (s Signature) claim(d digest.Digest) (Claim, sigstore.ArtifactPolicyOption, error) {
	if s.payload != nil {
		claim, err := legacyClaim(s.payload, d)
		return claim, sigstore.WithArtifact(bytes.NewReader(s.payload)), err
	}
	content, err := s.entity.SignatureContent()
	if err != nil {
		return Claim{}, nil, err
	} else if content.EnvelopeContent() == nil {
		return Claim{}, nil, errors.New("it signs a file, and makes no statement about a manifest")
	}
	signed, err := content.EnvelopeContent().Statement()
	if err != nil {
		return Claim{}, nil, err
	} else if signed.GetPredicateType() != predicateType {
		return Claim{}, nil, fmt.Errorf("it is an attestation of type %.200s, %w", text.Line(signed.GetPredicateType()), errAttestation)
	}
	var others []string
	for _, about := range signed.GetSubject() {
		if other := about.GetDigest()["sha256"]; other != d.Encoded() {
			others = append(others, "sha256:"+other)
			continue
		}
		notes := about.GetAnnotations().GetFields()
		sum, _ := hex.DecodeString(d.Encoded())
		return Claim{d, about.GetName(), notes["dev.plugship.name"].GetStringValue(), notes["dev.plugship.version"].GetStringValue()},
			sigstore.WithArtifactDigest("sha256", sum), nil
	}
	return Claim{}, nil, anotherDigest(strings.Join(others, ", "))
}

func anotherDigest(other string) error {
	return fmt.Errorf("it is a signature for another digest, %.100s", text.Line(other))
}
