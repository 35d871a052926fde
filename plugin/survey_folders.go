package plugin

import (
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// passive makes a reader of components that are only text for the agent or the client.
func passive(kind Kind, extensions ...string) func(*survey, string) {
	return func(s *survey, place string) {
		for _, c := range s.named(place, extensions...) {
			s.addComponent(kind, c.Name, c.File)
		}
	}
}

// readSkills finds the skills at any depth, as Codex and Copilot do. A nested one is named by its path.
func (s *survey) readSkills(place string) {
	for _, file := range s.under(place) {
		if !strings.EqualFold(path.Base(file), skillFile) {
			continue
		}
		dir := path.Dir(file)
		name, isBelow := strings.CutPrefix(dir, place+"/")
		if !isBelow {
			name = path.Base(dir)
		}
		if dir == "." {
			name = s.plugin.rootSkillName()
		}
		switch {
		case path.Base(file) != skillFile:
			s.misspelt = append(s.misspelt, Component{Kind: KindSkill, Name: name, File: file})
		case s.plugin.isAgentPlugin() && s.isInsideSkill(dir, place):
			// Only Codex looks inside a skill for more, and not in an Agent Plugin.
		default:
			s.addComponent(KindSkill, name, file)
		}
	}
}

// isInsideSkill reports whether a folder between dir and place is a skill.
func (s *survey) isInsideSkill(dir, place string) bool {
	return slices.ContainsFunc(foldersAbove(dir), func(folder string) bool {
		return strings.HasPrefix(folder, place+"/") && s.isFile(folder+"/"+skillFile)
	})
}

func (s *survey) readCommands(place string) {
	for _, c := range s.named(place, ".md", ".mdc", ".markdown", ".txt", ".toml") {
		// Claude Code takes a folder with a SKILL.md for one command.
		s.addComponent(KindCommand, strings.TrimSuffix(c.Name, "/SKILL"), c.File)
	}
}

func (s *survey) readAgents(place string) {
	passive(KindAgent, ".agent.md", ".md", ".mdc", ".markdown")(s, place)
}

func (s *survey) readWorkflows(place string) {
	for _, c := range s.named(place, ".js", ".mjs", ".cjs") {
		s.addCode(Activity{Kind: RunsWorkflow, Name: c.Name, Command: c.File}, c.File)
	}
}

// readExtensions finds the Node.js programs that Copilot starts.
func (s *survey) readExtensions(place string) {
	for _, c := range s.named(place, "extension.js", "extension.mjs", "extension.cjs") {
		s.addCode(Activity{Kind: RunsModule, Name: path.Base(path.Dir(c.File)), Command: c.File}, c.File)
	}
}

const joinsPath = "joins the agent's PATH"

// readPrograms takes a file whatever its mode, since Windows has no executable bit.
func (s *survey) readPrograms(dir string) {
	for _, file := range s.under(dir) {
		name := path.Base(file)
		isPlaceholder := name == ".gitkeep" || name == ".gitignore"
		if path.Dir(file) == dir && !isPlaceholder {
			s.addCode(Activity{Kind: AddsProgram, Name: name, Detail: joinsPath}, file)
		}
	}
}

// readPackages finds the lock file from which Claude Code installs when it copies a plugin.
func (s *survey) readPackages(packageFile string) {
	if path.Dir(packageFile) != "." {
		return
	}
	for _, lockFile := range []string{"bun.lock", "bun.lockb", "npm-shrinkwrap.json", "package-lock.json"} {
		command := "npm ci --ignore-scripts"
		if strings.HasPrefix(lockFile, "bun.") {
			command = "bun install --frozen-lockfile --ignore-scripts"
		}
		for _, file := range s.filesSpelt(lockFile) {
			s.used[packageFile] = true
			s.addCode(Activity{Kind: InstallsPackages, Name: file}.running(command), file)
		}
	}
}

// readPolicies reads Gemini CLI's rules. Only one that allows something could let more run,
// and today's versions drop those of an extension.
func (s *survey) readPolicies(dir string) {
	for _, c := range s.named(dir, ".toml") {
		policy, _ := s.load(c.File)
		s.allowOnly(policy, "rule")
		for _, rule := range policy.get("rule").items() {
			if strings.EqualFold(rule.get("decision").text(), "allow") {
				tools := strings.Join(rule.get("toolName").texts(), ", ")
				s.addAt(rule, Activity{Kind: GrantsPermission, Name: c.Name, Detail: "asks to allow " + tools})
			}
		}
	}
}

// readGeminiState takes the files that Gemini CLI keeps beside an extension, and believes if they come with it.
func (s *survey) readGeminiState(file string) {
	s.addCode(Activity{Kind: NotUnderstood, Detail: "can change what Gemini CLI loads and runs"}, file)
}

// readAgentix takes what Agentix's manifest enables. Its servers are read here, so that an invalid one is listed too.
func (s *survey) readAgentix() {
	manifest, _ := s.load(agentixManifest)
	s.allowOnly(manifest, slices.Concat(descriptiveKeys, agentixComponents)...)

	enabled := s.plugin.readParts(readManifest(readObject(s.plugin.fsys, agentixManifest, "manifest")))
	for _, skill := range enabled.skills {
		s.addComponent(KindSkill, skill.Name, skill.file())
	}
	for _, c := range enabled.files {
		s.addComponent(c.Kind, c.Name, c.File)
		if c.Kind == KindHook {
			s.addCode(Activity{Kind: RunsHook, Name: c.Name, File: agentixManifest, Command: c.File}, c.File)
		}
	}
	for _, absent := range enabled.findings {
		s.unknown(value{file: absent.File, field: absent.Field}, absent.Message)
	}
	if !s.exists(agentixServers) {
		return
	}
	doc, _ := s.load(agentixServers)
	wanted := manifest.get("mcp_servers")
	for name, server := range s.serversIn(doc, "mcpServers") {
		isListed := !wanted.isList() || slices.Contains(wanted.texts(), name)
		if isListed && wanted.data != false {
			s.readServer(name, server)
		}
	}
}

// reverseDomain matches the name of a folder that belongs to one client in an Agent Plugin.
var reverseDomain = lazy.Regexp(`^[a-zA-Z]{2,}(\.[a-zA-Z0-9-]+)+$`)

// readClientFolders reads the folders that belong to single clients, once all that is known in them has been read.
func (s *survey) readClientFolders() {
	var folders []string
	for _, manifest := range s.manifests {
		if dir := path.Dir(manifest); dir != "." {
			folders = append(folders, dir)
		}
	}
	for _, namespace := range s.plugin.Extensions() {
		if !s.isFile(rootManifest) || !reverseDomain().MatchString(namespace) {
			continue
		}
		s.readUsualPlaces(namespace)
		if namespace == copilotNamespace {
			folders = append(folders, namespace)
		} else {
			s.readUnknownFolder(namespace)
		}
	}
	s.readOwnEntries()
	for _, dir := range folders {
		for _, c := range s.named(dir, ".json", ".jsonc", ".toml", ".yaml", ".yml") {
			if path.Dir(c.File) == dir && !s.used[c.File] {
				s.addCode(Activity{Kind: NotUnderstood, Detail: "is not a file that plugship knows"}, c.File)
			}
		}
	}
}

func (s *survey) readUnknownFolder(namespace string) {
	a := Activity{Kind: NotUnderstood, File: namespace, Detail: "belongs to a client that plugship does not know"}
	a.uses = []fileUse{{path: namespace}}
	s.add(a)
}

var marketplaceFiles = []string{
	".claude-plugin/marketplace.json", ".cursor-plugin/marketplace.json", ".github/plugin/marketplace.json",
	".plugin/marketplace.json", ".agents/plugins/marketplace.json", "marketplace.json",
}

// readOwnEntries reads the entries by which a folder lists itself in a marketplace, since they add to its manifest.
func (s *survey) readOwnEntries() {
	for _, file := range marketplaceFiles {
		if !s.isFile(file) {
			continue
		}
		marketplace, _ := s.load(file)
		for _, entry := range marketplace.get("plugins").items() {
			source := entry.get("source").text() + entry.get("source", "path").text()
			if source != "" && path.Clean(source) == "." {
				s.readManifest(entry, ".")
			}
		}
	}
}
