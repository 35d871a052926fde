package deploy

import (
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
}

func (l *loading) loadsSkill(dir string) {
	l.given = append(l.given, part{kind: string(plugin.KindSkill), file: path.Join(dir, "SKILL.md")})
}

func (l *loading) loadsServer(name string) {
	l.given = append(l.given, part{kind: string(plugin.KindServer), name: name})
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
	loads := map[part]bool{}
	for _, loaded := range slices.Concat(l.sight.finds(p), l.given) {
		loads[loaded.identity()] = true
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
		isFlat:    true,
	}
	codexSight = &sight{
		manifests: []string{codexManifest, claudeManifest, cursorManifest},
		portable:  []string{"mcp.json", ".app.json"},
		native:    []string{".app.json", ".mcp.json", "hooks/hooks.json"},
		kinds:     "skill hook mcp-server app",
	}
	copilotSight = &sight{
		manifests: []string{".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json", claudeManifest},
		portable:  []string{"mcp.json", "com.github.copilot"},
		native: []string{
			".github/lsp.json", ".github/mcp.json", ".lsp.json", ".mcp.json", "hooks.json", "hooks/hooks.json",
			"lsp.json",
		},
		kinds: "skill command agent rule hook mcp-server lsp-server module",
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
	var files []string
	for _, f := range p.Files {
		isUnder := func(place string) bool { return f.Target == place || strings.HasPrefix(f.Target, place+"/") }
		isOthers := slices.ContainsFunc(clientPlaces, isUnder) && !slices.ContainsFunc(places, isUnder)
		if !isOthers && (f.Target == manifest || !plugin.IsManifest(f.Target)) {
			files = append(files, f.Target)
		}
	}
	return slices.DeleteFunc(partsOf(p.View.Only(files)), func(found part) bool {
		isGrouped := found.kind == string(plugin.KindSkill) && strings.Contains(found.name, "/")
		// In an Agent Plugin, a client takes all but skills and servers from a folder or a manifest entry of its own.
		isMisplaced := isPortable && isInNativeFolder(found.file)
		return !slices.Contains(strings.Fields(s.kinds), found.kind) || (s.isFlat && isGrouped) || isMisplaced
	})
}

func isInNativeFolder(file string) bool {
	folder, _, _ := strings.Cut(file, "/")
	return slices.Contains([]string{"agents", "commands", "extensions", "rules"}, folder)
}
