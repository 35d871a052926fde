package plugin

import (
	"cmp"
	"fmt"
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
	return slices.CompactFunc(components, func(a, b Component) bool { return a.Kind == b.Kind && a.Name == b.Name }), err
}

func (s *parts) components() []Component {
	components := slices.Clone(s.files)
	for _, skill := range s.skills {
		components = append(components, Component{KindSkill, skill.Name, skill.file()})
	}
	for _, h := range s.hooks {
		if h.kind == RunsHook {
			components = append(components, Component{KindHook, h.event, h.file})
		}
	}
	for _, server := range s.mcp.Servers {
		components = append(components, Component{KindServer, server.Entry().Name, server.Entry().File})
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
	if !slices.ContainsFunc(manifests, func(m *Manifest) bool { return m.Layout == ClientLayout || m.Layout == SkillsOnly }) {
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

func (s *parts) readPortable() {
	p := s.plugin
	s.skills = p.skillsIn("skills")
	if p.isPresent("skills") && !p.isFolder("skills") {
		s.findings = append(s.findings, Finding{Level: Warning, Rule: "skills-folder", File: "skills",
			Message: "is not a folder inside the plugin, so no skills load", Fix: "give each skill a folder in it"})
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
		if strings.Index(entry.Name(), ".") > 0 && p.isFolder(entry.Name()) {
			namespaces = append(namespaces, entry.Name())
		}
	}
	return namespaces
}

// readNative reads the clients' usual locations, and those that the manifest adds.
func (s *parts) readNative() {
	p, doc := s.plugin, s.manifest.doc.apart("component-path")
	for _, dir := range s.locations(doc, "skills", Warning, "skills") {
		if dir != "." && p.isSkill(dir) {
			s.skills = append(s.skills, p.newSkill(dir))
		}
		s.skills = append(s.skills, p.skillsIn(dir)...)
	}
	s.skills = unique(s.skills, func(skill *Skill) string { return skill.Dir })
	if p.isSkill(".") && (len(s.skills) == 0 || s.manifest.Layout == SkillsOnly) {
		whole := p.newSkill(".")
		whole.Name = cmp.Or(s.manifest.Name, whole.Name)
		s.skills = append(s.skills, whole)
	}
	for _, place := range s.locations(doc, "commands", Error, "commands") {
		s.files = append(s.files, p.filesAt(place, KindCommand, ".md")...)
	}
	for _, place := range s.locations(doc, "agents", Warning, "agents") {
		s.files = append(s.files, p.filesAt(place, KindAgent, ".md")...)
	}

	usualMCP := ".mcp.json"
	if !p.isFile(usualMCP) && s.manifest.Layout == ClientLayout && s.manifest.File != "" {
		usualMCP = "mcp.json"
	}
	for _, config := range s.documents(doc, "mcpServers", "mcp-document", Warning, usualMCP) {
		s.mcp.readNative(config)
	}
	for _, config := range s.documents(doc, "hooks", "hooks", Error, "hooks/hooks.json", "hooks.json") {
		s.readHooks(RunsHook, config)
	}
	for _, config := range s.documents(doc, "lspServers", "lsp", Warning, ".lsp.json") {
		s.readHooks(RunsLanguageServer, config)
	}
	s.findings = append(s.findings, *doc.findings...)
}

// locations gives those of the usual places that exist, then the ones that the manifest names under key.
func (s *parts) locations(doc object, key string, missing Level, usual ...string) []string {
	places := slices.DeleteFunc(usual, func(place string) bool { return !s.plugin.isPresent(place) })
	for _, declared := range doc.apart("").textOrList(key) {
		if place := path.Clean(rootPlaceholder().ReplaceAllString(declared, ".")); s.plugin.isPresent(place) {
			places = append(places, place)
		} else if !strings.Contains(declared, "*") && !strings.Contains(declared, "://") {
			doc.report(missing, key, fmt.Sprintf("%q is not in the plugin", declared), notShippedFix)
		}
	}
	return unique(places, func(place string) string { return place })
}

const notShippedFix = "correct the path, or ship it with --include if it is ignored"

// documents reads the JSON files at [parts.locations], and an object that the manifest holds in place of a path.
func (s *parts) documents(doc object, key, rule string, missing Level, usual ...string) (documents []object) {
	for _, file := range s.locations(doc, key, missing, usual...) {
		documents = append(documents, readObject(s.plugin.fsys, file, rule))
	}
	if doc.startsWith(key, '{') {
		documents = append(documents, doc.apart(rule).child(key))
	}
	return documents
}

// filesAt gives a component for the file at place, or for each file with that extension under it.
func (p *Plugin) filesAt(place string, kind Kind, extension string) (components []Component) {
	if p.isFile(place) {
		return []Component{{kind, strings.TrimSuffix(path.Base(place), extension), place}}
	}
	files, _ := listFiles(p.fsys, place)
	for _, file := range files {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(file, place+"/"), extension); ok {
			components = append(components, Component{kind, name, file})
		}
	}
	return components
}

// unique keeps the first item of each key, in order.
func unique[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}
