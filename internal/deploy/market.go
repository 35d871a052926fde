package deploy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/text"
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
	if !has(view, claudeManifest) {
		e.Strict = new(false)
	}
	// Codex takes a plugin without a manifest only if its entry describes it.
	if m, err := view.Manifest(); err == nil && (m.Layout == plugin.SkillsOnly || m.Layout == plugin.Agentix) && e.Strict != nil {
		e.Description = cmp.Or(m.Description, p.Name)
		skills, _ := view.Skills()
		for _, skill := range skills {
			e.Skills = append(e.Skills, "./"+path.Dir(skill.Dir)) // For the root it takes "./.", and not "./".
		}
		e.Skills = slices.Compact(e.Skills)
	}
	return e
}

func (s *site) writeMarket() error {
	file := filepath.Join(s.marketDir(), ".claude-plugin", "marketplace.json")
	var old marketplace
	before, _ := os.ReadFile(file)
	_ = json.Unmarshal(before, &old)
	m := marketplace{Name: s.market, Plugins: slices.DeleteFunc(old.Plugins, func(e marketEntry) bool { return !slices.Contains(s.Keep, e.Name) })}
	m.Owner.Name = "plugship"
	if !slices.ContainsFunc(s.Clients, func(name string) bool { _, ok := clients[name].(registrar); return ok }) {
		m.Plugins = nil
	} else {
		for _, p := range s.Plugins {
			m.Plugins = append(m.Plugins, s.entry(p))
		}
	}
	m.Plugins = append([]marketEntry{}, m.Plugins...)
	slices.SortFunc(m.Plugins, func(a, b marketEntry) int { return cmp.Compare(a.Name, b.Name) })
	after, err := json.MarshalIndent(m, "", "  ")
	if err != nil || bytes.Equal(before, after) || before == nil && len(m.Plugins) == 0 {
		return err
	}
	return s.change("write "+file, func() error { return atomicfile.WriteFile(file, after, atomicfile.Options{}) })
}

// clientHome is a client's own folder, which a variable can move out of the user's home.
func (s *site) clientHome(variable, inHome string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(s.Home, inHome))
}

// settingsFile is the file in the project if there is a project, and otherwise the user's.
func (s *site) settingsFile(inProject, ofUser string) string {
	if s.Project != "" {
		return filepath.Join(s.Project, inProject)
	}
	return ofUser
}

// run runs a client's own command. It counts as done if it fails saying harmless, unless that is empty.
func (s *site) run(ctx context.Context, dir, harmless, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	// A client that is killed as it rewrites its settings leaves them empty, so it first gets time to finish.
	cmd.Cancel = func() error { return os.ErrProcessDone }
	cmd.WaitDelay = 3 * time.Second
	out, err := cmd.CombinedOutput()
	if err == nil || harmless != "" && bytes.Contains(out, []byte(harmless)) {
		return nil
	}
	return fmt.Errorf("%s %s: %w\n  %s", program, strings.Join(args, " "), err, text.Line(strings.TrimSpace(string(out[max(0, len(out)-600):]))))
}
