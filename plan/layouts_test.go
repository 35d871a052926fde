package plan_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

const claudeManifest = ".claude-plugin/plugin.json"

func TestMinimalShipsTheComponentsOfALayout(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for want, content := range map[string]files{
		".claude-plugin/plugin.json .mcp.json agents/a.md bin/b commands/c.md hooks/hooks.json hooks/lib.sh hooks/run.sh more/s/SKILL.md more/s/x package.json srv/a.js srv/b.js": {
			claudeManifest: `{"name": "a", "skills": "./more"}`, "agents/a.md": "", "bin/b": "", "commands/c.md": "", "more/s/SKILL.md": "", "more/s/x": "",
			"hooks/hooks.json": `{"hooks": {"Stop": [{"hooks": [{"command": "sh ${CLAUDE_PLUGIN_ROOT}/hooks/run.sh ./docs/a"}]}]}}`, "hooks/run.sh": "", "hooks/lib.sh": "",
			".mcp.json": `{"s": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/srv/a.js"]}}`, "srv/a.js": "", "srv/b.js": "", "package.json": "{}",
			"README.md": "", "docs/a": "", ".gitignore": "*.log", "srv/private.log": "",
		},
		".agentix-plugin/hooks/a.py .agentix-plugin/plugin.json": {".agentix-plugin/plugin.json": `{"name": "a"}`, ".agentix-plugin/hooks/a.py": "", "a": ""},
		".claude-plugin/plugin.json .mcp.json lib/b srv/a": {claudeManifest: `{"name": "a"}`, "srv/a": "", "lib/b": "", "c": "",
			".mcp.json": `{"s": {"command": "uv", "args": ["${PLUGIN_ROOT}/srv", "${PLUGIN_ROOT}"], "env": {"PYTHONPATH": "${PLUGIN_ROOT}/lib"}}}`},
		".claude-plugin/plugin.json .mcp.json a.py commands/c.md lib/b.py tools/t": {claudeManifest: `{"name": "a"}`, "a.py": "", "lib/b.py": "", "c": "", "tools/t": "",
			".mcp.json": `{"s": {"command": "python", "args": ["a.py"]}}`, "commands/c.md": "Run ${CLAUDE_PLUGIN_ROOT}/tools/t."},
		".claude-plugin/plugin.json .mcp.json pkg/a": {claudeManifest: `{"name": "a"}`, "pkg/a": "", ".mcp.json": `{"s": {"command": "uv", "args": ["--directory", "${PLUGIN_ROOT}"]}}`},
		"SKILL.md scripts/a":                         {"SKILL.md": "", "scripts/a": "", "tests/a": ""},
		"hooks.json plugin.json":                     {"plugin.json": strings.Replace(testplugin.Manifest("a", ""), "1.0.0", "1.1.0", 1), "hooks.json": "{}", "a": ""},
		"plugin.json":                                {"plugin.json": testplugin.Manifest("a", ""), "hooks.json": "{}", "bin/a": ""},
	} {
		if got := shipped(testplugin.Dir(t, content), plan.Options{Minimal: true}); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestModesAreGuessedWhereTheDiskHasNone(t *testing.T) {
	plan.ImitateWindowsModes(t)
	dir := folder(t, files{".mcp.json": `{"s": {"command": "./srv/a", "args": ["./srv/data"]}}`, "srv/a": "", "srv/data": "", "bin/b": "", "c.py": "#!/usr/bin/env python3", "tracked.sh": "#!/bin/sh"})
	executables := func() (names []string) {
		for _, f := range must.Get(plan.Build(dir, plan.Options{})).Files {
			if f.Executable {
				names = append(names, f.Target)
			}
		}
		return names
	}
	if got := fmt.Sprint(executables()); got != "[bin/b c.py srv/a tracked.sh]" {
		t.Errorf("outside git, got %s", got)
	}
	git(dir, "init", "-q")
	git(dir, "add", "--chmod=-x", "tracked.sh")
	git(dir, "config", "core.fileMode", "false")
	if got := fmt.Sprint(executables()); got != "[bin/b c.py srv/a]" {
		t.Errorf("in git, got %s", got)
	}
}

func TestMute(t *testing.T) {
	dir := folder(t, files{"skills/a/SKILL.md": "---\nname: a\ndescription: A.\nextra: 1\n---\n"})
	if got := shipped(dir, plan.Options{Strict: true, Mute: []string{"skill-name"}}); !strings.Contains(got, "[skill-extra-field]") {
		t.Errorf("got %q", got)
	}
	must.Get(plan.Build(dir, plan.Options{Strict: true, Mute: []string{"skill-extra-field"}}))
	for _, rule := range []string{"skill-extra", "secret"} {
		if _, err := plan.Build(dir, plan.Options{Mute: []string{rule}}); !errors.Is(err, fault.Usage) {
			t.Errorf("%s: got %v", rule, err)
		}
	}
	broken := folder(t, files{".mcp.json": `{"s": {"command": "./gone"}}`})
	if got := shipped(broken, plan.Options{Mute: []string{"declared-file"}}); !strings.Contains(got, "not shipped") {
		t.Errorf("an error was muted: %q", got)
	}
}

func TestABundleIsReadThroughThePlan(t *testing.T) {
	var bundle bytes.Buffer
	archive := zip.NewWriter(&bundle)
	must.Get(must.Get(archive.Create("manifest.json")).Write([]byte(`{"server": {"mcp_config": {"command": "inner"}}}`)))
	must.Do(archive.Close())
	p := must.Get(plan.Build(folder(t, files{claudeManifest: `{"name": "tool", "mcpServers": "./a.mcpb"}`, "a.mcpb": bundle.String()}), plan.Options{}))
	if got := fmt.Sprint(must.Get(p.Plugin.Activities()), p.Findings); !strings.HasSuffix(got, "runs inner] []") {
		t.Errorf("got %s", got)
	}
}
