package verify

import (
	"bytes"
	"crypto/sha256"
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
	// SignatureType is the predicate type by which cosign tells a signature from an attestation.
	SignatureType = "https://sigstore.dev/cosign/sign/v1"

	bundleFamily  = "application/vnd.dev.sigstore.bundle"
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
)

// A Claim is what a signature vouches for. Other tools state only some of it.
type Claim struct {
	Digest     digest.Digest `json:"digest"`
	Repository string        `json:"repository,omitempty"`
	Name       string        `json:"name,omitempty"`
	Version    string        `json:"version,omitempty"`
	Upstream   Upstream      `json:"upstream,omitzero"`
}

// An Upstream is the place in a git repository that a release was imported from.
type Upstream struct {
	URL    string `json:"url,omitempty"` // empty for a local repository with no origin
	Commit string `json:"commit"`
	Path   string `json:"path"` // the plugin's folder, or "." for the top
}

type inTotoStatement struct {
	Type          string          `json:"_type"`
	Subject       []inTotoSubject `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     struct{}        `json:"predicate"`
}

type inTotoSubject struct {
	Name   string `json:"name,omitempty"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
	Annotations struct {
		Name    string `json:"dev.plugship.name,omitempty"`
		Version string `json:"dev.plugship.version,omitempty"`

		URL    string `json:"org.opencontainers.image.source,omitempty"`
		Commit string `json:"org.opencontainers.image.revision,omitempty"`
		Path   string `json:"dev.plugship.path,omitempty"`
	} `json:"annotations"`
}

func (c Claim) payload() ([]byte, error) {
	subject := inTotoSubject{Name: c.Repository}
	subject.Digest.SHA256 = c.Digest.Encoded()
	subject.Annotations.Name = c.Name
	subject.Annotations.Version = c.Version
	subject.Annotations.URL = c.Upstream.URL
	subject.Annotations.Commit = c.Upstream.Commit
	subject.Annotations.Path = c.Upstream.Path
	return json.Marshal(inTotoStatement{
		Type:          statementType,
		Subject:       []inTotoSubject{subject},
		PredicateType: SignatureType,
	})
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
		ArtifactType: BundleType,
		Config:       EmptyConfig().Descriptor,
		Layers:       []oci.Descriptor{inline},
		Subject:      &signed,
		Annotations: map[string]string{
			"dev.sigstore.bundle.content":       "dsse-envelope",
			"dev.sigstore.bundle.predicateType": SignatureType,
		},
	})
	return m, layer, err
}

// Layers gives those layers of a referrer, or of a .sig tag, that may hold a signature.
func Layers(m *artifact.Manifest) []oci.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(d oci.Descriptor) bool {
		return !strings.HasPrefix(d.MediaType, bundleFamily) && d.MediaType != legacyType
	})
}

// A Signature is something that is offered as one. [Examine] says what it really is.
type Signature struct {
	Manifest digest.Digest // that holds it
	// Unreadable says why it cannot be examined at all.
	Unreadable error

	signer  Identity // who it says signed it
	entity  sigstore.SignedEntity
	payload []byte // what was signed, in cosign's older form
}

// ParseSignature reads one of a manifest's [Layers].
func ParseSignature(manifest digest.Digest, layer oci.Descriptor, content []byte) (s Signature) {
	s.Manifest = manifest
	// A bundle comes from anyone who can write to the registry, and sigstore-go does not check each field for nil.
	defer func() {
		if recover() != nil {
			s.Unreadable = errMalformed
		}
	}()
	parsed := new(bundle.Bundle)
	if layer.MediaType == legacyType {
		s.payload = content
		parsed, s.Unreadable = legacyBundle(layer.Annotations, content)
	} else {
		s.Unreadable = parsed.UnmarshalJSON(content)
	}
	if s.Unreadable != nil {
		return s
	}
	s.entity = parsed
	s.signer, s.Unreadable = statedSigner(parsed)
	return s
}

func statedSigner(entity sigstore.SignedEntity) (Identity, error) {
	material, err := entity.VerificationContent()
	if err != nil {
		return Identity{}, err
	}
	if leaf := material.Certificate(); leaf != nil {
		return certified(leaf)
	}
	if sum, _ := base64.StdEncoding.DecodeString(material.PublicKey().Hint()); len(sum) == sha256.Size {
		return Identity{Key: fingerprintPrefix + hex.EncodeToString(sum)}, nil
	}
	return Identity{}, nil
}

func certified(leaf *x509.Certificate) (Identity, error) {
	summary, err := certificate.SummarizeCertificate(leaf)
	return Identity{
		Subject: summary.SubjectAlternativeName,
		Issuer:  summary.Issuer,
		Source:  summary.SourceRepositoryURI,
	}, err
}

// read gives what the signature says of a digest, unverified. Only the signed content tells
// its type: cosign labels the manifest of an attestation as that of a signature.
func (s Signature) read(subject digest.Digest) (Statement, error) {
	statement := Statement{Manifest: s.Manifest, Signer: s.signer, Type: SignatureType}
	if s.payload != nil {
		var err error
		statement.Claim, err = legacyClaim(s.payload, subject)
		return statement, err
	}
	content, err := s.entity.SignatureContent()
	if err != nil {
		return statement, err
	}
	if content.EnvelopeContent() == nil {
		return statement, errors.New("it signs a file, and makes no statement about a manifest")
	}
	signed, err := content.EnvelopeContent().Statement()
	if err != nil {
		return statement, err
	}
	statement.Type = signed.GetPredicateType()
	if statement.Type == "" {
		return statement, errMalformed
	}
	var others []string
	for _, about := range signed.GetSubject() {
		if other := about.GetDigest()["sha256"]; other != subject.Encoded() {
			others = append(others, "sha256:"+other)
			continue
		}
		annotations := about.GetAnnotations().GetFields()
		statement.Claim = Claim{
			Digest:     subject,
			Repository: about.GetName(),
			Name:       annotations["dev.plugship.name"].GetStringValue(),
			Version:    annotations["dev.plugship.version"].GetStringValue(),
			Upstream: Upstream{
				URL:    annotations[oci.AnnotationSource].GetStringValue(),
				Commit: annotations[oci.AnnotationRevision].GetStringValue(),
				Path:   annotations["dev.plugship.path"].GetStringValue(),
			},
		}
		return statement, nil
	}
	return statement, anotherDigest(strings.Join(others, ", "))
}

// covered is what the signature's cryptography has to be checked against.
func (s Signature) covered(subject digest.Digest) sigstore.ArtifactPolicyOption {
	if s.payload != nil {
		return sigstore.WithArtifact(bytes.NewReader(s.payload))
	}
	sum, _ := hex.DecodeString(subject.Encoded())
	return sigstore.WithArtifactDigest("sha256", sum)
}

func anotherDigest(other string) error {
	return fmt.Errorf("it is a signature for another digest, %.100s", text.Line(other))
}
