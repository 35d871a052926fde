package ref

import (
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/secret"
)

// A Kind says how a [Query] names its plugin.
type Kind int

// The kinds.
const (
	ByName      Kind = iota // reviewer, reviewer@1.2.0, reviewer@^1 or reviewer@sha256:…
	ByDigest                // sha256:…
	ByReference             // ghcr.io/acme/reviewer or oci:store//reviewer, with or without a tag, digest or range
	ByPath                  // ./reviewer, /srv/reviewer or bundle.tar
)

// A Query says which plugin is meant. Every command that takes a plugin reads its argument as one.
type Query struct {
	Kind Kind
	// Text is the query as it was typed, which for [ByPath] is the path.
	Text      string
	Name      string        // for [ByName]
	Version   string        // for [ByName]: one version, a range, or nothing
	Digest    digest.Digest // for [ByDigest], and perhaps for [ByName]
	Reference Reference     // for [ByReference]
	// Prereleases makes a range match as [Covers] does, and not as [Within].
	Prereleases bool
}

// ParseQuery decides by the form alone, so that no file or plugin that happens to exist changes what is meant.
func ParseQuery(s string) (Query, error) {
	q := Query{Text: strings.TrimSpace(s)}
	name, pin, hasPin := strings.Cut(q.Text, "@")
	// Taken for NAME@VERSION, user:password@host would be echoed in two parts, which no redactor knows.
	hasPassword := secret.HasPassword(q.Text)
	var err error
	switch {
	case IsPath(q.Text):
		q.Kind = ByPath
	case looksLikeDigest(q.Text):
		q.Kind = ByDigest
		q.Digest, err = parseDigest(q.Text)
	case strings.Contains(name, "/") || strings.HasPrefix(name, layoutScheme) || hasPassword:
		q.Kind = ByReference
		q.Reference, err = Parse(q.Text)
	case name == "" || (hasPin && pin == ""):
		err = fault.New(fault.Usage, "%.300q names no plugin; write NAME, NAME@VERSION, a reference or a digest", s)
	case looksLikeDigest(pin):
		q.Name = name
		q.Digest, err = parseDigest(pin)
	default:
		q.Name, q.Version = name, pin
	}
	return q, err
}

func looksLikeDigest(s string) bool { return strings.HasPrefix(strings.ToLower(s), "sha256:") }

func parseDigest(s string) (digest.Digest, error) {
	d := digest.Digest(strings.ToLower(s))
	if err := artifact.CheckDigest(d); err != nil {
		return "", fault.New(fault.Usage, "%.100q: %w", s, err)
	}
	return d, nil
}

func (q Query) String() string { return q.Text }

// IsBareName reports a name with no version and no digest.
func (q Query) IsBareName() bool { return q.Kind == ByName && q.Version == "" && q.Digest == "" }

// Matches reports whether a release is among those that the query covers. The tags are all that it is known by.
func (q Query) Matches(repository, name, version string, d digest.Digest, tags ...string) bool {
	switch q.Kind {
	case ByDigest:
		return d == q.Digest
	case ByName:
		return name == q.Name && q.matchesPin(version, d)
	case ByReference:
		return Same(repository, q.Reference.Name()) && q.matchesRelease(version, d, tags)
	}
	return false
}

func (q Query) matchesPin(version string, d digest.Digest) bool {
	if q.Digest != "" {
		return d == q.Digest
	}
	return SameVersion(version, q.Version) || check(version, q.Version, q.Prereleases)
}

func (q Query) matchesRelease(version string, d digest.Digest, tags []string) bool {
	r := q.Reference
	if r.Digest != "" {
		return d == r.Digest
	}
	for _, tag := range tags {
		if tag == r.Tag {
			return true
		}
		if r.Range != "" && IsVersionTag(tag) && check(Rank(tag, version), r.Range, q.Prereleases) {
			return true
		}
	}
	return r.IsBare()
}

// In is the query as a reference, once the repository that it means is known.
func (q Query) In(repository Reference) Reference {
	switch {
	case q.Kind == ByReference:
		return q.Reference
	case q.Digest != "":
		return repository.At(q.Digest)
	case q.Version != "" && !IsRange(q.Version):
		return repository.Tagged(VersionTag(q.Version))
	}
	repository = repository.Bare()
	repository.Range = q.Version
	return repository
}
