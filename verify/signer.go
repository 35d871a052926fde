// Package verify signs plugins, checks signatures and decides whom to trust.
// Signatures are Sigstore bundles, and keys are cosign's, so each tool accepts
// the other's. The package takes bytes and never talks to a registry.
package verify

import (
	"cmp"
	"context"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// GitHubIssuer issues the identities of GitHub Actions.
const GitHubIssuer = "https://token.actions.githubusercontent.com"

// A Signer is someone to trust: a key, an identity with its issuer, or a GitHub repository.
type Signer struct {
	Key     string `toml:"key,omitempty,multiline" json:"key,omitempty"` // a public key in PEM
	KeyFile string `toml:"key_file,omitempty" json:"key_file,omitempty"` // only in a file; see [Signer.Load]

	Identity        string `toml:"identity,omitempty" json:"identity,omitempty"`                 // matched exactly
	IdentityPattern string `toml:"identity_pattern,omitempty" json:"identity_pattern,omitempty"` // a regular expression for the whole identity
	Issuer          string `toml:"issuer,omitempty" json:"issuer,omitempty"`

	// GitHub is OWNER/REPO, and stands for any workflow of that repository that runs on a tag.
	GitHub string `toml:"github,omitempty" json:"github,omitempty"`
}

// An Identity is who did sign: a key's fingerprint, or a certificate's subject and issuer.
type Identity struct {
	Key     string `json:"key,omitempty"`
	Subject string `json:"identity,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
	Source  string `json:"source,omitempty"` // the repository whose CI ran
}

const fingerprintPrefix = "key-sha256:"

func fingerprint(key crypto.PublicKey) string {
	der, _ := x509.MarshalPKIXPublicKey(key)
	sum := sha256.Sum256(der)
	return fingerprintPrefix + hex.EncodeToString(sum[:])
}

func (id Identity) String() string {
	if id.Subject == "" {
		return text.Line(cmp.Or(id.Key, "a key"))
	}
	return text.Line(id.Subject + " (" + id.Issuer + ")")
}

// Flags are the command's options that would trust the identity.
func (id Identity) Flags() string {
	if id.Subject == "" {
		return "--key PUBLIC_KEY_FILE"
	}
	return "--identity " + text.Word(id.Subject) + " --issuer " + text.Word(id.Issuer)
}

// PublicKey reads a public key from a file, or asks a KMS for it, and gives the signer that trusts it.
func PublicKey(ctx context.Context, fileOrKMS string) (Signer, error) {
	if !isKMS(fileOrKMS) {
		return Signer{KeyFile: fileOrKMS}.Load("")
	}
	key, err := OpenKey(ctx, fileOrKMS, nil)
	if err != nil {
		return Signer{}, err
	}
	return key.Signer(ctx)
}

var githubRepository = lazy.Regexp(`^[\w-]+/[\w.-]+$`)

// Load checks the signer, and reads its KeyFile, from dir unless that is absolute.
func (s Signer) Load(dir string) (Signer, error) {
	kinds := 0
	for _, field := range []string{s.Key, s.KeyFile, s.Identity, s.IdentityPattern, s.GitHub} {
		kinds += min(len(field), 1)
	}
	_, badPattern := regexp.Compile(s.IdentityPattern)
	switch {
	case kinds != 1:
		return s, errors.New("a signer is exactly one of a key, a key file, an identity, an identity pattern and a GitHub repository")
	case (s.Identity+s.IdentityPattern == "") != (s.Issuer == ""):
		return s, errors.New("an identity and its issuer go together")
	case badPattern != nil:
		return s, fmt.Errorf("identity pattern: %w", badPattern)
	case s.GitHub != "" && !githubRepository().MatchString(s.GitHub):
		return s, fmt.Errorf("%q is not a GitHub repository; write OWNER/REPO", s.GitHub)
	case isKMS(s.KeyFile):
		return s, errors.New("a KMS key is not looked up from a file; plugship trust add --key stores its public half")
	case s.Key+s.KeyFile == "":
		return s, nil
	}
	key, err := s.readKey(dir)
	if err != nil {
		return s, err
	}
	pem, err := cryptoutils.MarshalPublicKeyToPEM(key)
	return Signer{Key: string(pem)}, err
}

func (s Signer) readKey(dir string) (_ crypto.PublicKey, err error) {
	pem := []byte(s.Key)
	if s.KeyFile != "" {
		if pem, err = text.ReadFile(text.From(dir, s.KeyFile)); err != nil {
			return nil, fmt.Errorf("public key: %w", err)
		}
	}
	key, err := cryptoutils.UnmarshalPEMToPublicKey(unindent(pem))
	if name := cmp.Or(s.KeyFile, "the key"); err != nil && strings.Contains(string(pem), "PRIVATE KEY") {
		return nil, fault.New(fault.Invalid, "%s is a private key; verifying takes the public one, such as cosign.pub", name)
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "%s is not a public key in PEM form: %w", name, err)
	}
	return key, nil
}

var indentation = lazy.Regexp(`(?m)^[ \t]+`)

// unindent lets a key be indented, as it is once pasted into TOML or YAML.
func unindent(pem []byte) []byte { return indentation().ReplaceAll(pem, nil) }

// Matches reports whether id is this signer.
func (s Signer) Matches(id Identity) bool {
	switch {
	case s.Key != "":
		key, err := s.readKey("")
		return err == nil && id.Key == fingerprint(key)
	case id.Subject == "":
		return false
	case s.GitHub != "":
		// Any repository can call another's reusable workflow, so the caller has to match too.
		home := "https://github.com/" + s.GitHub
		return id.Issuer == GitHubIssuer && strings.EqualFold(id.Source, home) &&
			matchesWhole(`(?i:`+regexp.QuoteMeta(home)+`)/\.github/workflows/[^/@]+@refs/tags/.+`, id.Subject)
	case s.IdentityPattern != "":
		return id.Issuer == s.Issuer && matchesWhole(s.IdentityPattern, id.Subject)
	}
	return id.Issuer == s.Issuer && id.Subject == s.Identity
}

func matchesWhole(pattern, s string) bool {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return false
	}
	expression.Longest()
	return expression.FindString(s) == s
}

func (s Signer) String() string {
	if key, err := s.readKey(""); err == nil {
		return fingerprint(key)
	} else if s.GitHub != "" {
		return "release workflows of github.com/" + text.Line(s.GitHub)
	} else if s.IdentityPattern != "" {
		return Identity{Subject: "pattern " + s.IdentityPattern, Issuer: s.Issuer}.String()
	}
	return Identity{Subject: s.Identity, Issuer: s.Issuer}.String()
}
