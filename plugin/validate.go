package plugin

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Validate checks every layout that the plugin holds. Errors come first.
// The error is for a plugin that is absent; faults in one are findings.
func (p *Plugin) Validate() (Findings, error) {
	manifests, err := p.manifests()
	if err != nil {
		return nil, err
	}
	findings := Findings{}
	for _, m := range manifests {
		// Only one client is put off by a side manifest, unless that is all the plugin has.
		if m == manifests[0] || IsMainManifest(m.File) {
			findings = append(findings, m.Issues...)
		} else {
			findings = append(findings, m.Issues.asWarnings()...)
		}
	}
	// A fatal fault in the manifest leaves nothing else to check.
	if all, err := p.allParts(); err == nil {
		s, err := p.fullSurvey()
		if err != nil {
			return nil, err
		}
		findings = append(findings, p.checkParts(all, s)...)
		findings = append(findings, unreported(s.malformed, findings)...)
	}
	findings = append(findings, p.checkHiddenCharacters()...)
	findings = unique(findings, Finding.String)
	// Errors come first because "error" sorts before "warning".
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.File, b.File))
	})
	return findings, nil
}

func (p *Plugin) checkParts(all []*parts, s *survey) (findings Findings) {
	primary := all[0].manifest
	for _, parts := range all {
		findings = append(findings, parts.check(primary)...)
	}
	findings = append(findings, p.checkClients()...)
	findings = append(findings, s.missing...)
	for _, skill := range p.allSkills() {
		findings = append(findings, skill.Issues()...)
	}
	findings = append(findings, p.checkActivities(s)...)
	if len(s.components) == 0 && len(s.activities) == 0 {
		findings = append(findings, Finding{
			Level:   Warning,
			Rule:    "no-components",
			File:    primary.File,
			Message: "the plugin has no skills, commands, agents, hooks or MCP servers",
			Fix:     "add one, such as skills/NAME/SKILL.md",
		})
	}
	return append(findings, p.checkSkillFolders()...)
}

// unreported keeps the findings about places that no more exact rule has reported.
func unreported(general, exact Findings) Findings {
	type place struct{ file, field string }
	reported := map[place]bool{}
	for _, f := range exact {
		// A finding about a field also stands for the objects around it.
		for field := f.Field; field != ""; field = field[:max(strings.LastIndex(field, "."), 0)] {
			reported[place{f.File, field}] = true
		}
		if f.Field == "" && f.Rule != ruleSkillBOM {
			reported[place{f.File, ""}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(general), func(f Finding) bool { return reported[place{f.File, f.Field}] })
}

// check gives the findings of one layout. Primary is the manifest that names the plugin.
func (s *parts) check(primary *Manifest) Findings {
	p := s.plugin
	findings := slices.Concat(s.findings, s.mcp.broken, s.mcp.Issues, p.checkManifest(s.manifest, primary))
	if s.manifest.Layout == Agentix {
		findings = append(findings, p.checkHashes(s.manifest)...)
		findings = append(findings, s.checkAgentixHooks()...)
	}
	return findings
}

// checkManifest warns where a manifest disagrees with the primary one, or has a byte-order mark.
func (p *Plugin) checkManifest(m, primary *Manifest) Findings {
	doc := m.doc.isolated("manifests-disagree")
	if doc.members == nil {
		return nil
	}
	reportMismatch := func(key, got, want string) {
		doc.report(Warning, key, fmt.Sprintf("is %q, but %s says %q", got, primary.File, want), "make them the same")
	}
	if m.Name != primary.Name {
		reportMismatch("name", m.Name, primary.Name)
	}
	if doc.has("version") && m.Version != primary.Version {
		reportMismatch("version", m.Version, primary.Version)
	}

	findings := *doc.findings
	if m.Layout != Agentix && hasByteOrderMark(p.fsys, m.File) {
		findings = append(findings, Finding{
			Level:   Warning,
			Rule:    "manifest-bom",
			File:    m.File,
			Message: "starts with a byte-order mark, so Codex refuses the plugin",
			Fix:     "save it as UTF-8 without the mark",
		})
	}
	return findings
}

// checkSkillFolders finds the skills that no client sees because their file is misnamed or out of reach.
func (p *Plugin) checkSkillFolders() (findings Findings) {
	folders, _ := fs.ReadDir(p.fsys, "skills")
	for _, folder := range folders {
		dir := path.Join("skills", folder.Name())
		entries, _ := fs.ReadDir(p.fsys, dir)
		at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), skillFile) })
		if at >= 0 && !p.isSkill(dir) {
			findings = append(findings, Finding{
				Level:   Warning,
				Rule:    "skill-file",
				File:    path.Join(dir, entries[at].Name()),
				Message: "is not a file named exactly SKILL.md inside the plugin, so clients skip the skill",
				Fix:     "rename or replace it",
			})
		}
	}
	return findings
}
