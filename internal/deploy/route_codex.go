package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/plugin"
)

// codex is the route into OpenAI's Codex, which loads a plugin from a copy in its own cache. Plugship makes that
// copy itself. Codex's commands rewrite the user's settings in place, and turn on what they install everywhere.
type codex struct{}

// codexFiles are the places of Codex's settings.
type codexFiles struct {
	user    string
	project string // empty for the user
	// profile is for a project whose own file git tracks. Codex reads it only when it is started with -p.
	profile string
}

func (codex) files(s *site, c client) codexFiles {
	files := codexFiles{user: filepath.Join(c.home(s), "config.toml")}
	if s.Project != "" {
		files.project = filepath.Join(s.Project, ".codex", "config.toml")
		files.profile = filepath.Join(c.home(s), s.market+".config.toml")
	}
	return files
}

func (r codex) tables(s *site, c client) []Table {
	files := r.files(s, c)
	tables := []Table{{files.user, "marketplaces"}, {files.user, "plugins"}}
	if s.Project != "" {
		tables = append(tables, Table{files.project, "plugins"}, Table{files.profile, "plugins"})
	}
	return tables
}

// codexCache is the folder in which each of the site's plugins has a folder for its version.
func codexCache(s *site) string {
	c, _ := clientNamed("codex")
	return filepath.Join(c.home(s), "plugins", "cache", s.market)
}

func codexSwitch(isOn bool) json.RawMessage { return encode(map[string]bool{"enabled": isOn}) }

func (r codex) want(w *wanting) {
	s := w.site
	files := r.files(s, w.client)
	id := s.pluginID(w.plugin.Name)
	w.joinMarket()
	w.sight = codexSight
	r.install(w)
	source := map[string]string{"source_type": "local", "source": s.marketDir()}
	w.share(Table{files.user, "marketplaces"}, s.market, Fixed, encode(source))

	if s.Project == "" || files.project == files.user {
		w.set(Table{files.user, "plugins"}, id, Switch, codexSwitch(true))
		return
	}
	// Codex installs only for the user, so a project's plugin is off there and on in the project.
	w.set(Table{files.user, "plugins"}, id, Fixed, codexSwitch(false))
	if w.mayEdit(files.project) {
		w.set(Table{files.project, "plugins"}, id, Switch, codexSwitch(true))
		return
	}
	w.set(Table{files.profile, "plugins"}, id, Switch, codexSwitch(true))
	w.sight = nil
	w.loading = loading{}
	w.copySkills(filepath.Join(s.Project, filepath.FromSlash(sharedSkills)))
	w.because = fmt.Sprintf("%s; to load them, start codex -p %s", trackedAdvice(files.project), s.market)
}

// install asks for the copy that Codex loads. A plugin that is not written for Codex gets a manifest that is.
func (codex) install(w *wanting) {
	p := w.plugin
	files := w.filesUnder(".")
	manifest := manifestForCodex(p.View)
	isAnothers := manifest.Layout != plugin.AgentPlugins && manifest.File != codexManifest
	if isAnothers && (manifest.File == "" || len(w.servers()) > 0) {
		// Codex does not fill in ${CLAUDE_PLUGIN_ROOT}, so such servers start only through the launcher.
		restated := map[string]json.RawMessage{
			"name":       encode(p.Name),
			"mcpServers": encode(w.restateServers(codexServers)),
		}
		if manifest.File == "" {
			restated["skills"] = encode(append([]string{}, w.skillParents()...))
		}
		files[codexManifest] = w.restateManifest(manifest.File, restated)
	}

	// Codex names the folder after the version, and has a default for each kind of manifest.
	version := manifest.Version
	if manifest.Layout == plugin.AgentPlugins {
		version = cmp.Or(version, "1.0.0")
	}
	if !versionFolder().MatchString(version) {
		version = "local"
	}
	w.copy(filepath.Join(codexCache(w.site), p.Name), version, files)
}

// manifestForCodex gives the manifest that Codex picks. It is zero if the plugin has none that Codex reads.
func manifestForCodex(p *plugin.Plugin) *plugin.Manifest {
	all, _ := p.Manifests()
	if len(all) > 0 && all[0].Layout == plugin.AgentPlugins {
		return all[0]
	}
	for _, file := range []string{codexManifest, claudeManifest, cursorManifest} {
		if at := slices.IndexFunc(all, func(m *plugin.Manifest) bool { return m.File == file }); at >= 0 {
			return all[at]
		}
	}
	return new(plugin.Manifest)
}
