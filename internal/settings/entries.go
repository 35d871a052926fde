package settings

import (
	"path/filepath"

	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// LoadEntryRules checks the rules of the plugship.toml in dir, which are written as those of a policy file are.
func LoadEntryRules(dir string, document tomlfile.Document, written []verify.Rule) ([]verify.Rule, error) {
	return trustFile{filepath.Join(dir, ProjectFile), verify.Entries}.loadRules(document, written)
}

// AddEntryRule is [Settings.AddRule] for a plugship.toml that has the rules of level. It writes nothing.
func AddEntryRule(level verify.Level, document tomlfile.Document, rule verify.Rule) (
	tomlfile.Document, *PolicyChange, error,
) {
	change := new(PolicyChange)
	document, err := editorOf(level, document).add(rule, change)
	return document, change, err
}

// RemoveEntryRule is the same for [Settings.RemoveRule]. It also gives the prefix as level has it.
func RemoveEntryRule(level verify.Level, document tomlfile.Document, rule verify.Rule) (
	changed tomlfile.Document, prefix string, err error,
) {
	e := editorOf(level, document)
	if changed, err = e.remove(rule); err != nil {
		return nil, "", err
	}
	_, at, err := e.find(verify.Rule{Prefix: rule.Prefix})
	if err != nil {
		return nil, "", err
	}
	return changed, level.Rules[at].Prefix, nil
}

func editorOf(level verify.Level, document tomlfile.Document) editor {
	return editor{trustFile: trustFile{level.Source, level.Scope}, document: document, level: level}
}

// asWritten keeps the paths of one machine out of plugship.toml: a layout's path is from the project.
func (f trustFile) asWritten(rule verify.Rule) verify.Rule {
	place, err := ref.ParsePrefix(rule.Prefix)
	if f.scope != verify.Entries || err != nil || place.Layout == "" {
		return rule
	}
	if fromProject, err := filepath.Rel(f.dir(), place.Layout); err == nil {
		place.Layout = filepath.ToSlash(fromProject)
		rule.Prefix = place.Name()
	}
	return rule
}
