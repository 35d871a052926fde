package deploy

import (
	"cmp"
	"path/filepath"
)

// claude is the route into Claude Code. It writes what Claude Code's own commands do, for two reasons: those
// take 0.2 s for each plugin, and in a git worktree they edit the settings of the main checkout.
type claude struct{}

const claudeLocalSettings = ".claude/settings.local.json"

// claudeFiles are the places of Claude Code's state.
type claudeFiles struct {
	settings string
	// shared is the settings file of the main checkout, if this is a worktree or a folder below the top.
	// Claude Code reads it too, and records there that the user has turned a plugin off.
	shared             string
	markets, installed string
}

func (claude) files(s *site, c client) claudeFiles {
	files := claudeFiles{
		settings:  filepath.Join(c.home(s), "settings.json"),
		markets:   filepath.Join(c.home(s), "plugins", "known_marketplaces.json"),
		installed: filepath.Join(c.home(s), "plugins", "installed_plugins.json"),
	}
	if s.Project == "" {
		return files
	}
	files.settings = filepath.Join(s.Project, filepath.FromSlash(claudeLocalSettings))
	if main := s.checkout.MainTop; main != "" && main != s.Project {
		files.shared = filepath.Join(main, filepath.FromSlash(claudeLocalSettings))
	}
	return files
}

func (r claude) tables(s *site, c client) []Table {
	files := r.files(s, c)
	tables := []Table{{File: files.markets}, {File: files.installed, Name: "plugins"}}
	for _, file := range []string{files.settings, files.shared} {
		if file != "" {
			markets, plugins := settingsTables(file)
			tables = append(tables, markets, plugins)
		}
	}
	return tables
}

type claudeMarket struct {
	Source          marketSource `json:"source"`
	InstallLocation string       `json:"installLocation"`
	LastUpdated     string       `json:"lastUpdated"`
}

type claudeInstall struct {
	Scope       string `json:"scope"`
	InstallPath string `json:"installPath"`
	Version     string `json:"version"`
	InstalledAt string `json:"installedAt"`
	LastUpdated string `json:"lastUpdated"`
	ProjectPath string `json:"projectPath,omitempty"`
}

func (r claude) want(w *wanting) {
	s := w.site
	files := r.files(s, w.client)
	if !w.enableIn(files.settings) {
		return
	}
	install := claudeInstall{
		Scope:       "user",
		InstallPath: w.joinMarket(),
		Version:     cmp.Or(w.plugin.Release.Version, "unknown"),
		InstalledAt: s.now,
		LastUpdated: s.now,
		ProjectPath: s.Project,
	}
	if s.Project != "" {
		install.Scope = "local"
	}
	id := s.pluginID(w.plugin.Name)
	market := claudeMarket{Source: s.marketSource(), InstallLocation: s.marketDir(), LastUpdated: s.now}
	w.share(Table{File: files.markets}, s.market, Fixed, encode(market))
	w.share(Table{File: files.installed}, "version", Format, encode(2))
	w.set(Table{File: files.installed, Name: "plugins"}, id, Fixed, encode([]claudeInstall{install}))
	if files.shared != "" {
		_, plugins := settingsTables(files.shared)
		w.set(plugins, id, Watched, nil)
	}

	w.sight = claudeSight
	// Claude Code also loads whatever the entry restates.
	w.marketEntry()
}
