package plugin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

const agentixServers = agentixFolder + "/.mcp.json"

var agentixComponents = []string{"hooks", "skills", "commands", "agents", "mcp_servers"}

// readAgentixFields gives the default version and checks the types of Agentix's own fields.
// Their values are read where they are used.
func (m *Manifest) readAgentixFields() {
	m.Version = cmp.Or(m.Version, "0.1.0")
	for _, key := range agentixComponents {
		if m.doc.isList(key) {
			m.doc.list(key)
		} else {
			m.doc.decode(key, new(bool), "true, false or a list of names")
		}
	}
	m.doc.table("file_hashes")
}

// readAgentix reads the components under .agentix-plugin/ that the manifest enables.
func (s *parts) readAgentix() {
	p := s.plugin

	const skillsDir = agentixFolder + "/skills"
	skills := p.skillsIn(skillsDir)
	if p.isSkill(skillsDir) {
		skills = append(skills, p.newSkill(skillsDir))
	}
	skillNames := func(skill *Skill) []string { return []string{skill.Name, skill.Dir, skill.file()} }
	s.skills = enabled(s, "skills", Warning, skills, skillNames)

	commands := p.filesAt(agentixFolder+"/commands", KindCommand, ".md")
	agents := p.filesAt(agentixFolder+"/agents", KindAgent, ".md")
	fileNames := func(c Component) []string { return []string{c.Name, c.File} }
	s.files = slices.Concat(
		enabled(s, "hooks", Error, p.agentixHooks(), fileNames),
		enabled(s, "commands", Error, commands, fileNames),
		enabled(s, "agents", Warning, agents, fileNames),
	)

	if p.isPresent(agentixServers) {
		s.mcp.readNative(readObject(p.fsys, agentixServers, ruleMCPDocument))
	}
	serverNames := func(server Server) []string { return []string{server.Entry().Name} }
	s.mcp.Servers = enabled(s, "mcp_servers", Warning, s.mcp.Servers, serverNames)
}

func (p *Plugin) agentixHooks() []Component {
	return p.filesAt(agentixFolder+"/hooks", KindHook, ".py")
}

// enabled applies a manifest's true, false or list to what was found. A list may
// give an item by name, or by its path from the component's folder or from above.
// A listed item that was not found is reported at the level missing.
func enabled[T any](s *parts, key string, missing Level, found []T, names func(T) []string) []T {
	doc := s.manifest.doc.isolated(ruleComponentPath)
	if doc.isFalse(key) {
		return nil
	}
	if !doc.isList(key) {
		return found
	}
	var listed []T
	for _, wanted := range doc.list(key) {
		spellings := []string{
			wanted,
			path.Join(agentixFolder, key, wanted),
			path.Join(agentixFolder, wanted),
			path.Clean(wanted),
		}
		isSpelling := func(name string) bool { return slices.Contains(spellings, name) }
		at := slices.IndexFunc(found, func(item T) bool { return slices.ContainsFunc(names(item), isSpelling) })
		if at < 0 {
			doc.report(missing, key, fmt.Sprintf("%q is not in the plugin", wanted), notShippedFix)
			continue
		}
		listed = append(listed, found[at])
	}
	s.findings = append(s.findings, *doc.findings...)
	return listed
}

// exportsRegister matches Python source that defines, assigns or imports register at its top level.
var exportsRegister = lazy.Regexp(`(?m)^(?:(?:async\s+)?def\s+register\s*\(|register\s*[:=]|from\s.*\sregister\b)`)

// checkAgentixHooks warns of each hook that has no hash, or that Agentix could not call.
func (s *parts) checkAgentixHooks() (findings Findings) {
	hashes := s.manifest.recordedHashes()
	for _, c := range s.files {
		if c.Kind != KindHook {
			continue
		}
		hasHash := slices.ContainsFunc(hashes, func(h FileHash) bool { return hashedFile(h.File) == c.File })
		if !hasHash {
			findings = append(findings, Finding{
				Level:   Warning,
				Rule:    ruleHookHash,
				File:    c.File,
				Message: "has no entry in file_hashes",
				Fix:     "run plugship hash --write",
			})
		}
		source, _ := readText(s.plugin.fsys, c.File, "")
		isPackageMarker := strings.HasSuffix(c.File, "/__init__.py")
		if !isPackageMarker && !exportsRegister().Match(source) {
			findings = append(findings, Finding{
				Level:   Warning,
				Rule:    "hook-register",
				File:    c.File,
				Message: "does not export register",
				Fix:     "add def register(hooks)",
			})
		}
	}
	return findings
}
