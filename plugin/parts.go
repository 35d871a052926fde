package plugin

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// parts is what a host loads by the rules of one manifest.
type parts struct {
	plugin   *Plugin
	manifest *Manifest
	skills   []*Skill
	files    []Component // Agentix's commands, agents and hooks
	mcp      mcpConfig
	findings Findings
}

func (s *parts) components() []Component {
	components := slices.Clone(s.files)
	for _, skill := range s.skills {
		components = append(components, Component{Kind: KindSkill, Name: skill.Name, File: skill.file()})
	}
	for _, server := range s.mcp.Servers {
		entry := server.Entry()
		components = append(components, Component{Kind: KindServer, Name: entry.Name, File: entry.File})
	}
	return components
}

// allParts reads every layout. Clients load their own locations even with no
// manifest of theirs, so those always count.
func (p *Plugin) allParts() ([]*parts, error) {
	manifests, err := p.Manifests()
	if err != nil {
		return nil, err
	}
	coversClientLocations := slices.ContainsFunc(manifests, func(m *Manifest) bool {
		return m.Layout == ClientLayout || m.Layout == SkillsOnly
	})
	if !coversClientLocations {
		manifests = append(manifests, &Manifest{Layout: ClientLayout, Name: manifests[0].Name})
	}
	var all []*parts
	for _, m := range manifests {
		all = append(all, p.readParts(m))
	}
	return all, nil
}

func (p *Plugin) readParts(m *Manifest) *parts {
	s := &parts{plugin: p, manifest: m}
	s.mcp.plugin = p
	switch m.Layout {
	case AgentPlugins:
		s.readPortable()
	case Agentix:
		s.readAgentix()
	default:
		s.readNative()
	}
	return s
}

// readPortable reads the fixed locations of Agent Plugins 1.0.0.
func (s *parts) readPortable() {
	p := s.plugin
	s.skills = p.skillsIn("skills")
	if p.isPresent("skills") && !p.isFolder("skills") {
		s.findings = append(s.findings, Finding{
			Level:   Warning,
			Rule:    "skills-folder",
			File:    "skills",
			Message: "is not a folder inside the plugin, so no skills load",
			Fix:     "give each skill a folder in it",
		})
	}
	if p.isPresent("mcp.json") {
		s.mcp.readPortable(readObject(p.fsys, "mcp.json", ruleMCPDocument), s.manifest.SchemaVersion)
	}
}

// Extensions lists the top-level folders that have a reverse-domain name, each of which belongs to one client.
func (p *Plugin) Extensions() (namespaces []string) {
	entries, _ := fs.ReadDir(p.fsys, ".")
	for _, entry := range entries {
		// A name that starts with its dot is a hidden folder and not a domain.
		isDomain := strings.Index(entry.Name(), ".") > 0
		if isDomain && p.isFolder(entry.Name()) {
			namespaces = append(namespaces, entry.Name())
		}
	}
	return namespaces
}

// filesAt gives a component for the file at place, or for each file with that extension under it.
func (p *Plugin) filesAt(place string, kind Kind, extension string) (components []Component) {
	if p.isFile(place) {
		name := strings.TrimSuffix(path.Base(place), extension)
		return []Component{{Kind: kind, Name: name, File: place}}
	}
	files, _ := listFiles(p.fsys, place)
	for _, file := range files {
		relative := strings.TrimPrefix(file, place+"/")
		if name, ok := strings.CutSuffix(relative, extension); ok {
			components = append(components, Component{Kind: kind, Name: name, File: file})
		}
	}
	return components
}

// unique keeps the first item of each key, in order. It reuses the storage of items.
func unique[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}
