package plugin

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A Kind is a sort of component.
type Kind string

// The kinds of component.
const (
	KindSkill   Kind = "skill"
	KindCommand Kind = "command"
	KindAgent   Kind = "agent"
	KindHook    Kind = "hook"
	KindServer  Kind = "mcp-server"
)

// A Component is one thing that a plugin gives to an agent.
type Component struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	File string `json:"file"` // slash-separated, from the plugin's root
}

// parts is what one manifest makes of the folder.
type parts struct {
	plugin   *Plugin
	manifest *Manifest
	skills   []*Skill
	files    []Component // commands, agents and Agentix hooks
	hooks    []hook
	mcp      mcpConfig
	findings Findings
}

// Components lists what the plugin holds in any of its layouts, by kind and name.
func (p *Plugin) Components() ([]Component, error) {
	all, err := p.allParts()
	components := []Component{}
	for _, parts := range all {
		components = append(components, parts.components()...)
	}
	slices.SortStableFunc(components, func(a, b Component) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(components, Component.sameKindAndName), err
}

func (c Component) sameKindAndName(other Component) bool {
	return c.Kind == other.Kind && c.Name == other.Name
}

func (s *parts) components() []Component {
	components := slices.Clone(s.files)
	for _, skill := range s.skills {
		components = append(components, Component{Kind: KindSkill, Name: skill.Name, File: skill.file()})
	}
	for _, h := range s.hooks {
		if h.kind == RunsHook {
			components = append(components, Component{Kind: KindHook, Name: h.event, File: h.file})
		}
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
		s.mcp.readPortable(readObject(p.fsys, "mcp.json", "mcp-document"))
	}
	// A client keeps its own files under a reverse-domain name (section 8.2).
	for _, namespace := range p.Extensions() {
		if file := namespace + "/hooks/hooks.json"; p.isFile(file) {
			s.readHooks(RunsHook, readObject(p.fsys, file, "hooks"))
		}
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
