package deploy

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/plugin"
)

// Claude Code, Codex and Copilot all read one generated marketplace, whose plugins are whole copies.

const (
	claudeManifest = ".claude-plugin/plugin.json"
	codexManifest  = ".codex-plugin/plugin.json"
	cursorManifest = ".cursor-plugin/plugin.json"

	marketFolder = ".claude-plugin"
	marketFile   = "marketplace.json"
)

// joinMarket puts the plugin in the marketplace, and gives its folder there.
func (w *wanting) joinMarket() string {
	if !w.inMarket[w.plugin.Name] {
		w.inMarket[w.plugin.Name] = true
		// The entry is the same for every client, so what it restates says nothing of this one.
		forAll := *w
		forAll.loading = loading{}
		w.market = append(w.market, forAll.marketEntry())
	}
	return w.wholeCopy()
}

// marketEntry restates the skills and servers that Claude Code would not find by itself, so that
// the plugin's signed files stay as they are.
func (w *wanting) marketEntry() market.Entry {
	p := w.plugin
	e := market.Entry{Name: p.Name, Source: market.Source{Path: p.Name}}
	m, err := p.View.Manifest()
	if err != nil || has(p.View, claudeManifest) {
		return e
	}
	e.Strict = new(false)
	if !has(p.View, ".mcp.json") {
		e.Servers = w.restateServers(claudeServers)
	}
	if m.Layout == plugin.AgentPlugins {
		return e
	}
	// Codex lists a plugin without a manifest that it reads only if its entry describes it.
	e.Description = cmp.Or(m.Description, p.Name)
	e.Skills = w.skillParents()
	return e
}

// skillParents lists the folders that hold the plugin's skills.
func (w *wanting) skillParents() (parents []string) {
	skills, _ := w.plugin.View.Skills()
	for _, skill := range skills {
		// For the plugin's root this gives "./.", which Codex accepts, whereas it does not accept "./".
		parents = append(parents, "./"+path.Dir(skill.Dir))
		w.loadsSkill(skill.Dir)
	}
	return slices.Compact(parents)
}

// addMarketFile lists the plugins that joined, and those that are to stay as they are.
func (w *wanted) addMarketFile(s *site, keep []string) {
	entries := w.market
	if len(keep) > 0 {
		// The file is generated, so one that is missing or damaged is simply written anew.
		var old market.Marketplace
		data, _ := os.ReadFile(filepath.Join(s.marketDir(), marketFolder, marketFile))
		_ = json.Unmarshal(data, &old)
		isGone := func(e market.Entry) bool { return !slices.Contains(keep, e.Name) || w.inMarket[e.Name] }
		entries = append(entries, slices.DeleteFunc(old.Entries, isGone)...)
	}
	if len(entries) == 0 {
		return
	}
	slices.SortFunc(entries, func(a, b market.Entry) int { return cmp.Compare(a.Name, b.Name) })
	m := market.Marketplace{Name: s.market, Owner: market.Owner{Name: "plugship"}, Entries: entries}
	files := map[string]File{marketFile: generatedFile(jsonfile.Indented(m))}
	w.Copies[s.marketFolder()] = newCopy(Owner{Clients: []string{"claude", "codex", "copilot"}}, files)
}

func (s *site) marketFolder() string { return s.inFolder(s.marketDir(), marketFolder) }

// A marketSource is how Claude Code and Copilot name a marketplace's folder.
type marketSource struct {
	Source string `json:"source"`
	Path   string `json:"path"`
}

func (s *site) marketSource() marketSource {
	return marketSource{Source: "directory", Path: s.marketDir()}
}

// settingsTables are the two tables that Claude Code and Copilot have in a settings file.
func settingsTables(file string) (markets, plugins Table) {
	return Table{file, "extraKnownMarketplaces"}, Table{file, "enabledPlugins"}
}

// enableIn turns the plugin on in a settings file of Claude Code or Copilot, and reports whether it may.
func (w *wanting) enableIn(file string) bool {
	if !w.mayEdit(file) {
		w.notef("%s is not deployed to: %s; untrack it with git rm --cached", w.client.name, trackedAdvice(file))
		w.block(trackedAdvice(file))
		w.isUnserved = true
		return false
	}
	markets, plugins := settingsTables(file)
	w.share(markets, w.site.market, Fixed, encode(map[string]marketSource{"source": w.site.marketSource()}))
	w.set(plugins, w.site.pluginID(w.plugin.Name), Switch, encode(true))
	return true
}

// copilot is the route into GitHub's Copilot CLI, which needs only settings.
type copilot struct{}

// settings is at the top of the checkout for a project, since Copilot looks nowhere else.
func (copilot) settings(s *site, c client) string {
	if s.Project == "" {
		return filepath.Join(c.home(s), "settings.json")
	}
	return filepath.Join(s.top(), ".github", "copilot", "settings.local.json")
}

func (r copilot) tables(s *site, c client) []Table {
	markets, plugins := settingsTables(r.settings(s, c))
	return []Table{markets, plugins}
}

func (r copilot) want(w *wanting) {
	if !w.enableIn(r.settings(w.site, w.client)) {
		return
	}
	w.joinMarket()
	w.sight = copilotSight
	// Copilot takes the servers of the marketplace's entry, if it finds none in the plugin itself.
	at := slices.IndexFunc(w.market, func(e market.Entry) bool { return e.Name == w.plugin.Name })
	w.fallbackServers = slices.Collect(maps.Keys(w.market[at].Servers))
}
