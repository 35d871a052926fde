package testplugin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/plugship/plugship/internal/must"
)

// KeyFile writes a new signing key. It has no password, so it opens at once.
func KeyFile(t testing.TB) string {
	t.Helper()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	pem, err := cryptoutils.MarshalPrivateKeyToPEM(key)
	if err != nil {
		t.Fatal(err)
	}
	dir := Dir(t, map[string]string{"plain.key": string(pem)})
	return filepath.Join(dir, "plain.key")
}

// LegacyKind is the type of payload that cosign's older signatures have.
const LegacyKind = "cosign container image signature"

// LegacySignature gives the layer and the payload of such a signature.
func LegacySignature(key *ecdsa.PrivateKey, kind string, about digest.Digest) (oci.Descriptor, []byte) {
	payload := fmt.Appendf(nil, `{"critical":{"identity":{},"image":{"docker-manifest-digest":%q},"type":%q}}`, about, kind)
	hash := sha256.Sum256(payload)
	signature := must.Get(ecdsa.SignASN1(rand.Reader, key, hash[:]))
	return oci.Descriptor{
		MediaType:   "application/vnd.dev.cosign.simplesigning.v1+json",
		Digest:      digest.FromBytes(payload),
		Size:        int64(len(payload)),
		Annotations: map[string]string{"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(signature)},
	}, payload
}
