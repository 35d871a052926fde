package testplugin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"path/filepath"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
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
