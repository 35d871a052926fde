package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/plugin"
)

// A Standalone is what a plugin needs in a marketplace that is used without plugship, and so without the launcher.
type Standalone struct {
	// Manifests are those to add or replace, by their paths in the plugin.
	Manifests map[string][]byte
	// Unloaded lists, by client, the parts that it will not load.
	Unloaded map[string][]string
	Notes    []string
}

// StandAlone restates a plugin for Claude Code, Codex and Copilot. Each manifest that they read gets the
// release's full version, since a client takes only another version for an update.
func StandAlone(p Plugin, marketplace string) (Standalone, error) {
	if !isSafe(p.Name) {
		return Standalone{}, fmt.Errorf(
			"the plugin is named %.100q, and clients need letters, digits, dots, dashes and underscores", p.Name)
	}
	forClaude := &wanting{plugin: p, loading: loading{sight: claudeSight}}
	forCodex := &wanting{plugin: p, loading: loading{sight: codexSight}}
	forCopilot := &wanting{plugin: p, loading: loading{sight: copilotSight}}

	manifests := map[string]members{claudeManifest: forClaude.standaloneForClaude()}
	if restated := forCodex.standaloneForCodex(marketplace); restated != nil {
		manifests[codexManifest] = restated
	}
	for _, file := range append([]string{codexManifest}, copilotSight.manifests...) {
		if _, isRestated := manifests[file]; !isRestated && has(p.View, file) {
			manifests[file] = manifestMembers(p.View, file)
		}
	}
	// Copilot reads Claude Code's manifest if it finds none of its own.
	isCopilots := func(file string) bool { return file != claudeManifest && has(p.View, file) }
	if !slices.ContainsFunc(copilotSight.manifests, isCopilots) {
		forCopilot.given = forClaude.given
	}

	s := Standalone{Manifests: map[string][]byte{}, Unloaded: map[string][]string{}}
	for _, file := range slices.Sorted(maps.Keys(manifests)) {
		s.addManifest(p, file, manifests[file])
	}
	parts := partsOf(p.View)
	for client, w := range map[string]*wanting{"claude": forClaude, "codex": forCodex, "copilot": forCopilot} {
		if unloaded := w.unloaded(p, parts); len(unloaded) > 0 {
			s.Unloaded[client] = unloaded
		}
	}
	return s, nil
}

// members are those of a manifest.
type members = map[string]json.RawMessage

// addManifest leaves alone a manifest that already says all that it should.
func (s *Standalone) addManifest(p Plugin, file string, restated members) {
	own := manifestMembers(p.View, file)
	if own == nil && has(p.View, file) {
		s.Notes = append(s.Notes, fmt.Sprintf(
			"%s of %s is not a JSON object, so it stays as it is, and a client may miss an update", file, p.Name))
		return
	}
	restated["name"] = encode(p.Name)
	restated["version"] = encode(p.Release.Version)
	content := jsonfile.Indented(restated)
	if !slices.Equal(content, jsonfile.Indented(own)) {
		s.Manifests[file] = content
	}
}

func (w *wanting) standaloneForClaude() members {
	view := w.plugin.View
	restated := members{}
	maps.Copy(restated, manifestMembers(view, claudeManifest))
	m, err := view.Manifest()
	if err != nil {
		return restated
	}
	if !has(view, claudeManifest) {
		restated["description"] = encode(cmp.Or(m.Description, w.plugin.Name))
		parents := w.skillParents()
		isUsual := len(parents) == 0 || slices.Equal(parents, []string{"./skills"})
		if !isUsual {
			restated["skills"] = encode(parents)
		}
	}
	findsServers := has(view, ".mcp.json") || restated["mcpServers"] != nil
	if !findsServers && len(w.servers()) > 0 {
		restated["mcpServers"] = encode(w.restateServersWith(claudeServers, w.startInClaude))
	}
	return restated
}

// standaloneForCodex is nil where Codex does well with a manifest that is there.
func (w *wanting) standaloneForCodex(marketplace string) members {
	view := w.plugin.View
	m := manifestForCodex(view)
	if m.Layout == plugin.AgentPlugins {
		return nil
	}
	restated := members{}
	maps.Copy(restated, manifestMembers(view, m.File))
	restatesServers := len(w.servers()) > 0
	if m.File == codexManifest {
		restatesServers = w.sharesPlaceholders(restated["mcpServers"])
	}
	isRead := m.File == codexManifest || m.File == claudeManifest
	if isRead && !restatesServers {
		return nil
	}
	if restatesServers {
		start := func(server plugin.StdioServer) (serverEntry, bool) { return w.startInCodex(server, marketplace) }
		restated["mcpServers"] = encode(w.restateServersWith(codexServers, start))
	}
	if m.File == "" {
		restated["skills"] = encode(append([]string{}, w.skillParents()...))
	}
	return restated
}

// sharesPlaceholders reports whether Codex's own manifest leads to servers whose placeholders it would not fill in.
func (w *wanting) sharesPlaceholders(member json.RawMessage) bool {
	files := append(pathsIn(member), codexManifest)
	if member == nil {
		files = []string{".mcp.json"}
	}
	return slices.ContainsFunc(w.servers(), func(server plugin.Server) bool {
		return slices.Contains(files, server.Entry().File) && mentions(server, "${")
	})
}
