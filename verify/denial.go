package verify

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// A Denial blocks one digest, one key, or one identity from one issuer or from any.
type Denial struct {
	Digest   digest.Digest `toml:"digest,omitempty" json:"digest,omitempty"`
	Key      string        `toml:"key,omitempty" json:"key,omitempty"` // a fingerprint
	Identity string        `toml:"identity,omitempty" json:"identity,omitempty"`
	Issuer   string        `toml:"issuer,omitempty" json:"issuer,omitempty"`
}

var keyFingerprint = lazy.Regexp(`^` + fingerprintPrefix + `[0-9a-f]{64}$`)

// LooksLikeFingerprint reports text that is meant as a key's fingerprint, whole or not.
func LooksLikeFingerprint(s string) bool { return strings.HasPrefix(lower(s), fingerprintPrefix) }

// Load checks the denial's form, and tidies its letter case and spacing.
func (d Denial) Load() (Denial, error) {
	d.Digest = lower(d.Digest)
	d.Key = lower(d.Key)
	d.Identity = strings.TrimSpace(d.Identity)
	d.Issuer = strings.TrimSpace(d.Issuer)
	switch {
	case d.Digest != "" && d == Denial{Digest: d.Digest}:
		return d, artifact.CheckDigest(d.Digest)
	case keyFingerprint().MatchString(d.Key) && d == Denial{Key: d.Key}:
		return d, nil
	case d.Identity != "" && d == Denial{Identity: d.Identity, Issuer: d.Issuer}:
		return d, nil
	}
	return d, fmt.Errorf("a denial is one of a digest, a key's fingerprint (%s and 64 hex digits) and an identity",
		fingerprintPrefix)
}

func lower[S ~string](s S) S { return S(strings.ToLower(strings.TrimSpace(string(s)))) }

// Blocks reports whether the denial is of that identity.
func (d Denial) Blocks(id Identity) bool {
	if d.Key != "" {
		return d.Key == id.Key
	}
	fromIssuer := d.Issuer == "" || d.Issuer == id.Issuer
	return d.Identity != "" && strings.EqualFold(d.Identity, id.Subject) && fromIssuer
}

// IsMistaken reports a denial of an identity that no certificate can have, such as a plugin's name. It blocks nothing.
// One with an issuer was written with care, and a private issuer may certify any name.
func (d Denial) IsMistaken() bool {
	return d.Identity != "" && d.Issuer == "" && !CanBeIdentity(d.Identity)
}

// Sigstore certifies an e-mail address, or a user name in the form USER!DOMAIN.
var addressForm = lazy.Regexp(`^[^\s@/]+[@!]([\pL\d-]+\.)+\pL[\pL\d-]*$`)

// CanBeIdentity reports text in a form that a signing certificate can name: an address or a URI.
func CanBeIdentity(s string) bool {
	if _, domain, _ := strings.Cut(s, "@"); addressForm().MatchString(s) {
		return !ref.IsRange(domain) // reviewer@1.0.0-rc.beta is a version.
	}
	uri, err := url.Parse(s)
	if err != nil || uri.Host == "" {
		return false
	}
	switch strings.TrimPrefix(strings.ToLower(uri.Host), "www.") {
	case "github.com", "gitlab.com":
		// There an identity is a workflow's file with its git ref, and never a whole repository.
		return strings.Contains(uri.Path, "@") && strings.Count(uri.Path, "/") > 2
	}
	return uri.Scheme == "https" || uri.Scheme == "http" || uri.Scheme == "spiffe"
}

func (d Denial) String() string {
	if d.Issuer != "" {
		return Identity{Subject: d.Identity, Issuer: d.Issuer}.String()
	}
	return text.Line(string(d.Digest) + d.Key + d.Identity)
}
