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
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.File, b.File)) })
	return findings, nil
}

func (p *Plugin) checkParts(all []*parts) (findings Findings) {
	var skills []*Skill
	main, empty := all[0].manifest, true
	for _, parts := range all {
		findings = slices.Concat(findings, parts.findings, parts.mcp.broken, parts.mcp.Issues, p.checkManifest(parts.manifest, main))
		if parts.manifest.Layout == Agentix {
			findings = slices.Concat(findings, p.checkHashes(parts.manifest), parts.checkAgentixHooks())
		}
		skills = append(skills, parts.skills...)
		empty = empty && len(parts.components())+len(parts.hooks) == 0
	}
	for _, skill := range unique(skills, func(s *Skill) string { return s.Dir }) {
		findings = append(findings, skill.Issues()...)
	}
	for _, activity := range activitiesOf(all) {
		findings = append(findings, p.checkDeclaredFiles(activity)...)
	}
	if empty {
		findings = append(findings, Finding{Level: Warning, Rule: "no-components", File: main.File,
			Message: "the plugin has no skills, commands, agents, hooks or MCP servers", Fix: "add one, such as skills/NAME/SKILL.md"})
	}
	return append(findings, p.checkSkillFolders()...)
}

func (p *Plugin) checkManifest(m, main *Manifest) Findings {
	doc := m.doc.apart("manifests-disagree")
	if doc.members == nil {
		return nil
	}
	if m.Name != main.Name {
		doc.report(Warning, "name", fmt.Sprintf("is %q, but %s says %q", m.Name, main.File, main.Name), "make them the same")
	}
	if doc.has("version") && m.Version != main.Version {
		doc.report(Warning, "version", fmt.Sprintf("is %q, but %s says %q", m.Version, main.File, main.Version), "make them the same")
	}
	if doc.rule = "manifest-bom"; m.Layout != Agentix && hasByteOrderMark(p.fsys, m.File) {
		doc.report(Warning, "", "starts with a byte-order mark, so Codex refuses the plugin", "save it as UTF-8 without the mark")
	}
	return *doc.findings
}

// checkSkillFolders finds the skills that no client sees because their file is misnamed or out of reach.
func (p *Plugin) checkSkillFolders() (findings Findings) {
	folders, _ := fs.ReadDir(p.fsys, "skills")
	for _, folder := range folders {
		dir := path.Join("skills", folder.Name())
		entries, _ := fs.ReadDir(p.fsys, dir)
		at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), skillFile) })
		if at >= 0 && !p.isSkill(dir) {
			findings = append(findings, Finding{Level: Warning, Rule: "skill-file", File: path.Join(dir, entries[at].Name()),
				Message: "is not a file named exactly SKILL.md inside the plugin, so clients skip the skill", Fix: "rename or replace it"})
		}
	}
	return findings
}

func (p *Plugin) checkDeclaredFiles(a Activity) (findings Findings) {
	report := func(level Level, rule, message, fix string) {
		findings = append(findings, Finding{Level: level, Rule: rule, File: a.File, Field: a.Name, Message: message, Fix: fix})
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
		if i == 0 && info.Mode()&0o111 == 0 && runtime.GOOS != "windows" {
			report(Warning, "not-executable", fmt.Sprintf("runs %s, which is not executable", file), "chmod +x it")
		}
		if line, _, _ := strings.Cut(head(p.fsys, file, 256), "\n"); strings.HasSuffix(line, "\r") && (path.Ext(file) == ".sh" || i == 0 && strings.HasPrefix(line, "#!")) {
			report(Warning, "script-crlf", fmt.Sprintf("runs %s, whose CRLF line endings break it outside Windows", file), "save it with LF")
		}
	}
	return findings
}
