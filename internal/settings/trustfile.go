package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

const trustVersion = 1

// A trustFile is one level of policy on disk.
type trustFile struct {
	path  string
	scope verify.Scope
}

func trustFileIn(dir string, scope verify.Scope) trustFile {
	if scope == verify.Project {
		return trustFile{filepath.Join(dir, ProjectTrustFile), scope}
	}
	return trustFile{filepath.Join(dir, "trust.toml"), scope}
}

func (f trustFile) dir() string { return filepath.Dir(f.path) }

// load reads the file. One that is absent has no rules; one with a mistake is an error.
func (f trustFile) load() (verify.Level, error) {
	if f.scope == verify.Project {
		if err := Contain(f.dir(), ProjectTrustFile); err != nil {
			return verify.Level{}, err
		}
	}
	data, err := text.ReadFile(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return verify.Level{}, err
	}
	return f.parse(data)
}

func (f trustFile) parse(data []byte) (verify.Level, error) {
	var document struct {
		Version int             `toml:"version"`
		Rules   []verify.Rule   `toml:"rule"`
		Denials []verify.Denial `toml:"deny"`
	}
	level := verify.Level{Scope: f.scope, Source: f.path}
	if err := tomlfile.DecodeOwn(f.path, data, trustVersion, &document); err != nil {
		return level, err
	}
	var err error
	if level.Rules, err = f.loadRules(data, document.Rules); err != nil {
		return level, err
	}
	for _, written := range document.Denials {
		denial, err := written.Load()
		if err != nil {
			place := tomlfile.Place(f.path, data, cmp.Or(string(written.Digest), written.Key, written.Identity))
			return level, fault.New(fault.Invalid, "%s: %w", place, err)
		}
		level.Denials = append(level.Denials, denial)
	}
	return level, nil
}

// loadRules takes the file's content only to give an error its line.
func (f trustFile) loadRules(data []byte, all []verify.Rule) ([]verify.Rule, error) {
	var rules []verify.Rule
	for _, written := range all {
		rule, err := f.loadRule(written)
		isSame := func(r verify.Rule) bool { return r.Prefix == rule.Prefix }
		if f.scope == verify.Entries {
			// An entry has one rule, so two spellings of a prefix could not both count, as they do in a policy.
			isSame = func(r verify.Rule) bool { return ref.Same(r.Prefix, rule.Prefix) }
		}
		if err == nil && slices.ContainsFunc(rules, isSame) {
			err = errors.New("another rule has the same prefix; list both signers under one")
		}
		if err != nil {
			place := tomlfile.Place(f.path, data, written.Prefix)
			return nil, fault.New(fault.Invalid, "%s: the rule for %q: %w", place, written.Prefix, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (f trustFile) loadRule(rule verify.Rule) (verify.Rule, error) {
	prefix, err := f.loadPrefix(strings.TrimSpace(rule.Prefix))
	if err != nil {
		// The kind is dropped, since a mistake in a file is not one of usage.
		return rule, fault.Errorf("%s", err)
	}
	rule.Prefix = prefix
	return rule.Load(f.dir())
}

// loadPrefix gives a prefix in the form that repositories are matched against.
func (f trustFile) loadPrefix(prefix string) (string, error) {
	switch prefix {
	case "":
		return "", fmt.Errorf("it needs a prefix; %q matches everything", verify.Everything)
	case verify.Everything:
		return prefix, nil
	}
	place, err := parsePrefix(prefix)
	// A project's file is committed, so a layout's path in it is from the project.
	isCommitted := f.scope == verify.Project || f.scope == verify.Entries
	isProjectsLayout := isCommitted && place.Layout != "" && strings.HasPrefix(prefix, "oci:")
	if err == nil && isProjectsLayout {
		place, err = ref.ParseIn(f.dir(), strings.TrimSuffix(prefix, "/*"))
	}
	return place.Resolved().Name(), err
}
