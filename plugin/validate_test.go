package plugin_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

func plus(content files, pairs ...string) files {
	for pair := range slices.Chunk(pairs, 2) {
		content[pair[0]] = pair[1]
	}
	return content
}

func command(line string) files { return hooks(`{"type": "command", "command": "` + line + `"}`) }

func laterPlugin(pairs ...string) files {
	return plus(files{"plugin.json": strings.Replace(manifest(`"name": "a"`), "1.0.0", "1.1.0", 1)}, pairs...)
}

// The real clients are asked about these too, in the e2e tests.
func TestWhatWouldFailInAClient(t *testing.T) {
	node := func() files {
		return plus(server(`{"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/srv/a.js"]}`), "srv/a.js", "", "package.json", `{"dependencies": {"@b/c": "1"}}`)
	}
	forCodex := func(members string, pairs ...string) files {
		return plus(files{".codex-plugin/plugin.json": `{"name": "a", ` + members + `}`, "bin/a": ""}, pairs...)
	}
	forCopilot := func(members string, pairs ...string) files {
		return plus(files{".plugin/plugin.json": `{"name": "a", ` + members + `}`, "bin/a": ""}, pairs...)
	}
	for name, c := range map[string]struct {
		content files
		want    string // the level and a part of the only finding
	}{
		"the project's script":       {command("./gradlew x && sh ./scripts/a.sh"), ""},
		"a file of the same name":    {plus(command("prettier README.md"), "README.md", ""), ""},
		"its own script":             {plus(command("./hooks/a.sh"), "hooks/a.sh", ""), "warning will not find the plugin's hooks/a.sh"},
		"its own, with no dot":       {plus(command("python3 a.py"), "a.py", ""), "warning will not find the plugin's a.py"},
		"its own, after cd":          {plus(command("cd $CLAUDE_PLUGIN_ROOT; sh ./a.sh"), "a.sh", ""), ""},
		"its own, with a folder set": {plus(hooks(`{"type": "command", "command": "./a.sh", "cwd": "${PLUGIN_ROOT}"}`), "a.sh", ""), ""},
		"absent, after cd":           {command("cd $CLAUDE_PLUGIN_ROOT; sh ./a.sh"), "error a.sh, which is not shipped"},
		"an absent folder":           {server(`{"command": "x", "args": ["--directory", "${CLAUDE_PLUGIN_ROOT}/srv"]}`), "error srv, which is not shipped"},
		"absent in a skill's shell":  {skill("", "!`${CLAUDE_SKILL_DIR}/b`"), "warning skills/a/b, which is not shipped"},
		"absent for Gemini":          {files{gemini: `{"name": "a", "mcpServers": {"s": {"command": "${extensionPath}${/}b"}}}`}, "error b, which is not shipped"},
		"an editor's server":         {with(".vscode/mcp.json", `{"servers": {"s": {"command": "node", "args": ["./build/a.js", "b.js"]}}}`, "b.js", ""), ""},
		"an agent's server":          {with("agents/a.md", "---\nmcp-servers: {s: {command: x, args: [./docs]}}\n---"), ""},
		"a monitor's log":            {with("monitors/monitors.json", `[{"command": "tail ${CLAUDE_PLUGIN_ROOT}/a.log"}]`), "warning a.log, which is not shipped"},
		"a faulty side manifest":     {with(".plugin/plugin.json", "{}", "bin/a", ""), "warning name: is missing"},
		"a placeholder":              {server(`{"command": "./bin/${OS}/srv"}`), "warning no client gives that placeholder a value"},
		"a placeholder's default":    {server(`{"command": "./bin/${OS:-linux}/srv"}`), ""},
		"packages that are absent":   {node(), "warning the package @b/c does not ship"},
		"packages that ship":         {plus(node(), "node_modules/@b/c/index.js", ""), ""},
		"packages that a hook gets":  {plus(node(), "hooks/hooks.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "npm install"}]}]}}`), ""},
		"a misspelt event":           {native(`"hooks": {"PreTooluse": [{"hooks": [{"type": "command", "command": "x"}]}]}`), "warning write PreToolUse"},
		"another client's event":     {native(`"hooks": {"stop": [{"hooks": [{"type": "command", "command": "x"}]}]}`), "warning write Stop"},
		"a handler with no type":     {hooks(`{"command": "x"}`), `warning has the type ""`},
		"a timeout as text":          {hooks(`{"type": "command", "command": "x", "timeout": "5"}`), "warning is not a number"},
		"wrapped inline hooks":       {native(`"hooks": {"hooks": ` + stopHook + `}`), "warning one level too deep"},
		"hooks that are not JSON":    {with("hooks/hooks.json", "{"), "warning is not JSON"},
		"servers that are not JSON":  {with(".mcp.json", "{"), "warning is not JSON"},
		"a byte-order mark":          {with(".mcp.json", "\ufeff"+oneServer), "warning so Claude Code skips the file"},
		"an address with no type":    {server(`{"url": "https://a.test"}`), "warning has an address and no type"},
		"a type of Copilot's":        {server(`{"type": "local", "command": "x"}`), `warning has the type "local"`},
		"a number for tools":         {skill("allowed-tools: 42\n", ""), "warning is not text, so Copilot drops"},
		"null frontmatter":           {with("skills/a/SKILL.md", "---\nnull\n---\n"), "warning description: is missing"},
		"a folder of agents":         {native(`"agents": "./agents/"`, "agents/a.md", ""), "warning Claude Code refuses the plugin"},
		"absent hooks":               {native(`"hooks": "./a.json"`, "bin/a", ""), "error is not in the plugin"},
		"an unknown field":           {native(`"unknown": 1`, "bin/a", ""), ""},
		"no manifest":                {files{"skills/a/SKILL.md": testplugin.Skill("a", ""), "hooks/hooks.json": stopHook}, `warning has no "hooks" around`},
		"Cursor's own hooks":         {files{".cursor-plugin/plugin.json": `{"name": "a"}`, "hooks/hooks.json": `{"version": 1, "hooks": {"stop": [{"command": "x"}]}}`}, ""},
		"a list for Codex":           {forCodex(`"mcpServers": [` + oneServer + `]`), "warning is a list, so Codex skips it"},
		"headers for Codex":          {forCodex(`"license": "MIT"`, ".mcp.json", `{"s": {"url": "https://a.test", "headers": {}}}`), "warning give http_headers too"},
		"hooks that Codex replaces":  {forCodex(`"hooks": {"hooks": {}}`, "hooks/hooks.json", `{"version": 1, "hooks": {}}`), ""},
		"a list for Copilot":         {forCopilot(`"hooks": [` + stopHook + `]`), "warning so Copilot skips it"},
		"a bare map for Copilot":     {forCopilot(`"license": "MIT"`, "lsp.json", `{"l": {"command": "x"}}`), "warning has no lspServers"},
		"a later schema":             {laterPlugin("mcp.json", strings.Replace(servers(`"s": {"type": "stdio", "command": "x"}`), "1.0.0", "1.1.0", 1)), "warning checked only as 1.0.0"},
		"its hooks start in it":      {laterPlugin("hooks.json", `{"hooks": {"Stop": [{"command": "./a"}]}}`, "a", ""), "warning checked only as 1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			findings := must.Get(view(c.content).Validate())
			findings = slices.DeleteFunc(findings, func(f plugin.Finding) bool { return name == "null frontmatter" && f.Field == "name" })
			level, part, _ := strings.Cut(c.want, " ")
			isRight := len(findings) == 1 && string(findings[0].Level) == level && strings.Contains(findings[0].String(), part)
			if !isRight && (c.want != "" || len(findings) > 0) {
				t.Errorf("got %v", findings)
			}
		})
	}
}

func TestInstalledPackagesThatDoNotShip(t *testing.T) {
	dir := testplugin.Dir(t, plus(server(`{"command": "node", "args": ["a.js"]}`), "a.js", "", "node_modules/b/index.js", ""))
	root := must.Get(filepath.EvalSymlinks(dir))
	if got := lines(plugin.Select(root, []string{claudeManifest, ".mcp.json"}).Validate()); !strings.Contains(got, "names a.js, which is left out") {
		t.Errorf("got %q", got)
	}
	shipped := plugin.Select(root, []string{claudeManifest, ".mcp.json", "a.js"})
	if got := lines(shipped.Validate()); !strings.Contains(got, "the package b does not ship") {
		t.Errorf("got %q", got)
	}
}

func TestALaterSchemaMustBeTheSameInBothFiles(t *testing.T) {
	_, err := view(laterPlugin("mcp.json", servers(""))).MCP()
	wantError(t, err, plugin.ErrInvalid, "1.1.0/mcp.schema.json")
}

func TestSideManifests(t *testing.T) {
	const side = ".github/plugin/plugin.json"
	for want, content := range map[string]files{
		"side":  {side: `{"name": "side"}`, "SKILL.md": testplugin.Skill("skill", "")},
		"tool":  with(side, `{"name": "side"}`),
		"plain": {side: `{"name": "side"}`, "plugin.json": `{"name": "plain"}`},
		"skill": {side: "{", "SKILL.md": testplugin.Skill("skill", "")},
	} {
		if got := must.Get(view(content).Name()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	content := files{gemini: `{"name": "a", "mcpServers": {"s": {"command": "node", "args": ["${extensionPath}${/}a.js"]}, "t": {"httpUrl": "https://a.test"}}}`}
	p := open(t, content)
	config := must.Get(p.MCP())
	if launch := must.Get(config.Resolve("s", plugin.LaunchOptions{DataDir: t.TempDir()})); len(config.Servers) != 2 || launch.Args[0] != p.Root+"/a.js" {
		t.Errorf("got %v of %v", launch, config.Servers)
	}
	if found := must.Get(plugin.Discover(p.Root)); !slices.Equal(found.Roots, []string{p.Root}) {
		t.Errorf("got %v", found)
	}
	repository := testplugin.Dir(t, plus(content, "plugins/b/"+claudeManifest, `{"name": "b"}`))
	if found := must.Get(plugin.Discover(repository)); len(found.Roots) != 1 || filepath.Base(found.Roots[0]) != "b" || len(found.Skipped) == 0 {
		t.Errorf("got %v", found)
	}
}

// The manual's table, the rules that can be muted and the names in the source are the same set.
func TestEveryWarningCanBeMutedAndIsDocumented(t *testing.T) {
	_, err := plugin.Findings{}.Mute("none")
	_, list, _ := strings.Cut(err.Error(), "the rules: ")
	rules := strings.Split(list, ", ")
	manual := string(must.Get(os.ReadFile("../docs/plugins.md")))
	for _, rule := range rules {
		if !strings.Contains(manual, "`"+rule+"`") {
			t.Errorf("%s is not in the manual", rule)
		}
	}
	named := regexp.MustCompile(`(?:Rule: +|[hH]\.report\(|isolated\(|finding\(Warning, |rule[A-Z]\w+ += )"([a-z-]+)"`)
	for _, file := range must.Get(filepath.Glob("*.go")) {
		for _, match := range named.FindAllStringSubmatch(string(must.Get(os.ReadFile(file))), -1) {
			if !slices.Contains(rules, match[1]) {
				t.Errorf("%s has the rule %s, which cannot be muted", file, match[1])
			}
		}
	}
}
