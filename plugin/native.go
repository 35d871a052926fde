package plugin

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// readNative reads the clients' usual locations, and those that the manifest adds.
func (s *parts) readNative() {
	p := s.plugin
	doc := s.manifest.doc.isolated("component-path")

	s.skills = s.nativeSkills(doc)
	for _, place := range s.locations(doc, "commands", Error, "commands") {
		s.files = append(s.files, p.filesAt(place, KindCommand, ".md")...)
	}
	for _, place := range s.locations(doc, "agents", Warning, "agents") {
		s.files = append(s.files, p.filesAt(place, KindAgent, ".md")...)
	}
	for _, config := range s.documents(doc, "mcpServers", "mcp-document", Warning, s.usualMCPFile()) {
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

// nativeSkills finds the skills at each location, which may be one skill or a folder of them.
func (s *parts) nativeSkills(doc object) []*Skill {
	p := s.plugin
	var skills []*Skill
	for _, dir := range s.locations(doc, "skills", Warning, "skills") {
		if dir != "." && p.isSkill(dir) {
			skills = append(skills, p.newSkill(dir))
		}
		skills = append(skills, p.skillsIn(dir)...)
	}
	skills = unique(skills, func(skill *Skill) string { return skill.Dir })

	// A SKILL.md at the root counts if it is the only skill, or if no manifest stands beside it.
	rootSkillCounts := len(skills) == 0 || s.manifest.Layout == SkillsOnly
	if rootSkillCounts && p.isSkill(".") {
		rootSkill := p.newSkill(".")
		rootSkill.Name = cmp.Or(s.manifest.Name, rootSkill.Name)
		skills = append(skills, rootSkill)
	}
	return skills
}

// usualMCPFile is .mcp.json, or failing that mcp.json. The second counts only beside a client's
// manifest, because in an Agent Plugin that file follows stricter rules.
func (s *parts) usualMCPFile() string {
	hasClientManifest := s.manifest.Layout == ClientLayout && s.manifest.File != ""
	if hasClientManifest && !s.plugin.isFile(".mcp.json") {
		return "mcp.json"
	}
	return ".mcp.json"
}

// locations gives those of the usual places that exist, then the ones that the manifest names under key.
// A named place that does not exist is reported at the level missing.
func (s *parts) locations(doc object, key string, missing Level, usual ...string) []string {
	var places []string
	for _, place := range usual {
		if s.plugin.isPresent(place) {
			places = append(places, place)
		}
	}
	// The member may hold something other than paths, such as an inline object, which is no fault.
	for _, declared := range doc.silent().textOrList(key) {
		place := path.Clean(rootPlaceholder().ReplaceAllString(declared, "."))
		if s.plugin.isPresent(place) {
			places = append(places, place)
			continue
		}
		isGlobOrURL := strings.Contains(declared, "*") || strings.Contains(declared, "://")
		if !isGlobOrURL {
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
	if doc.isObject(key) {
		documents = append(documents, doc.isolated(rule).child(key))
	}
	return documents
}
