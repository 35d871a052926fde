package deploy

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/plugin"
)

// A part is one thing in a plugin that a client may or may not load.
type part struct {
	kind, name string
	file       string
}

func (p part) String() string { return p.kind + " " + p.name }

// identity is the same for a server or a hook that stands in the files of several clients.
func (p part) identity() part {
	switch plugin.Kind(p.kind) {
	case plugin.KindSkill:
		return part{kind: p.kind, file: p.file}
	case plugin.KindHook:
		// Clients spell one event in different letter case.
		return part{kind: p.kind, name: strings.ToLower(p.name)}
	}
	return part{kind: p.kind, name: p.name}
}

// activeParts are the kinds of activity that are parts of their own, and are not among a plugin's components.
var activeParts = []plugin.ActivityKind{
	plugin.RunsLanguageServer, plugin.RunsMonitor, plugin.RunsModule, plugin.RunsWorkflow, plugin.UsesConnector,
}

// partsOf leaves out a skill that lies inside another, since that is reached through the outer one.
func partsOf(p *plugin.Plugin) (parts []part) {
	components, _ := p.Components()
	skills := outermostSkills(p)
	for _, c := range components {
		if c.Kind != plugin.KindSkill || slices.Contains(skills, path.Dir(c.File)) {
			parts = append(parts, part{kind: string(c.Kind), name: c.Name, file: c.File})
		}
	}
	activities, _ := p.Activities()
	for _, a := range activities {
		if slices.Contains(activeParts, a.Kind) {
			parts = append(parts, part{kind: string(a.Kind), name: a.Name, file: a.File})
		}
	}
	return parts
}

// loading is what a client will load of a plugin, as its route tells it.
type loading struct {
	sight        *sight // what it finds by itself in a whole copy; nil if it gets none
	given        []part // what it is given apart from that
	withheld     []part // what it would find, and cannot use
	copiedSkills []string
	because      string // why it loads no more, if a reason is worth giving
	isUnserved   bool   // whether it gets nothing, which has been said

	// fallbackServers names the servers that it is given only if it finds none by itself.
	fallbackServers []string
}

func (l *loading) loadsSkill(dir string) {
	l.given = append(l.given, part{kind: string(plugin.KindSkill), file: path.Join(dir, "SKILL.md")})
}

func (l *loading) loadsServer(name string) {
	l.given = append(l.given, part{kind: string(plugin.KindServer), name: name})
}

// loadsOwnServer is for a server that the plugin has written for this client, even if its other form is withheld.
func (l *loading) loadsOwnServer(name string) {
	l.withheld = slices.DeleteFunc(l.withheld, func(withheld part) bool { return withheld.name == name })
	if len(l.withheld) == 0 {
		l.because = ""
	}
	l.loadsServer(name)
}

func (l *loading) withhold(server plugin.Server, because string) {
	l.withheld = append(l.withheld, part{kind: string(plugin.KindServer), name: server.Entry().Name})
	l.because = because
}

// unloaded lists the parts of the plugin that the client will not load.
func (l *loading) unloaded(p Plugin, all []part) (names []string) {
	if l.isUnserved {
		return nil
	}
	found := l.sight.finds(p)
	loads := map[part]bool{}
	for _, loaded := range slices.Concat(found, l.given) {
		loads[loaded.identity()] = true
	}
	findsServer := slices.ContainsFunc(found, func(one part) bool { return one.kind == string(plugin.KindServer) })
	if !findsServer {
		for _, name := range l.fallbackServers {
			loads[part{kind: string(plugin.KindServer), name: name}] = true
		}
	}
	for _, withheld := range l.withheld {
		loads[withheld.identity()] = false
	}
	for _, part := range all {
		if !loads[part.identity()] {
			names = appendNew(names, part.String())
		}
	}
	return names
}

// A sight is what a client looks at in a whole copy of a plugin.
type sight struct {
	manifests []string // those that it reads, the one that it prefers first
	// portable lists the files and folders that it reads in an Agent Plugin. It is nil if it knows no such plugin.
	portable []string
	native   []string // those that it reads in any other
	kinds    string   // of the parts that it takes, separated by spaces
	isFlat   bool     // whether it looks only one level deep for skills
	// replaces gives, for a member of the manifest, the usual place that it no longer reads once that member is set.
	replaces map[string]string
	// soleServers is a file that, if the plugin has it, is the only one from which it takes servers.
	soleServers string
}

// clientPlaces are the files and folders that only some clients read.
var clientPlaces = []string{
	".agentix-plugin", ".app.json", ".devcontainer", ".github/lsp.json", ".github/mcp.json", ".lsp.json", ".mcp.json",
	".vscode", "com.github.copilot", "hooks.json", "hooks/hooks.json", "lsp.json", "mcp.json", "mcp_config.json",
}

var (
	claudeSight = &sight{
		manifests: []string{claudeManifest},
		native:    []string{".lsp.json", ".mcp.json", "hooks/hooks.json"},
		kinds:     "skill command agent hook mcp-server lsp-server monitor module workflow output-style theme",
		replaces:  map[string]string{"commands": "commands", "agents": "agents"},
		isFlat:    true,
	}
	codexSight = &sight{
		manifests: []string{codexManifest, claudeManifest, cursorManifest},
		portable:  []string{"mcp.json", ".app.json"},
		native:    []string{".app.json", ".mcp.json", "hooks/hooks.json"},
		kinds:     "skill hook mcp-server app",
		replaces:  map[string]string{"skills": "skills", "mcpServers": ".mcp.json"},
	}
	copilotSight = &sight{
		manifests: []string{".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json", claudeManifest},
		portable:  []string{"mcp.json", "com.github.copilot"},
		native: []string{
			".github/lsp.json", ".github/mcp.json", ".lsp.json", ".mcp.json", "hooks.json", "hooks/hooks.json",
			"lsp.json",
		},
		kinds:       "skill command agent rule hook mcp-server lsp-server module",
		replaces:    map[string]string{"skills": "skills", "commands": "commands"},
		soleServers: ".mcp.json",
	}
	cursorSight = &sight{
		manifests: []string{cursorManifest},
		portable:  []string{"mcp.json"},
		native:    []string{".mcp.json", "hooks/hooks.json", "mcp.json"},
		kinds:     "skill command agent rule hook mcp-server",
		isFlat:    true,
	}
)

func geminiSight(manifest string) *sight {
	return &sight{
		manifests: []string{manifest},
		native:    []string{"hooks/hooks.json"},
		kinds:     "skill command agent rule hook",
		isFlat:    true,
	}
}

// finds gives the parts that the client finds, by reading the plugin without the files that it never opens.
func (s *sight) finds(p Plugin) []part {
	if s == nil {
		return nil
	}
	m, err := p.View.Manifest()
	isPortable := err == nil && m.Layout == plugin.AgentPlugins && s.portable != nil
	places, manifest := s.portable, "plugin.json"
	if !isPortable {
		places, manifest = s.native, ""
		if at := slices.IndexFunc(s.manifests, func(file string) bool { return has(p.View, file) }); at >= 0 {
			manifest = s.manifests[at]
		}
	}
	isReplaced := func(string) bool { return false }
	if !isPortable {
		isReplaced = s.replacedBy(p.View, manifest)
	}
	var files []string
	for _, f := range p.Files {
		isOthers := isUnderAny(f.Target, clientPlaces) && !isUnderAny(f.Target, places)
		isOthersManifest := f.Target != manifest && plugin.IsManifest(f.Target)
		if !isOthers && !isOthersManifest && !isReplaced(f.Target) {
			files = append(files, f.Target)
		}
	}
	parts := partsAmong(p.View, files, places)
	if !isPortable && slices.Contains(files, s.soleServers) {
		parts = slices.DeleteFunc(parts, func(found part) bool {
			return found.kind == string(plugin.KindServer) && found.file != s.soleServers
		})
	}
	return slices.DeleteFunc(parts, func(found part) bool {
		isGrouped := found.kind == string(plugin.KindSkill) && strings.Contains(found.name, "/")
		// In an Agent Plugin, a client takes all but skills and servers from a folder or a manifest entry of its own.
		isMisplaced := isPortable && isInNativeFolder(found.file)
		takesKind := slices.Contains(strings.Fields(s.kinds), found.kind)
		isTooDeep := s.isFlat && isGrouped
		return !takesKind || isTooDeep || isMisplaced
	})
}

// partsAmong gives the parts of a plugin that has only those files. With neither a manifest nor a skill they are
// no plugin to plugship, but a client still loads what lies in its usual places.
func partsAmong(p *plugin.Plugin, files, places []string) []part {
	view := p.Only(files)
	if _, err := view.Manifest(); err == nil {
		return partsOf(view)
	}
	return slices.DeleteFunc(partsOf(p), func(found part) bool {
		return !isUnderAny(found.file, places) && !isInNativeFolder(found.file)
	})
}

// replacedBy gives a test for a file in a usual place that the client skips, because the manifest names other places.
func (s *sight) replacedBy(p *plugin.Plugin, manifest string) func(file string) bool {
	var usual, named []string
	members := manifestMembers(p, manifest)
	for member, place := range s.replaces {
		if members[member] != nil {
			usual = append(usual, place)
			named = append(named, pathsIn(members[member])...)
		}
	}
	return func(file string) bool { return isUnderAny(file, usual) && !isUnderAny(file, named) }
}

// pathsIn reads a member of a manifest that is one path or a list of them. Any other value has none.
func pathsIn(member json.RawMessage) (paths []string) {
	value := decode(member)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if name, isPath := item.(string); isPath {
			paths = append(paths, path.Clean(name))
		}
	}
	return paths
}

func isUnderAny(file string, places []string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		return place == "." || file == place || strings.HasPrefix(file, place+"/")
	})
}

func isInNativeFolder(file string) bool {
	folder, _, _ := strings.Cut(file, "/")
	return slices.Contains([]string{"agents", "commands", "extensions", "rules"}, folder)
}
