package verify

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"

	"github.com/opencontainers/go-digest"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore/pkg/signature/payload"
)

// legacyType is a layer under a sha256-….sig tag, as cosign wrote them before version 3.
const legacyType = "application/vnd.dev.cosign.simplesigning.v1+json"

// legacyBundle recasts such a layer as a bundle of version 0.1, the last to do without an inclusion proof.
func legacyBundle(annotations map[string]string, signed []byte) (*bundle.Bundle, error) {
	signature, err := base64.StdEncoding.DecodeString(annotations["dev.cosignproject.cosign/signature"])
	if err != nil || len(signature) == 0 {
		return nil, errors.New("its signature annotation is missing or malformed")
	}
	material, err := legacyMaterial(annotations)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(signed)
	return bundle.NewBundle(&protobundle.Bundle{
		MediaType:            bundleFamily + "+json;version=0.1",
		VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]},
			Signature:     signature,
		}},
	})
}

// legacyMaterial gathers the certificate and its proofs. A signature by a key has none, and does not name the key.
func legacyMaterial(annotations map[string]string) (*protobundle.VerificationMaterial, error) {
	material := new(protobundle.VerificationMaterial)
	leaf, _ := pem.Decode([]byte(annotations["dev.sigstore.cosign/certificate"]))
	if leaf == nil {
		material.Content = &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{}}
		return material, nil
	}
	chain := &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: leaf.Bytes}}}
	material.Content = &protobundle.VerificationMaterial_X509CertificateChain{X509CertificateChain: chain}
	if err := addLogEntry(material, annotations["dev.sigstore.cosign/bundle"]); err != nil {
		return nil, err
	}
	return material, addTimestamp(material, annotations["dev.sigstore.cosign/rfc3161timestamp"])
}

func addLogEntry(material *protobundle.VerificationMaterial, annotation string) error {
	if annotation == "" {
		return nil
	}
	var entry struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	if err := json.Unmarshal([]byte(annotation), &entry); err != nil {
		return err
	}
	var body struct{ Kind, APIVersion string }
	if err := json.Unmarshal(entry.Payload.Body, &body); err != nil {
		return err
	}
	logID, err := hex.DecodeString(entry.Payload.LogID)
	if err != nil {
		return err
	}
	material.TlogEntries = []*protorekor.TransparencyLogEntry{{
		LogIndex:          entry.Payload.LogIndex,
		LogId:             &protocommon.LogId{KeyId: logID},
		KindVersion:       &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion},
		IntegratedTime:    entry.Payload.IntegratedTime,
		InclusionPromise:  &protorekor.InclusionPromise{SignedEntryTimestamp: entry.SignedEntryTimestamp},
		CanonicalizedBody: entry.Payload.Body,
	}}
	return nil
}

func addTimestamp(material *protobundle.VerificationMaterial, annotation string) error {
	if annotation == "" {
		return nil
	}
	var stamp struct{ SignedRFC3161Timestamp []byte }
	err := json.Unmarshal([]byte(annotation), &stamp)
	material.TimestampVerificationData = &protobundle.TimestampVerificationData{
		Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamp.SignedRFC3161Timestamp}},
	}
	return err
}

// legacyClaim reads the payload, which is all that such a signature covers.
func legacyClaim(signed []byte, d digest.Digest) (Claim, error) {
	var image payload.SimpleContainerImage
	if err := json.Unmarshal(signed, &image); err != nil || image.Critical.Type != payload.CosignSignatureType {
		return Claim{}, errors.New("what it signs is not a statement about a manifest")
	}
	if other := image.Critical.Image.DockerManifestDigest; other != d.String() {
		return Claim{}, anotherDigest(other)
	}
	return Claim{Digest: d, Repository: image.Critical.Identity.DockerReference}, nil
}
