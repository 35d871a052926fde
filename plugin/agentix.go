package plugin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

var agentixComponents = []string{"hooks", "skills", "commands", "agents", "mcp_servers"}

func (m *Manifest) readAgentixFields() {
	m.Version = cmp.Or(m.Version, "0.1.0")
	for _, key := range agentixComponents {
		if m.doc.startsWith(key, '[') {
			m.doc.list(key)
		} else {
			m.doc.decode(key, new(bool), "true, false or a list of names")
		}
	}
	m.doc.table("file_hashes")
}

func (s *parts) readAgentix() {
	p := s.plugin
	skills := p.skillsIn(agentixFolder + "/skills")
	if p.isSkill(agentixFolder + "/skills") {
		skills = append(skills, p.newSkill(agentixFolder+"/skills"))
	}
	s.skills = choose(s, "skills", Warning, skills, func(skill *Skill) []string { return []string{skill.Name, skill.Dir, skill.file()} })

	names := func(c Component) []string { return []string{c.Name, c.File} }
	s.files = slices.Concat(
		choose(s, "hooks", Error, p.agentixHooks(), names),
		choose(s, "commands", Error, p.filesAt(agentixFolder+"/commands", KindCommand, ".md"), names),
		choose(s, "agents", Warning, p.filesAt(agentixFolder+"/agents", KindAgent, ".md"), names),
	)

	if file := agentixFolder + "/.mcp.json"; p.isPresent(file) {
		s.mcp.readNative(readObject(p.fsys, file, "mcp-document"))
	}
	s.mcp.Servers = choose(s, "mcp_servers", Warning, s.mcp.Servers, func(server Server) []string { return []string{server.Entry().Name} })
}

func (p *Plugin) agentixHooks() []Component {
	return p.filesAt(agentixFolder+"/hooks", KindHook, ".py")
}

// choose applies a manifest's true, false or list to what was found. A list may
// give an item by name, or by its path from the component's folder or from above.
func choose[T any](s *parts, key string, missing Level, found []T, names func(T) []string) (chosen []T) {
	doc := s.manifest.doc.apart("component-path")
	if doc.startsWith(key, 'f') {
		return nil
	} else if !doc.startsWith(key, '[') {
		return found
	}
	for _, wanted := range doc.list(key) {
		spellings := []string{wanted, path.Join(agentixFolder, key, wanted), path.Join(agentixFolder, wanted), path.Clean(wanted)}
		at := slices.IndexFunc(found, func(item T) bool {
			return slices.ContainsFunc(names(item), func(name string) bool { return slices.Contains(spellings, name) })
		})
		if at < 0 {
			doc.report(missing, key, fmt.Sprintf("%q is not in the plugin", wanted), notShippedFix)
		} else {
			chosen = append(chosen, found[at])
		}
	}
	s.findings = append(s.findings, *doc.findings...)
	return chosen
}

var exportsRegister = lazy.Regexp(`(?m)^(?:(?:async\s+)?def\s+register\s*\(|register\s*[:=]|from\s.*\sregister\b)`)

// checkAgentixHooks warns of each hook that has no hash, or that Agentix could not call.
func (s *parts) checkAgentixHooks() (findings Findings) {
	hashes := s.manifest.recordedHashes()
	for _, c := range s.files {
		if c.Kind != KindHook {
			continue
		}
		if !slices.ContainsFunc(hashes, func(h FileHash) bool { return hashedFile(h.File) == c.File }) {
			findings = append(findings, Finding{Level: Warning, Rule: "hook-hash", File: c.File, Message: "has no entry in file_hashes", Fix: "run plugship hash --write"})
		}
		if source, _ := readText(s.plugin.fsys, c.File, ""); !exportsRegister().Match(source) && !strings.HasSuffix(c.File, "/__init__.py") {
			findings = append(findings, Finding{Level: Warning, Rule: "hook-register", File: c.File, Message: "does not export register", Fix: "add def register(hooks)"})
		}
	}
	return findings
}
