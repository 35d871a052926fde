//go:build outside

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

// TestOutsideListings holds plugship to the real clients. Whatever one of them lists for a plugin must be in our
// list, whatever it refuses must have a finding, and a finding that blames it must be true.
// $PLUGSHIP_TEST_PLUGINS may name a file that lists more plugin folders, one to a line.
func TestOutsideListings(t *testing.T) {
	requireOnlyLoopback(t)
	m := newShowroom(t)
	for _, s := range m.subjects {
		if s.isFixture && strings.HasPrefix(s.name, "ok-") != (len(s.findings) == 0) {
			t.Errorf("%s has the findings %v", s.name, s.findings)
		}
	}
	for name, check := range map[string]func(*testing.T) int{"claude": m.checkClaude, "codex": m.checkCodex, "copilot": m.checkCopilot} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A client that has changed its output would otherwise pass by listing nothing.
			listed := check(t)
			t.Logf("%d things listed for %d plugins", listed, len(m.subjects))
			if listed < 20 {
				t.Error("that is too few")
			}
		})
	}
}

// A showroom is a marketplace of plugins, with a home for the clients.
type showroom struct {
	dir, home, clients string
	subjects           []*subject
}

// A subject is one plugin, and what plugship says of it.
type subject struct {
	name, dir  string
	isFixture  bool
	components []plugin.Component
	activities []plugin.Activity
	findings   plugin.Findings
}

func newShowroom(t *testing.T) *showroom {
	m := &showroom{dir: must.Get(filepath.EvalSymlinks(t.TempDir())), home: t.TempDir(), clients: confinedClients(t)}
	must.Do(txtar.Write(must.Get(txtar.ParseFile("testdata/plugins/clients.txtar")), m.dir))
	fixtures := must.Get(os.ReadDir(m.dir))
	if list := os.Getenv("PLUGSHIP_TEST_PLUGINS"); list != "" {
		for i, dir := range strings.Fields(string(must.Get(os.ReadFile(list)))) {
			must.Do(os.CopyFS(filepath.Join(m.dir, fmt.Sprint(filepath.Base(dir), "-", i)), os.DirFS(dir)))
		}
	}
	var entries []map[string]string
	for _, entry := range must.Get(os.ReadDir(m.dir)) {
		s := &subject{name: entry.Name(), dir: filepath.Join(m.dir, entry.Name())}
		s.isFixture = slices.ContainsFunc(fixtures, func(f os.DirEntry) bool { return f.Name() == s.name })
		p := must.Get(plugin.Open(s.dir))
		s.components, s.activities, s.findings = must.Get(p.Components()), must.Get(p.Activities()), must.Get(p.Validate())
		m.subjects = append(m.subjects, s)
		entries = append(entries, map[string]string{"name": s.name, "source": "./" + s.name})
	}
	market := map[string]any{"name": "show", "owner": map[string]string{"name": "tests"}, "plugins": entries}
	must.Do(testplugin.WriteFiles(m.dir, map[string]string{".claude-plugin/marketplace.json": string(must.Get(json.Marshal(market)))}))
	return m
}

func (m *showroom) command(t *testing.T, client string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), filepath.Join(m.clients, client), args...)
	cmd.Dir, cmd.Env = m.home, []string{"HOME=" + m.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// ask decodes what a client prints. Its exit status says only whether it liked the plugin.
func (m *showroom) ask(t *testing.T, answer any, client string, args ...string) {
	out, _ := m.command(t, client, args...).Output()
	if err := json.Unmarshal(out, answer); err != nil {
		t.Fatalf("%s %v: %v\n%s", client, args, err, out)
	}
}

// An audit compares one client's word on one plugin with ours.
type audit struct {
	*subject
	t      *testing.T
	client string
	listed *int
}

func (a audit) expect(found bool, what ...any) {
	*a.listed++
	if !found {
		a.t.Errorf("%s: %s lists %v, and we have only\n%v\n%v", a.name, a.client, what, a.components, a.activities)
	}
}

func (a audit) runs(kind plugin.ActivityKind, name, command string) {
	a.expect(slices.ContainsFunc(a.activities, func(ours plugin.Activity) bool {
		// A server with nothing to run is listed as not understood, under its field.
		if ours.Kind == plugin.NotUnderstood {
			return command == "" && strings.HasSuffix(ours.Name, "."+name)
		}
		hasName := name == "" || strings.EqualFold(ours.Name, name)
		return ours.Kind == kind && hasName && strings.Contains(ours.Command+ours.Address, command)
	}), kind, name, command)
}

func (a audit) hasFile(path string) {
	a.expect(slices.ContainsFunc(a.components, func(c plugin.Component) bool {
		file := filepath.Join(a.dir, c.File)
		return path == file || path == filepath.Dir(file)
	}), path)
}

// hasAsMany goes by number, since Claude Code may take a name from the frontmatter.
func (a audit) hasAsMany(names []string, kinds ...plugin.Kind) {
	ours := slices.DeleteFunc(slices.Clone(a.components), func(c plugin.Component) bool { return !slices.Contains(kinds, c.Kind) })
	for i, name := range names {
		a.expect(i < len(ours), kinds, name)
	}
}

// blames gives the findings whose message says that the client does something.
func (a audit) blames(file, outcome string) plugin.Findings {
	return slices.DeleteFunc(slices.Clone(a.findings), func(f plugin.Finding) bool {
		isAboutFile := file == "" || f.File == file
		return !isAboutFile || !strings.Contains(f.Message, a.client) || !strings.Contains(f.Message, outcome)
	})
}

func (a audit) refused(isRefused bool, reason any) {
	said := slices.DeleteFunc(a.blames("", "refuses"), func(f plugin.Finding) bool { return strings.Contains(f.Message, "older") })
	if isRefused && len(a.findings) == 0 || !isRefused && len(said) > 0 {
		a.t.Errorf("%s: %s refuses it: %t (%v); we say %v", a.name, a.client, isRefused, reason, a.findings)
	}
}

// dropped checks each skill in skills/ against those that the client loaded.
func (a audit) dropped(loaded []string) {
	for _, c := range a.components {
		if c.Kind != plugin.KindSkill || c.File != "skills/"+filepath.Base(c.Name)+"/SKILL.md" {
			continue
		}
		file := filepath.Join(a.dir, c.File)
		isLoaded := slices.Contains(loaded, file) || slices.Contains(loaded, filepath.Dir(file))
		if said := a.blames(c.File, "drop"); isLoaded == (len(said) > 0) {
			a.t.Errorf("%s: %s loads %s: %t; we say %v", a.name, a.client, c.File, isLoaded, said)
		}
	}
}

func (m *showroom) checkClaude(t *testing.T) (listed int) {
	type item struct{ Name, Event, Command, URL, Target string }
	for _, s := range m.subjects {
		a := audit{s, t, "Claude Code", &listed}
		var report struct {
			Provides struct {
				Hooks, MCPServers, LSPServers, Monitors                        []item
				Skills, Commands, Agents, OutputStyles, Themes, Workflows, Bin []string
			}
			Runs struct {
				MCPHeadersHelpers, InlineShell, SubagentStatusLine []item
				SkillHooks                                         []struct{ Hook item }
			}
		}
		var loaded []struct {
			ID      string
			Enabled bool
			Errors  []string
		}
		m.ask(t, &loaded, "claude", "--plugin-dir", s.dir, "plugin", "list", "--json")
		for _, p := range loaded {
			if strings.Contains(p.ID, "inline") {
				a.refused(!p.Enabled, p.Errors)
				if len(p.Errors) > 0 && len(s.findings) == 0 {
					t.Errorf("%s has no finding for %v", s.name, p.Errors)
				}
			}
		}
		if _, err := os.Stat(filepath.Join(s.dir, ".claude-plugin/plugin.json")); err != nil {
			continue
		}
		m.ask(t, &report, "claude", "plugin", "validate", "--json", s.dir)
		provides, runs := report.Provides, report.Runs
		for _, hook := range runs.SkillHooks {
			provides.Hooks = append(provides.Hooks, hook.Hook)
		}
		for _, hook := range provides.Hooks {
			a.runs(plugin.RunsHook, hook.Event, hook.Command+hook.URL)
		}
		for kind, items := range map[plugin.ActivityKind][]item{
			plugin.RunsServer: slices.Concat(provides.MCPServers, runs.MCPHeadersHelpers), plugin.RunsLanguageServer: provides.LSPServers, plugin.RunsMonitor: provides.Monitors,
		} {
			for _, item := range items {
				address, _, _ := strings.Cut(item.Target, "?")
				a.runs(kind, item.Name, item.Command+strings.TrimSuffix(address, "/"))
			}
		}
		for kind, items := range map[plugin.ActivityKind][]item{plugin.RunsInlineShell: runs.InlineShell, plugin.RunsStatusLine: runs.SubagentStatusLine} {
			for _, item := range items {
				a.runs(kind, "", item.Command)
			}
		}
		for _, name := range provides.Bin {
			a.runs(plugin.AddsProgram, name, "")
		}
		for _, name := range provides.Workflows {
			a.runs(plugin.RunsWorkflow, strings.TrimPrefix(name, s.name+":"), "")
		}
		a.hasAsMany(slices.Concat(provides.Skills, provides.Commands), plugin.KindSkill, plugin.KindCommand)
		a.hasAsMany(provides.Agents, plugin.KindAgent)
		a.hasAsMany(provides.OutputStyles, plugin.KindOutputStyle)
		a.hasAsMany(provides.Themes, plugin.KindTheme)
	}
	return listed
}

func (m *showroom) checkCodex(t *testing.T) (listed int) {
	must.Do(os.MkdirAll(filepath.Join(m.home, ".codex"), 0o777))
	must.Get(m.command(t, "codex", "plugin", "marketplace", "add", m.dir).Output())
	server := m.command(t, "codex", "app-server")
	in, out := must.Get(server.StdinPipe()), bufio.NewReader(must.Get(server.StdoutPipe()))
	must.Do(server.Start())
	defer func() { in.Close(); _ = server.Wait() }()
	type answer struct {
		ID     string
		Error  *struct{ Message string }
		Result struct {
			Plugin struct {
				Skills     []struct{ Path string }
				Hooks      []struct{ EventName string }
				MCPServers []string
			}
		}
	}
	call := func(method string, params any) (got answer) {
		must.Do(json.NewEncoder(in).Encode(map[string]any{"id": "ours", "method": method, "params": params}))
		for got.ID == "" {
			must.Do(json.Unmarshal(must.Get(out.ReadBytes('\n')), &got))
		}
		return got
	}
	call("initialize", map[string]any{"clientInfo": map[string]string{"name": "tests", "version": "1"}})
	for _, s := range m.subjects {
		a := audit{s, t, "Codex", &listed}
		got := call("plugin/read", map[string]string{"marketplacePath": filepath.Join(m.dir, ".claude-plugin/marketplace.json"), "pluginName": s.name})
		// Codex needs an entry that describes a plugin whose manifest it does not read, and sync writes one.
		manifests := must.Get(filepath.Glob(filepath.Join(s.dir, ".c*-plugin/plugin.json")))
		if must.Get(must.Get(plugin.Open(s.dir)).Manifest()).Layout != plugin.AgentPlugins && manifests == nil {
			continue
		}
		a.refused(got.Error != nil, got.Error)
		var skills []string
		for _, skill := range got.Result.Plugin.Skills {
			a.hasFile(skill.Path)
			skills = append(skills, skill.Path)
		}
		for _, hook := range got.Result.Plugin.Hooks {
			a.runs(plugin.RunsHook, hook.EventName, "")
		}
		for _, name := range got.Result.Plugin.MCPServers {
			a.runs(plugin.RunsServer, name, "")
		}
		if got.Error == nil {
			a.dropped(skills)
		}
	}
	return listed
}

func (m *showroom) checkCopilot(t *testing.T) (listed int) {
	// Each plugin is enabled alone, since Copilot keeps only one server of a name.
	for _, s := range m.subjects {
		a := audit{s, t, "Copilot", &listed}
		settings := fmt.Sprintf(`{"extraKnownMarketplaces": {"show": {"source": {"source": "directory", "path": %q}}}, "enabledPlugins": {"%s@show": true}}`, m.dir, s.name)
		must.Do(testplugin.WriteFiles(m.home, map[string]string{".copilot/settings.json": settings}))
		var skills, rules []struct{ Source, Path, SourcePath string }
		var servers struct {
			MCPServers map[string]struct{ Source, Command string }
		}
		var languageServers []struct{ ID string }
		m.ask(t, &skills, "copilot", "skill", "list", "--json")
		m.ask(t, &servers, "copilot", "mcp", "list", "--json")
		if strings.HasPrefix(s.name, "ok-") {
			m.ask(t, &rules, "copilot", "instruction", "list", "--json")
			m.ask(t, &languageServers, "copilot", "lsp", "list", "--json")
		}
		var loaded []string
		for _, skill := range skills {
			if skill.Source == "plugin" {
				a.hasFile(skill.Path)
				loaded = append(loaded, skill.Path)
			}
		}
		a.dropped(loaded)
		for _, rule := range rules {
			a.hasFile(rule.SourcePath)
		}
		for name, server := range servers.MCPServers {
			if server.Source == "plugin" {
				a.runs(plugin.RunsServer, name, server.Command)
			}
		}
		for _, server := range languageServers {
			a.runs(plugin.RunsLanguageServer, server.ID, "")
		}
	}
	return listed
}
