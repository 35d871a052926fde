package deploy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/plugin"
)

// fromMarket is the part of a client that loads plugins from the generated marketplace.
type fromMarket struct{}

func (fromMarket) folders(s *site, p Plugin) map[string]folder {
	return map[string]folder{filepath.Join(s.marketDir(), p.Name): copyOf(p, ".")}
}

// A marketplace is the one file that Claude Code, Codex and Copilot all read.
type marketplace struct {
	Name  string `json:"name"`
	Owner struct {
		Name string `json:"name"`
	} `json:"owner"`
	Plugins []marketEntry `json:"plugins"`
}

type marketEntry struct {
	Name        string                  `json:"name"`
	Source      string                  `json:"source"`
	Strict      *bool                   `json:"strict,omitempty"`
	Description string                  `json:"description,omitempty"`
	Skills      []string                `json:"skills,omitempty"`
	Servers     map[string]claudeServer `json:"mcpServers,omitempty"`
}

func has(p *plugin.Plugin, name string) bool {
	_, err := fs.Stat(p.FS(), name)
	return err == nil
}

// entry holds whatever has to be generated, so that the plugin's signed files stay as they are.
func (s *site) entry(p Plugin) marketEntry {
	view := p.Tree.Plugin()
	e := marketEntry{Name: p.Name, Source: "./" + p.Name, Servers: s.claudeServers(p, view)}
	if has(view, claudeManifest) {
		return e
	}
	e.Strict = new(false)
	m, err := view.Manifest()
	if err != nil {
		return e
	}
	// Codex takes a plugin without a manifest that it reads only if its entry describes it.
	hasCodexManifest := has(view, ".codex-plugin/plugin.json") || has(view, ".cursor-plugin/plugin.json")
	if m.Layout != plugin.AgentPlugins && !hasCodexManifest {
		e.Description = cmp.Or(m.Description, p.Name)
		e.Skills = skillParents(view)
	}
	return e
}

// skillParents lists the folders that hold a plugin's skills.
func skillParents(view *plugin.Plugin) []string {
	skills, _ := view.Skills()
	var parents []string
	for _, skill := range skills {
		// For the plugin's root this gives "./.", which Codex accepts, whereas it does not accept "./".
		parents = append(parents, "./"+path.Dir(skill.Dir))
	}
	return slices.Compact(parents)
}

func (s *site) writeMarket() error {
	file := filepath.Join(s.marketDir(), ".claude-plugin", "marketplace.json")
	// The file is generated, so one that is missing or damaged is simply written anew.
	before, _ := os.ReadFile(file)
	var old marketplace
	_ = json.Unmarshal(before, &old)

	m := marketplace{Name: s.market, Plugins: s.marketEntries(old.Plugins)}
	m.Owner.Name = "plugship"
	after, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	isUnneeded := before == nil && len(m.Plugins) == 0
	if isUnneeded || bytes.Equal(before, after) {
		return nil
	}
	return s.change("write "+file, func() error { return atomicfile.WriteFile(file, after, atomicfile.Options{}) })
}

// marketEntries lists the job's plugins, and those of the old entries that it keeps. It is never nil.
func (s *site) marketEntries(old []marketEntry) []marketEntry {
	entries := []marketEntry{}
	if !slices.ContainsFunc(s.Clients, isRegistrar) {
		return entries
	}
	for _, e := range old {
		if slices.Contains(s.Keep, e.Name) {
			entries = append(entries, e)
		}
	}
	for _, p := range s.Plugins {
		entries = append(entries, s.entry(p))
	}
	slices.SortFunc(entries, func(a, b marketEntry) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}
