package plugin

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// readManifests reads every manifest that there is, since each client picks its own.
func (s *survey) readManifests() {
	for _, file := range s.files {
		if !isAnyonesManifest(file) {
			continue
		}
		s.manifests = append(s.manifests, file)
		if file == agentixManifest {
			s.readAgentix()
		} else if doc, ok := s.load(file); ok {
			s.readManifest(doc, ".")
		}
	}
}

func isAnyonesManifest(file string) bool {
	// This spares nearly every file the slower globs.
	if !hasSuffixFold(file, "plugin.json") && !hasSuffixFold(file, "-extension.json") {
		return false
	}
	file = strings.ToLower(file)
	matches := func(glob string) bool { return doublestar.MatchUnvalidated(glob, file) }
	return IsManifest(file) || slices.ContainsFunc(otherManifests, matches)
}

// readManifest reads a manifest, or an object that one client reads as a manifest. Its paths start
// at the plugin's root, or at dir.
func (s *survey) readManifest(manifest value, dir string) {
	if !s.requireObject(manifest) {
		return
	}
	isPortable := manifest.file == rootManifest && manifest.has("$schema")
	table := places()
	for key, member := range manifest.members() {
		row := slices.IndexFunc(table, func(row place) bool { return slices.Contains(row.keys, key) })
		switch {
		case slices.Contains(descriptiveKeys, key), isComment(key), member.isAbsent():
		case isPortable && key == "skills":
			s.unknown(member, "is not a field of an Agent Plugin")
		case row >= 0:
			s.readMember(table[row], member, dir)
		default:
			s.readOtherMember(key, member)
		}
	}
}

// readMember takes a path, the thing itself, {"paths": …}, or a list of any of those.
func (s *survey) readMember(row place, member value, dir string) {
	for _, item := range member.items() {
		switch {
		case item.isText():
			s.readDeclared(row, item, dir)
		case isPathSet(item):
			s.readMember(row, item.get("paths"), dir)
		case item.isObject() && row.inline != nil:
			row.inline(s, item)
		default:
			s.misshapen(item, "is not a path")
		}
	}
}

// isPathSet tells Copilot's {"paths": …} from events or servers that happen to have the names of its fields.
func isPathSet(v value) bool {
	isOtherField := func(key string) bool { return key != "paths" && (key != "exclusive" || !v.get(key).isBool()) }
	return v.has("paths") && v.get("paths").holdsOnlyText() && !slices.ContainsFunc(v.keys(), isOtherField)
}

// readDeclared reads what a manifest names by a path, a glob or an address.
func (s *survey) readDeclared(row place, declared value, dir string) {
	if strings.Contains(declared.text(), "://") {
		s.readAddress(declared)
		return
	}
	name := declaredPath(declared.text())
	if !fs.ValidPath(name) {
		s.misshapen(declared, "is a path that leaves the plugin")
	}
	found := s.matching(declared, name)
	if dir != "." {
		found = append(found, s.matching(declared, path.Join(dir, name))...)
	}
	for _, match := range found {
		s.visit(row, match)
	}
	isThere := s.exists(name) || s.exists(path.Join(dir, name))
	if isThere || isGlob(name) || !s.afford(name) {
		return
	}
	message := fmt.Sprintf("%q is not in the plugin", declared.text())
	finding := declared.warning(ruleComponentPath, message, notShippedFix)
	isIgnored := declared.file == rootManifest && s.plugin.isAgentPlugin()
	if row.isNeeded && IsMainManifest(declared.file) && !isIgnored {
		finding.Level = Error
	}
	s.missing = append(s.missing, finding)
	if strings.Contains(name, "$") {
		s.unknown(declared, "is a path with a placeholder")
	}
}

// declaredPath gives the path from the plugin's root that a manifest means, on any system.
func declaredPath(declared string) string {
	declared = strings.ReplaceAll(declared, `\`, "/")
	if name, ok := fromRoot(declared); ok {
		return name
	}
	return path.Clean(declared)
}

func isGlob(name string) bool {
	return strings.ContainsAny(name, "*?[{") && !strings.Contains(name, "${")
}

// Each glob walks the plugin, and alternatives and repeated wildcards can take exponential time to match.
const (
	maxGlobs     = 32
	maxWildcards = 8
)

// matching gives the path if it exists, and otherwise the files and folders that it matches as a glob.
func (s *survey) matching(declared value, name string) []string {
	if found := s.spellings(name); len(found) > 0 || !isGlob(name) {
		return found
	}
	s.globs++
	if s.globs > maxGlobs || strings.Count(name, "*")+strings.Count(name, ",") > maxWildcards {
		s.unknown(declared, "is one glob too many, or has too many wildcards")
		return nil
	}
	matches, _ := doublestar.Glob(s.plugin.fsys, name, doublestar.WithNoFollow())
	return matches
}

// readAddress takes an address in place of a path. Claude Code downloads a bundle of MCP servers from one.
func (s *survey) readAddress(declared value) {
	a := Activity{Kind: UsesNetwork, Name: declared.field, Downloads: "the client"}.connectingTo(declared.text())
	if isBundle(a.Address) {
		a.Kind = RunsServer
		a.Name = strings.TrimSuffix(path.Base(a.Address), path.Ext(a.Address))
		a.Detail = "for a bundle, and runs it"
		s.addComponent(KindServer, a.Name, declared.file)
	}
	s.addAt(declared, a)
}

// readNamespaces reads what an Agent Plugin's manifest holds for single clients.
func (s *survey) readNamespaces(extensions value) {
	for namespace, data := range extensions.members() {
		s.readManifest(data, namespace)
	}
}

// readOtherMember reads a member of a manifest that names no place.
func (s *survey) readOtherMember(key string, member value) {
	switch key {
	case "experimental":
		s.readManifest(member, ".")
	case "settings":
		s.readSettings(member)
	case "userConfig":
		s.readOptions(member, "user_config.")
	case "variables":
		s.readOptions(member.get("properties"), "")
	case "dependencies":
		s.readDependencies(member)
	case "binaries":
		s.readBinaries(member)
	case "channels":
		for _, channel := range member.items() {
			const detail = "may send messages into the session"
			s.addAt(channel, Activity{Kind: GrantsPermission, Name: channel.get("server").text(), Detail: detail})
		}
	case "network":
		s.allowOnly(member, "hosts")
		s.readAddresses(Activity{Kind: UsesNetwork, Name: "access"}, member.get("hosts"))
	case "migratedTo":
		s.readAddresses(Activity{Kind: UsesNetwork, Name: "update", Downloads: "Gemini CLI"}, member)
	case "syntaxHighlighting":
		s.allowOnly(member, "hljsLanguages")
		for _, language := range member.get("hljsLanguages").items() {
			grammar := Activity{Kind: RunsModule, Name: language.get("id").text(), Downloads: "Claude Code"}
			s.addAt(language, grammar.running(language.get("remote").text()))
		}
	default:
		s.unknown(member, unknownField)
	}
}

func (s *survey) readAddresses(a Activity, addresses value) {
	for _, address := range addresses.items() {
		if address.isText() {
			s.addAt(address, a.connectingTo(address.text()))
		} else {
			s.misshapen(address, "is not an address")
		}
	}
}

func (s *survey) readDependencies(dependencies value) {
	for _, dependency := range dependencies.items() {
		name := cmp.Or(dependency.text(), dependency.get("name").text())
		if name == "" {
			s.misshapen(dependency, "names no plugin")
			continue
		}
		if marketplace := dependency.get("marketplace").text(); marketplace != "" {
			name += "@" + marketplace
		}
		const detail = "is another plugin, which Claude Code installs too"
		s.addAt(dependency, Activity{Kind: InstallsPlugin, Name: name, Detail: detail})
	}
}

func (s *survey) readBinaries(binaries value) {
	if !s.requireObject(binaries) {
		return
	}
	for name, binary := range binaries.members() {
		s.addAt(binary, Activity{Kind: AddsProgram, Name: name, Detail: joinsPath, Downloads: "Claude Code"})
	}
}
