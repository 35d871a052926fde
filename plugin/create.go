package plugin

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
)

const (
	manifestTemplate = `{
  "$schema": %q,
  "name": %q,
  "version": "0.1.0",
  "description": "Say here what the plugin is for."
}
`
	skillTemplate = `---
name: %q
description: Say here what the skill does, and when an agent should use it.
---

Write the instructions for the agent here.
`
)

var notInName = lazy.Regexp(`[^a-z0-9]+`)

// Create makes a valid Agent Plugin in dir, named for the folder if name is empty.
// It adds a first skill unless there is one, and never overwrites a file.
func Create(dir, name string) (*Plugin, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if name == "" {
		name = slug(filepath.Base(root))
	}
	if !ValidName(name) {
		return nil, fault.New(fault.Usage, "%q cannot name a plugin; give --name, and %s", name, nameRule)
	}
	existing, err := Open(dir)
	if err == nil && existing.hasMarker() {
		return nil, fmt.Errorf("%s is already a plugin; nothing was changed", dir)
	}

	// A folder without a marker opens only if it has skills.
	hasSkills := err == nil
	exclusive := atomicfile.Options{Exclusive: true}
	if !hasSkills {
		// A plugin's name may hold dots, but a skill's may not.
		skill := slug(name)
		file := filepath.Join(dir, "skills", skill, skillFile)
		if err := atomicfile.WriteFile(file, fmt.Appendf(nil, skillTemplate, skill), exclusive); err != nil {
			return nil, err
		}
	}
	manifest := fmt.Appendf(nil, manifestTemplate, ManifestSchema, name)
	if err := atomicfile.WriteFile(filepath.Join(dir, rootManifest), manifest, exclusive); err != nil {
		return nil, err
	}
	return Open(dir)
}

// slug reduces a name to lowercase letters and digits, joined by single hyphens.
func slug(name string) string {
	hyphenated := notInName().ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(hyphenated, "-")
}
