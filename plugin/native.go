package plugin

import (
	"cmp"
	"slices"
)

// readNative reads the skills and servers at the clients' usual locations, and at those that the manifest adds.
func (s *parts) readNative() {
	s.skills = s.nativeSkills()
	for _, file := range s.locations("mcpServers", s.usualMCPFile()) {
		// Only a client can unpack a bundle and start what is in it.
		if !isBundle(file) {
			s.mcp.readNative(readObject(s.plugin.fsys, file, ruleMCPDocument))
		}
	}
	for _, item := range s.manifest.doc.isolated(ruleMCPDocument).items("mcpServers") {
		if item.isObject("mcpServers") {
			s.mcp.readNative(item.child("mcpServers"))
		}
	}
}

// nativeSkills finds the skills at each location, which may be one skill or a folder of them.
func (s *parts) nativeSkills() []*Skill {
	p := s.plugin
	var skills []*Skill
	for _, dir := range s.locations("skills", "skills") {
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

// locations gives the usual place and those that the manifest names under key, if they exist.
func (s *parts) locations(key, usual string) []string {
	places := []string{usual}
	for _, item := range s.manifest.doc.items(key) {
		if item.isString(key) {
			places = append(places, declaredPath(item.text(key)))
		}
	}
	isAbsent := func(place string) bool { return !s.plugin.isPresent(place) }
	return unique(slices.DeleteFunc(places, isAbsent), func(place string) string { return place })
}
