// Package verify signs plugins, checks signatures and decides whom to trust.
//
// Checking has two steps. [Examine] does the cryptography once, and gives [Evidence]. Then
// [Demand.Decide] holds that evidence against policy. It is a pure function, and the only
// place where trust is decided.
//
// Signatures are Sigstore bundles, and keys are cosign's, so each tool accepts the other's.
// The package takes bytes and never talks to a registry.
package verify

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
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
// Who did sign is an [Identity].
type Signer struct {
	// Name is for people. It is shown beside the fingerprint or the identity, and decides nothing.
	Name string `toml:"name,omitempty" json:"name,omitempty"`

	// Key is a public key in PEM.
	Key string `toml:"key,omitempty,multiline" json:"key,omitempty"`
	// KeyFile is the path of one, which [Signer.Load] turns into Key.
	KeyFile string `toml:"key_file,omitempty" json:"key_file,omitempty"`

	// Identity is matched exactly.
	Identity string `toml:"identity,omitempty" json:"identity,omitempty"`
	// IdentityPattern is a regular expression for the whole identity.
	IdentityPattern string `toml:"identity_pattern,omitempty" json:"identity_pattern,omitempty"`
	Issuer          string `toml:"issuer,omitempty" json:"issuer,omitempty"`

	// GitHub is OWNER/REPO, and stands for any workflow of that repository that runs on a tag.
	GitHub string `toml:"github,omitempty" json:"github,omitempty"`

	// exactly is set in place of all the rest by [Identity.Signer].
	exactly Identity
	// onAnyTag widens that to every identity of the same [Identity.Publisher].
	onAnyTag bool
}

// PublicKey reads a public key from a file, or asks a KMS for it, and gives the signer that trusts it.
func PublicKey(ctx context.Context, fileOrKMS string) (Signer, error) {
	if !IsKMS(fileOrKMS) {
		return Signer{KeyFile: fileOrKMS}.Load("")
	}
	key, err := OpenKey(ctx, fileOrKMS, nil)
	if err != nil {
		return Signer{}, err
	}
	return key.Signer(ctx)
}

// Load checks the signer, and reads its KeyFile, from dir unless that is absolute.
func (s Signer) Load(dir string) (Signer, error) {
	if err := s.check(); err != nil {
		return s, err
	}
	if s.Key == "" && s.KeyFile == "" {
		return s, nil
	}
	// A flag may name a pipe. A file that names one, as a checkout's can, would make every command hang.
	if isNamedByFile := dir != "" && s.KeyFile != ""; isNamedByFile && isSpecial(text.From(dir, s.KeyFile)) {
		return s, fmt.Errorf("the key file %s is no plain file", text.Line(s.KeyFile))
	}
	key, err := s.readKey(dir)
	if err != nil {
		return s, err
	}
	pem, err := cryptoutils.MarshalPublicKeyToPEM(key)
	return Signer{Name: s.Name, Key: string(pem)}, err
}

func isSpecial(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

var githubRepository = lazy.Regexp(`^[\w-]+/[\w.-]+$`)

func (s Signer) check() error {
	kinds := 0
	for _, field := range []string{s.Key, s.KeyFile, s.Identity, s.IdentityPattern, s.GitHub} {
		if field != "" {
			kinds++
		}
	}
	needsIssuer := s.Identity != "" || s.IdentityPattern != ""
	switch {
	case s.Name != "" && !signerName().MatchString(s.Name):
		return fmt.Errorf("%.100q is not a signer's name, which has up to 64 letters, digits, spaces and . _ - @, "+
			"and starts and ends with a letter or a digit", s.Name)
	case s.exactly != Identity{}:
		return nil
	case kinds != 1:
		return errors.New("a signer is exactly one of a key, a key file, an identity, an identity pattern " +
			"and a GitHub repository")
	case needsIssuer != (s.Issuer != ""):
		return errors.New("an identity and its issuer go together")
	case s.GitHub != "" && !githubRepository().MatchString(s.GitHub):
		return fmt.Errorf("%q is not a GitHub repository; write OWNER/REPO", s.GitHub)
	case IsKMS(s.KeyFile):
		return errors.New("a KMS key is not looked up from a file; plugship trust add --key stores its public half")
	}
	if _, err := regexp.Compile(s.IdentityPattern); err != nil {
		return fmt.Errorf("identity pattern: %w", err)
	}
	return nil
}

func (s Signer) readKey(dir string) (crypto.PublicKey, error) {
	pem := []byte(s.Key)
	if s.KeyFile != "" {
		var err error
		if pem, err = text.ReadFile(text.From(dir, s.KeyFile)); err != nil {
			return nil, fmt.Errorf("public key: %w", err)
		}
	}
	key, err := cryptoutils.UnmarshalPEMToPublicKey(unindent(pem))
	if err == nil {
		return key, nil
	}
	name := cmp.Or(s.KeyFile, "the key")
	if bytes.Contains(pem, []byte("PRIVATE KEY")) {
		return nil, fault.New(fault.Invalid, "%s is a private key; verifying takes the public one, such as cosign.pub",
			name)
	}
	return nil, fault.New(fault.Invalid, "%s is not a public key in PEM form: %w", name, err)
}

var indentation = lazy.Regexp(`(?m)^[ \t]+`)

// unindent lets a key be indented, as it is once pasted into TOML or YAML.
func unindent(pem []byte) []byte { return indentation().ReplaceAll(pem, nil) }

// Fingerprint names the signer's key, and is empty if the signer is no key.
func (s Signer) Fingerprint() string {
	if s.Key == "" {
		return s.exactly.Key
	}
	key, err := s.readKey("")
	if err != nil {
		return ""
	}
	return fingerprint(key)
}

// Matches reports whether id is this signer.
func (s Signer) Matches(id Identity) bool {
	switch {
	case id == Identity{}:
		return false
	case s.onAnyTag:
		return id.Publisher() == s.exactly.Publisher()
	case s.exactly != Identity{}:
		return id == s.exactly
	case id.Subject == "":
		return id.Key != "" && id.Key == s.Fingerprint()
	case s.GitHub != "":
		return s.matchesGitHub(id)
	case s.IdentityPattern != "":
		return id.Issuer == s.Issuer && matchesWhole(s.IdentityPattern, id.Subject)
	}
	return id.Issuer == s.Issuer && id.Subject == s.Identity
}

// matchesGitHub checks the caller too, since any repository can call another's reusable workflow.
func (s Signer) matchesGitHub(id Identity) bool {
	home := "https://github.com/" + s.GitHub
	workflowOnTag := `(?i:` + regexp.QuoteMeta(home) + `)/\.github/workflows/[^/@]+@refs/tags/.+`
	return id.Issuer == GitHubIssuer && strings.EqualFold(id.Source, home) && matchesWhole(workflowOnTag, id.Subject)
}

func matchesWhole(pattern, s string) bool {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return false
	}
	expression.Longest()
	return expression.FindString(s) == s
}

func (s Signer) String() string { return withName(s.describe(), s.Name) }

func (s Signer) describe() string {
	switch {
	case s.exactly != Identity{}:
		return s.exactly.String()
	case s.Key != "":
		return s.Fingerprint()
	case s.GitHub != "":
		return "release workflows of github.com/" + text.Line(s.GitHub)
	case s.IdentityPattern != "":
		return Identity{Subject: "pattern " + s.IdentityPattern, Issuer: s.Issuer}.String()
	}
	return Identity{Subject: s.Identity, Issuer: s.Issuer}.String()
}
