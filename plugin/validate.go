package plugin

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"runtime"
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
		findings = append(findings, m.Issues...)
	}
	// A fatal fault in the manifest leaves nothing else to check.
	if all, err := p.allParts(); err == nil {
		findings = append(findings, p.checkParts(all)...)
	}
	findings = unique(findings, Finding.String)
	// Errors come first because "error" sorts before "warning".
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.File, b.File))
	})
	return findings, nil
}

func (p *Plugin) checkParts(all []*parts) (findings Findings) {
	primary := all[0].manifest
	var skills []*Skill
	for _, parts := range all {
		findings = append(findings, parts.check(primary)...)
		skills = append(skills, parts.skills...)
	}
	// Several layouts may share a skill, which is checked once.
	for _, skill := range unique(skills, func(s *Skill) string { return s.Dir }) {
		findings = append(findings, skill.Issues()...)
	}
	for _, activity := range activitiesOf(all) {
		findings = append(findings, p.checkDeclaredFiles(activity)...)
	}
	if !slices.ContainsFunc(all, (*parts).hasContent) {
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

// hasContent counts language servers too, which are kept with the hooks and are not components.
func (s *parts) hasContent() bool {
	return len(s.components()) > 0 || len(s.hooks) > 0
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

// checkDeclaredFiles checks that each file which an activity's command names is shipped and can run.
func (p *Plugin) checkDeclaredFiles(a Activity) (findings Findings) {
	report := func(level Level, rule, message, fix string) {
		findings = append(findings, Finding{
			Level:   level,
			Rule:    rule,
			File:    a.File,
			Field:   a.Name,
			Message: message,
			Fix:     fix,
		})
	}
	for i := range a.words {
		file, declared := a.declaredFile(i)
		if !declared {
			continue
		}
		info, err := fs.Stat(p.fsys, file)
		if err != nil {
			report(Error, "declared-file", fmt.Sprintf("runs or reads %s, which is not shipped", file), notShippedFix)
			continue
		}
		isProgram := i == 0
		// Windows has no executable bit, so its absence there says nothing.
		lacksExecutableBit := info.Mode()&0o111 == 0 && runtime.GOOS != "windows"
		if isProgram && lacksExecutableBit {
			report(Warning, "not-executable", fmt.Sprintf("runs %s, which is not executable", file), "chmod +x it")
		}
		if p.isScriptWithCRLF(file, isProgram) {
			message := fmt.Sprintf("runs %s, whose CRLF line endings break it outside Windows", file)
			report(Warning, "script-crlf", message, "save it with LF")
		}
	}
	return findings
}

// isScriptWithCRLF reports whether a carriage return would break the file. A shell takes one
// for part of a command, and the system takes one after #! for part of the interpreter's name.
func (p *Plugin) isScriptWithCRLF(file string, isProgram bool) bool {
	firstLine, _, _ := strings.Cut(head(p.fsys, file, 256), "\n")
	if !strings.HasSuffix(firstLine, "\r") {
		return false
	}
	isShellScript := path.Ext(file) == ".sh"
	runsByShebang := isProgram && strings.HasPrefix(firstLine, "#!")
	return isShellScript || runsByShebang
}
