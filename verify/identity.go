package verify

import (
	"cmp"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/text"
)

// An Identity is who did sign: a key's fingerprint, or a certificate's subject and issuer.
type Identity struct {
	Key     string `toml:"key,omitempty" json:"key,omitempty"`
	Subject string `toml:"identity,omitempty" json:"identity,omitempty"`
	Issuer  string `toml:"issuer,omitempty" json:"issuer,omitempty"`
	Source  string `toml:"source,omitempty" json:"source,omitempty"` // the repository whose CI ran
}

const fingerprintPrefix = "key-sha256:"

func fingerprint(key crypto.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key)
	sum := sha256.Sum256(der)
	return fingerprintPrefix + hex.EncodeToString(sum[:])
}

// IsKeyless reports an identity that a certificate vouches for.
func (id Identity) IsKeyless() bool { return id.Subject != "" }

func (id Identity) String() string {
	if !id.IsKeyless() {
		return text.Line(cmp.Or(id.Key, "a key"))
	}
	return text.Line(id.Subject + " (" + id.Issuer + ")")
}

// Flags are the command's options that would trust the identity.
func (id Identity) Flags() string {
	if !id.IsKeyless() {
		return "--key PUBLIC_KEY_FILE"
	}
	return "--identity " + text.Word(id.Subject) + " --issuer " + text.Word(id.Issuer)
}

// Signer matches this identity and no other.
func (id Identity) Signer() Signer { return Signer{exactly: id} }

// Publisher is the identity without the git tag that a CI workflow ran on, which each release changes.
func (id Identity) Publisher() Identity {
	if workflow, _, onTag := strings.Cut(id.Subject, "@refs/tags/"); onTag {
		id.Subject = workflow
	}
	return id
}

// SharePublisher reports whether some [Identity.Publisher] is in both lists.
func SharePublisher(a, b []Identity) bool {
	for _, first := range a {
		if slices.ContainsFunc(b, func(second Identity) bool { return first.Publisher() == second.Publisher() }) {
			return true
		}
	}
	return false
}

// Signers gives [Identity.Signer] for each identity.
func Signers(identities []Identity) []Signer {
	var signers []Signer
	for _, id := range identities {
		signers = append(signers, id.Signer())
	}
	return signers
}
