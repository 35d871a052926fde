package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
)

const fileVersion = 1

// A File is a trust policy on disk. Edits keep its comments.
type File struct {
	Path  string
	Scope Scope
	// Canonical, if set, checks a prefix and gives its one spelling.
	Canonical func(prefix string) (string, error)
}

// Load reads the file. One that is absent has no rules; one with a mistake is an error.
func (f File) Load() (Level, error) {
	data, err := text.ReadFile(f.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Level{}, err
	}
	return f.parse(data)
}

func (f File) parse(data []byte) (Level, error) {
	var document struct {
		Version int      `toml:"version"`
		Rules   []Rule   `toml:"rule"`
		Denials []Denial `toml:"deny"`
	}
	level := Level{Scope: f.Scope, Source: f.Path}
	if err := tomlfile.DecodeOwn(f.Path, data, fileVersion, &document); err != nil {
		return level, err
	}
	for _, written := range document.Rules {
		rule, err := f.check(written)
		if err == nil && level.find(rule.Prefix) >= 0 {
			err = errors.New("another rule has the same prefix; list both signers under one")
		}
		if err != nil {
			return level, fault.New(fault.Invalid, "%s: the rule for %q: %w", tomlfile.Place(f.Path, data, written.Prefix), written.Prefix, err)
		}
		level.Rules = append(level.Rules, rule)
	}
	for _, written := range document.Denials {
		denial, err := written.check()
		if err != nil {
			return level, fault.New(fault.Invalid, "%s: %w", tomlfile.Place(f.Path, data, cmp.Or(string(written.Digest), written.Key, written.Identity)), err)
		}
		level.Denials = append(level.Denials, denial)
	}
	return level, nil
}

func (l Level) find(prefix string) int {
	return slices.IndexFunc(l.Rules, func(r Rule) bool { return r.Prefix == prefix })
}

func (f File) check(rule Rule) (_ Rule, err error) {
	if rule.Prefix = strings.TrimSpace(rule.Prefix); rule.Prefix == "" {
		return rule, fmt.Errorf("it needs a prefix; %q matches everything", Everything)
	} else if rule.Prefix != Everything && f.Canonical != nil {
		if rule.Prefix, err = f.Canonical(rule.Prefix); err != nil {
			return rule, errors.New(err.Error())
		}
	}
	return rule.Load(filepath.Dir(f.Path))
}

var keyFingerprint = lazy.Regexp(`^` + fingerprintPrefix + `[0-9a-f]{64}$`)

func (d Denial) check() (Denial, error) {
	d.Digest, d.Key = lower(d.Digest), lower(d.Key)
	d.Identity, d.Issuer = strings.TrimSpace(d.Identity), strings.TrimSpace(d.Issuer)
	switch {
	case d.Digest != "" && d == Denial{Digest: d.Digest}:
		return d, artifact.CheckDigest(d.Digest)
	case keyFingerprint().MatchString(d.Key) && d == Denial{Key: d.Key}, d.Identity != "" && d.Digest == "" && d.Key == "":
		return d, nil
	}
	return d, fmt.Errorf("a denial is one of a digest, a key's fingerprint (%s and 64 hex digits) and an identity", fingerprintPrefix)
}

func lower[S ~string](s S) S { return S(strings.ToLower(strings.TrimSpace(string(s)))) }

// edit changes the file under a lock. A result that would not load is not written.
func (f File) edit(change func(tomlfile.Document, Level) (tomlfile.Document, error)) error {
	unlock, err := lock.Folder(filepath.Dir(f.Path), "another plugship").Take(context.TODO())
	if err != nil {
		return err
	}
	defer unlock()
	return tomlfile.Edit(f.Path, fmt.Sprintf("version = %d\n", fileVersion), func(document tomlfile.Document) (tomlfile.Document, error) {
		level, err := f.parse(document)
		if err != nil {
			return nil, err
		}
		if document, err = change(document, level); err == nil {
			_, err = f.parse(document)
		}
		return document, err
	})
}

// Add stores a rule, and gives the one now in force. Its signers join those that the prefix has; anything else replaces them.
func (f File) Add(rule Rule) (Rule, error) {
	rule, err := f.check(rule)
	if err != nil {
		return rule, fault.New(fault.Usage, "%w", err)
	}
	err = f.edit(func(document tomlfile.Document, level Level) (tomlfile.Document, error) {
		at := level.find(rule.Prefix)
		if at < 0 {
			return tomlfile.Append(document, "rule", rule)
		}
		if old := level.Rules[at].Signers; len(rule.Signers) > 0 {
			rule.Signers = append(old, slices.DeleteFunc(rule.Signers, func(s Signer) bool { return slices.Contains(old, s) })...)
		}
		return tomlfile.Replace(document, "rule", at, rule)
	})
	return rule, err
}

// Remove takes rule's signers from the rule for its prefix or, if it names none, takes that whole rule out.
// A rule that loses its last signer rejects, so that it never gives way to a looser one unnoticed.
func (f File) Remove(rule Rule) error {
	rule, err := f.check(rule)
	if err != nil {
		return fault.New(fault.Usage, "%w", err)
	}
	return f.edit(func(document tomlfile.Document, level Level) (tomlfile.Document, error) {
		at := level.find(rule.Prefix)
		if at < 0 {
			return nil, fault.New(fault.NotFound, "%s has no rule for %s; see: plugship trust list", f.Path, rule.Prefix)
		} else if len(rule.Signers) == 0 {
			return tomlfile.Remove(document, "rule", at)
		}
		kept := level.Rules[at]
		kept.Signers = slices.DeleteFunc(slices.Clone(kept.Signers), func(s Signer) bool { return slices.Contains(rule.Signers, s) })
		if len(kept.Signers) == len(level.Rules[at].Signers) {
			return nil, fault.New(fault.NotFound, "the rule for %s does not name %s", rule.Prefix, rule)
		}
		kept.Reject = len(kept.Signers) == 0
		return tomlfile.Replace(document, "rule", at, kept)
	})
}

// Deny stores a denial.
func (f File) Deny(denial Denial) error {
	denial, err := denial.check()
	if err != nil {
		return fault.New(fault.Usage, "%w", err)
	}
	return f.edit(func(document tomlfile.Document, level Level) (tomlfile.Document, error) {
		if slices.Contains(level.Denials, denial) {
			return document, nil
		}
		return tomlfile.Append(document, "deny", denial)
	})
}

// Undeny takes a denial back.
func (f File) Undeny(denial Denial) error {
	denial, _ = denial.check()
	return f.edit(func(document tomlfile.Document, level Level) (tomlfile.Document, error) {
		if at := slices.Index(level.Denials, denial); at >= 0 {
			return tomlfile.Remove(document, "deny", at)
		}
		return nil, fault.New(fault.NotFound, "%s does not deny %s; see: plugship trust list", f.Path, denial)
	})
}

// ParseDenial reads a digest, a reference with one, a key's fingerprint or file, or an identity.
func ParseDenial(what, issuer string) (Denial, error) {
	what = strings.TrimSpace(what)
	_, pinned, _ := strings.Cut(what, "@sha256:")
	switch {
	case strings.HasPrefix(lower(what), "sha256:"):
		return Denial{Digest: digest.Digest(what), Issuer: issuer}, nil
	case pinned != "":
		return Denial{Digest: digest.Digest("sha256:" + pinned), Issuer: issuer}, nil
	case strings.HasPrefix(lower(what), fingerprintPrefix):
		return Denial{Key: what, Issuer: issuer}, nil
	}
	info, absent := os.Stat(what)
	if absent == nil && info.IsDir() {
		absent = fs.ErrNotExist
	}
	if absent != nil && (strings.Contains(what, "@") || strings.Contains(what, "://") || issuer != "") {
		return Denial{Identity: what, Issuer: issuer}, nil
	} else if absent != nil {
		// Denying a mistyped file name as if it were an identity would block nothing.
		return Denial{}, fault.New(fault.Usage, "%q is not a digest, a key's fingerprint, a key file or an identity; plugship list shows digests", what)
	}
	signer, err := Signer{KeyFile: what}.Load("")
	return Denial{Key: signer.String(), Issuer: issuer}, err
}
