package plugin_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

// These tests walk the conformance checklist of Agent Plugins 1.0.0, its Appendix A.

type files = map[string]string

func manifest(members string) string {
	return `{"$schema": "` + plugin.ManifestSchema + `", ` + members + `}`
}
func servers(entries string) string {
	return `{"$schema": "` + plugin.MCPSchema + `", "mcpServers": {` + entries + `}}`
}

// open gives a plugin of those files, with a valid plugin.json unless they have a manifest.
func open(t *testing.T, content files) *plugin.Plugin {
	t.Helper()
	if !slices.ContainsFunc(slices.Collect(maps.Keys(content)), plugin.IsManifest) {
		content["plugin.json"] = manifest(`"name": "tool"`)
	}
	return must.Get(plugin.Open(testplugin.Dir(t, content)))
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q of kind %q", err, text, kind)
	}
}

func components(p *plugin.Plugin) string {
	var names []string
	for _, c := range must.Get(p.Components()) {
		names = append(names, string(c.Kind)+":"+c.Name)
	}
	return strings.Join(names, " ")
}

func TestFatalManifests(t *testing.T) {
	cases := files{
		"{\n\"name\": }": "plugin.json:2",
		`[]`:             "plugin.json",
		`{"$schema": "https://agent-plugins.org/schemas/9.0.0/plugin.schema.json", "name": "a"}`: "9.0.0",
		`{"$schema": 1, "name": "a"}`:                     "$schema",
		manifest(`"version": "1"`):                        "name",
		manifest(`"name": "a", "version": 1`):             "version",
		manifest(`"name": "a", "keywords": [1]`):          "keywords",
		manifest(`"name": "a", "author": "me"`):           "author",
		manifest(`"name": "a", "author": {"phone": "1"}`): "author.phone",
	}
	for _, name := range []string{"", "Tool", "-a", "a-", "a--b", "a..b", "a_b", "a/b", strings.Repeat("a", 65)} {
		cases[manifest(fmt.Sprintf(`"name": %q`, name))] = "name"
	}
	for document, place := range cases {
		p := open(t, files{"plugin.json": document, "mcp.json": servers("")})
		_, err := p.Manifest()
		wantError(t, err, plugin.ErrInvalid, place)
		// Nothing of a plugin with such a manifest loads.
		_, err = p.MCP()
		wantError(t, err, plugin.ErrInvalid, place)
	}
}

func TestManifestIssuesThatAreNotFatal(t *testing.T) {
	p := open(t, files{
		"plugin.json":               manifest(`"name": "a.b-1", "version": "not semver", "skills": "./elsewhere", "extensions": {"com.example": {"anything": [null]}}`),
		"elsewhere/x/SKILL.md":      testplugin.Skill("x", ""),
		"com.example.client/a.json": "{",
	})
	m := must.Get(p.Manifest())
	if len(m.Issues) != 1 || m.Issues[0].Field != "skills" || m.Version != "not semver" || string(m.Extensions["com.example"]) != `{"anything": [null]}` {
		t.Errorf("got %+v", m)
	} else if got := components(p); got != "" || !slices.Equal(p.Extensions(), []string{"com.example.client"}) {
		t.Errorf("got components %q and extensions %v", got, p.Extensions())
	}
	if m := must.Get(open(t, files{"plugin.json": manifest(`"name": "a", "extensions": 3`)}).Manifest()); len(m.Issues) != 1 {
		t.Errorf("got %v", m.Issues)
	}
}

func TestFixedLocations(t *testing.T) {
	p := open(t, files{"skills/a/SKILL.md": testplugin.Skill("a", ""), "skills/deep/b/SKILL.md": testplugin.Skill("b", ""), "skills/c/readme.md": "", "widgets/x": ""})
	// Copilot looks deeper than the specification says, so the nested skill is a component that a host does not load.
	if got, loaded := components(p), must.Get(p.Skills()); got != "skill:a skill:deep/b" || len(loaded) != 1 {
		t.Errorf("got %q, of which %d load", got, len(loaded))
	}
	_, err := p.MCP()
	wantError(t, err, plugin.ErrNotFound, "no MCP servers")
	if findings := must.Get(open(t, files{}).Validate()); findings.Err(false) != nil {
		t.Errorf("missing locations gave %v", findings)
	}
}

func TestPathsThatLeaveTheRoot(t *testing.T) {
	outside := testplugin.Dir(t, files{"SKILL.md": testplugin.Skill("out", ""), "plugin.json": manifest(`"name": "out"`)})
	p := open(t, files{"skills/in/SKILL.md": testplugin.Skill("in", ""), "mcp.json": servers(`
		"command": {"type": "stdio", "command": "./way/x"}, "cwd": {"type": "stdio", "command": "x", "cwd": "./way"}`)})
	if err := errors.Join(os.Symlink(outside, p.Path("skills/out")), os.Symlink(outside, p.Path("way"))); err != nil {
		t.Fatal(err)
	} else if got := components(p); got != "skill:in" {
		t.Errorf("got %q", got)
	}
	linked := t.TempDir()
	if err := os.Symlink(filepath.Join(outside, "plugin.json"), filepath.Join(linked, "plugin.json")); err != nil {
		t.Fatal(err)
	}
	_, err := plugin.Load(linked, plugin.LoadOptions{})
	wantError(t, err, plugin.ErrInvalid, "plugin.json")
}

func TestABrokenMCPDocumentLeavesTheSkills(t *testing.T) {
	for _, document := range []string{`{`, `{"mcpServers": {}}`, `{"$schema": "` + plugin.MCPSchema + `"}`, strings.Replace(servers(""), "1.0.0", "2.0.0", 1), strings.Replace(servers(""), "{", `{"x": 1, `, 1)} {
		p := open(t, files{"mcp.json": document, "skills/a/SKILL.md": testplugin.Skill("a", "")})
		_, err := p.MCP()
		wantError(t, err, plugin.ErrInvalid, "mcp.json")
		if got := components(p); got != "skill:a" || must.Get(p.Validate()).Err(false) != nil {
			t.Errorf("%s: got %q", document, got)
		}
	}
}

func TestOneBadServerIsSkipped(t *testing.T) {
	const good = `"a": {"type": "stdio", "command": "x"}, "b": {"type": "streamable-http", "url": "http://localhost/m"}, "c": {"type": "sse", "url": "https://example.com"}`
	for _, entry := range []string{
		`3`, `{}`, `{"type": "websocket", "url": "wss://example.com"}`, `{"type": "stdio"}`, `{"type": "stdio", "command": "x", "url": "https://example.com"}`,
		`{"type": "stdio", "command": "node server.js"}`, `{"type": "stdio", "command": "/bin/sh"}`, `{"type": "stdio", "command": "./../x"}`,
		`{"type": "stdio", "command": "${PLUGIN_ROOT}/x"}`, `{"type": "stdio", "command": "x", "args": [1]}`, `{"type": "stdio", "command": "x", "env": {"PLUGIN_ROOT": "/"}}`,
		`{"type": "stdio", "command": "x", "cwd": "data"}`, `{"type": "stdio", "command": "x", "cwd": "${PLUGIN_DATA}/.."}`,
		`{"type": "sse", "url": "/relative"}`, `{"type": "sse", "url": "http://example.com"}`, `{"type": "sse", "url": "https://u:p@example.com"}`, `{"type": "sse", "url": "https://example.com#f"}`,
		`{"type": "sse", "url": "https://example.com", "headers": {"A": "1", "a": "2"}}`, `{"type": "sse", "url": "https://example.com", "headers": {"A": "1\r\nB: 2"}}`,
	} {
		config := must.Get(open(t, files{"mcp.json": servers(good + `, "bad": ` + entry)}).MCP())
		if got := fmt.Sprintf("%T %T %T %d", config.Servers[0], config.Servers[1], config.Servers[2], len(config.Servers)); got != "plugin.StdioServer plugin.StreamableHTTPServer plugin.SSEServer 3" {
			t.Errorf("%s: got %s", entry, got)
		}
		_, err := config.Server("bad")
		wantError(t, err, plugin.ErrInvalid, "mcpServers.bad")
	}
}

func TestEnvironmentAndExpansion(t *testing.T) {
	p := open(t, files{"bin/x": "", "mcp.json": servers(`
		"bare": {"type": "stdio", "command": "node", "env": {"PATH": "/theirs"}},
		"full": {"type": "stdio", "command": "./bin/x", "cwd": "${PLUGIN_DATA}/work",
			"args": ["${PLUGIN_DATA}", "${HOME}", "$PLUGIN_ROOT", "${CLAUDE_PLUGIN_ROOT}"], "env": {"${PLUGIN_ROOT}": "${PLUGIN_ROOT}/a", "KEPT": "new"}},
		"remote": {"type": "sse", "url": "https://example.com/${PLUGIN_ROOT}", "headers": {"A": "${PLUGIN_DATA}"}}`)})
	// A value that looks like a placeholder is not expanded again.
	data, config := filepath.Join(testplugin.Dir(t, nil), "${PLUGIN_ROOT}"), must.Get(p.MCP())
	opts := plugin.LaunchOptions{DataDir: data, BaseEnv: []string{"HOME=/home", "KEPT=old", "PLUGIN_ROOT=/spoofed"}}

	got := must.Get(config.Resolve("full", opts))
	want := plugin.Launch{Command: p.Path("bin/x"), Cwd: filepath.Join(data, "work"), Args: []string{data, "${HOME}", "$PLUGIN_ROOT", "${CLAUDE_PLUGIN_ROOT}"},
		Env: files{"${PLUGIN_ROOT}": p.Root + "/a", "HOME": "/home", "KEPT": "new", "PLUGIN_DATA": data, "PLUGIN_ROOT": p.Root}}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if bare := must.Get(config.Resolve("bare", opts)); bare.Command != "node" || bare.Cwd != p.Root {
		t.Errorf("got %v", bare)
	}
	if remote := must.Get(config.Server("remote")).(plugin.SSEServer); remote.URL != "https://example.com/${PLUGIN_ROOT}" || remote.Headers["A"] != "${PLUGIN_DATA}" {
		t.Errorf("got %v", remote)
	}
	if err := errors.Join(os.Mkdir(data, 0o777), os.Symlink(p.Root, filepath.Join(data, "work"))); err != nil {
		t.Fatal(err)
	}
	_, err := config.Resolve("full", opts)
	wantError(t, err, plugin.ErrInvalid, "cwd")
}
