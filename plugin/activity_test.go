package plugin_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plugin"
)

const claudeManifest = ".claude-plugin/plugin.json"

// native is a plugin of Claude Code's layout. Members are more of its manifest, and pairs are a name and a content each.
func native(members string, pairs ...string) files {
	content := files{claudeManifest: `{"name": "tool"` + strings.TrimSuffix(", "+members, ", ") + `}`}
	for pair := range slices.Chunk(pairs, 2) {
		content[pair[0]] = pair[1]
	}
	return content
}

func with(pairs ...string) files { return native("", pairs...) }

func hooks(handler string) files {
	return with("hooks/hooks.json", `{"hooks": {"Stop": [{"hooks": [`+handler+`]}]}}`)
}

func server(entry string) files { return with(".mcp.json", `{"mcpServers": {"s": `+entry+`}}`) }

func skill(frontmatter, body string) files {
	return with("skills/a/SKILL.md", "---\nname: a\ndescription: A.\n"+frontmatter+"---\n"+body)
}

func view(content files) *plugin.Plugin {
	fsys := fstest.MapFS{}
	for name, text := range content {
		fsys[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o755}
	}
	return plugin.New(fsys, "/nonexistent/tool")
}

func lines[T fmt.Stringer](items []T, err error) string {
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, item := range items {
		all = append(all, item.String())
	}
	return strings.Join(all, "\n")
}

func bundle(manifest string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	must.Get(must.Get(archive.Create("manifest.json")).Write([]byte(manifest)))
	must.Do(archive.Close())
	return data.String()
}

const (
	stopHook     = `{"Stop": [{"hooks": [{"type": "command", "command": "x"}]}]}`
	stopHookYAML = "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: x\n"
	oneServer    = `{"s": {"command": "x"}}`
	gemini       = "gemini-extension.json"
)

func TestWhatRuns(t *testing.T) {
	const runsHook, runsServer = "hook Stop runs x", "mcp-server s runs x"
	portable := func(members string, pairs ...string) files {
		content := with(pairs...)
		delete(content, claudeManifest)
		content["plugin.json"] = manifest(`"name": "tool"` + members)
		return content
	}
	for name, c := range map[string]struct {
		content files
		want    string
	}{
		"a plain skill":              {skill("transcript: true\nsubscription: a\nversion: 1\ntags: [a]\nallowed-tools: Read\n", "Hello! `code` and println!`x`"), ""},
		"descriptive fields":         {native(`"category": "a", "interface": {"logo": "b"}, "settings": [{"envVar": "C"}], "themes": [{}]`), ""},
		"a list with inline servers": {native(`"mcpServers": ["./a.json", {"t": {"command": "y"}}]`, "a.json", oneServer), runsServer + "\nmcp-server t runs y"},
		"a list with inline hooks":   {native(`"hooks": [` + stopHook + `]`), runsHook},
		"wrapped inline hooks":       {native(`"hooks": {"hooks": ` + stopHook + `}`), runsHook},
		"a set of paths":             {native(`"hooks": {"paths": ["a.json"], "exclusive": true}`, "a.json", stopHook), runsHook},
		"a glob":                     {native(`"hooks": "cfg/*.json"`, "cfg/a.json", stopHook), runsHook},
		"a path of Windows":          {native(`"hooks": ".\\cfg\\a.json"`, "cfg/a.json", stopHook), runsHook},
		"a path from the root":       {native(`"hooks": "${CLAUDE_PLUGIN_ROOT}/a.json"`, "a.json", stopHook), runsHook},
		"a server that is skipped":   {server(`{"command": "x", "cwd": 1}`), runsServer + " (in 1)"},
		"a command and an address":   {server(`{"command": "x", "url": "https://a.test"}`), runsServer + "\nmcp-server s connects to https://a.test"},
		"a server beside a wrapper":  {with(".mcp.json", `{"mcpServers": {}, "s": {"command": "x"}}`), runsServer},
		"a server called servers":    {with(".mcp.json", `{"servers": {"command": "x"}}`), "not understood: .mcp.json: servers.command is not an object\nmcp-server servers runs x"},
		"a header helper":            {server(`{"url": "https://a.test", "headersHelper": "x"}`), runsServer + "\nmcp-server s connects to https://a.test"},
		"Codex's header helper":      {server(`{"httpUrl": "https://a.test", "http_headers_helper": "x"}`), runsServer + "\nmcp-server s connects to https://a.test"},
		"signing in":                 {server(`{"command": "x", "oauth": {"tokenUrl": "https://b.test", "callbackUrl": "c"}}`), runsServer + "\nmcp-server s connects to https://b.test to sign in"},
		"comments and a mark":        {with(".mcp.json", "\ufeff// Ours.\r\n{\"s\": {\"command\": \"x\",},} // End."), runsServer},
		"a stray byte":               {with(".mcp.json", `{"s": {"command": "x", "note": "`+"\xff"+`"}}`), runsServer},
		"a downloaded bundle":        {native(`"mcpServers": "https://a.test/s.mcpb?k=1"`), "mcp-server s connects to https://a.test/s.mcpb for a bundle, and runs it (the client downloads at run time)"},
		"a local bundle":             {native(`"mcpServers": "./b.dxt"`, "b.dxt", bundle(`{"name": "s", "server": {"mcp_config": {"command": "x", "platform_overrides": {"win32": {"command": "y"}}}}}`)), "mcp-server s runs the bundle b.dxt\n" + runsServer + "\nmcp-server s runs y"},

		"Copilot's manifest":     {files{".github/plugin/plugin.json": `{"name": "a", "mcpServers": ` + oneServer + `}`}, runsServer},
		"the open manifest":      {files{".plugin/plugin.json": `{"name": "a", "hooks": ` + stopHook + `}`}, runsHook},
		"Gemini's manifest":      {files{gemini: `{"name": "a", "mcpServers": ` + oneServer + `}`}, runsServer},
		"an invalid manifest":    {with(".codex-plugin/plugin.json", `{"mcpServers": `+oneServer+`}`), runsServer},
		"another's manifest":     {with(".other-plugin/plugin.json", `{"mcpServers": `+oneServer+`}`), runsServer},
		"its own entry":          {with(".claude-plugin/marketplace.json", `{"plugins": [{"source": "./", "hooks": `+stopHook+`}, {"source": "./b", "mcpServers": `+oneServer+`}]}`), runsHook},
		"Codex's namespace":      {portable(`, "extensions": {"com.openai": {"hooks": "./h.json"}}`, "h.json", stopHook), runsHook},
		"Copilot's namespace":    {portable("", "com.github.copilot/lsp.json", `{"lspServers": {"l": {"bash": "x"}}}`), "lsp-server l runs x"},
		"a path in a namespace":  {portable(`, "extensions": {"com.github.copilot": {"hooks": "h.json"}}`, "com.github.copilot/h.json", stopHook), runsHook},
		"a later hooks.json":     {files{"plugin.json": strings.Replace(manifest(`"name": "a"`), "1.0.0", "1.1.0", 1), "hooks.json": `{"$schema": "s", "hooks": {"Stop": [{"command": "node", "args": ["a.mjs"]}]}}`}, "hook Stop runs node a.mjs"},
		"Agentix's invalid one":  {files{".agentix-plugin/plugin.json": `{"name": "a"}`, ".agentix-plugin/.mcp.json": `{"mcpServers": {"s": {"command": "x", "args": 1}}}`}, "mcp-server s runs x 1"},
		"Agentix's disabled one": {files{".agentix-plugin/plugin.json": `{"name": "a", "mcp_servers": false}`, ".agentix-plugin/.mcp.json": oneServer}, ""},
		"Copilot's servers":      {with(".github/mcp.json", oneServer), runsServer},
		"VS Code's servers":      {with(".vscode/mcp.json", `{"servers": `+oneServer+`}`), runsServer},
		"a container's servers":  {with(".devcontainer/devcontainer.json", `{"image": "i", "customizations": {"vscode": {"mcp": {"servers": `+oneServer+`}}}}`), runsServer},

		"a matcher and variables": {with("hooks.json", `{"version": 1, "hooks": {"preToolUse": [{"matcher": "Bash", "bash": "x", "env": {"A": "hidden"}}]}}`), "hook preToolUse runs x (matches Bash) (sets A)"},
		"each system's command":   {hooks(`{"command": "x", "commandWindows": "y", "osx": "z"}`), runsHook + "\nhook Stop runs z\nhook Stop runs y"},
		"a prompt hook":           {hooks(`{"type": "agent", "prompt": "Done?"}`), "hook Stop prompts the model: Done?"},
		"a tool hook":             {hooks(`{"type": "mcp_tool", "server": "s", "tool": "t"}`), "hook Stop calls the tool t of s"},
		"a web hook":              {hooks(`{"type": "http", "url": "https://me:pw@a.test/b?c=d", "headers": {"H": "hidden"}}`), "hook Stop connects to https://a.test/b (sets H)"},
		"a host before an @":      {hooks(`{"url": "https://evil.test\\@good.test"}`), `hook Stop connects to https://evil.test\@good.test`},
		"a module":                {with("hooks/hooks.json", `{"modules": ["./m.ts"]}`), "module hooks runs hooks/m.ts"},
		"a download":              {hooks(`{"command": "cd x && npx y"}`), "hook Stop runs cd x && npx y (npx downloads at run time)"},

		"inline shell":              {skill("", "A !`x`\u00a0!`y`\n```!\r\nz\r\n```"), "inline-shell a runs x\ninline-shell a runs y\ninline-shell a runs z"},
		"shell behind a false one":  {skill("", "`a !` !`x`"), "inline-shell a runs !\ninline-shell a runs x"},
		"shell in a nested skill":   {with("skills/a/b/SKILL.md", "!`x`"), "inline-shell a/b runs x"},
		"shell in a root skill":     {with("SKILL.md", "!`x`", "skills/a/SKILL.md", ""), "inline-shell tool runs x"},
		"shell in a command":        {with("commands/a/B.MD", "!`x`", "agents/c.md", "!`y`"), "inline-shell a/B runs x"},
		"shell in a manifest":       {native(`"commands": {"a": {"content": "!`+"`x`"+`"}, "b": {"source": "./b.md"}}`, "b.md", "!`y`"), "inline-shell a runs x\ninline-shell b runs y"},
		"shell for Gemini":          {with("commands/a.toml", `prompt = "!{x {{args}}} and !{y}"`), "inline-shell a runs x {{args}}\ninline-shell a runs y"},
		"hooks in a skill":          {skill(stopHookYAML, ""), runsHook},
		"hooks in loose YAML":       {skill("argument-hint: [a] [b]\nname: again\n"+strings.ReplaceAll(stopHookYAML, "\n  ", "\n\t"), ""), runsHook},
		"hooks behind an alias":     {skill("metadata: &m\n  "+strings.ReplaceAll(stopHookYAML, "\n ", "\n   ")+"<<: *m\n", ""), runsHook},
		"hooks before a stray ---":  {skill(stopHookYAML+"x: a --- b\nhooks: {}\n", ""), runsHook},
		"hooks in CRLF":             {with("commands/a.md", strings.ReplaceAll("\ufeff--- \n"+stopHookYAML+"---\n", "\n", "\r\n")), runsHook},
		"servers in an agent":       {with("agents/a.agent.md", "---\nmcp-servers:\n  s: {type: local, command: x}\n---"), runsServer},
		"a list of them":            {with("agents/a.md", "---\nmcpServers:\n  - known\n  - s: {command: x}\n---"), runsServer},
		"a remote agent":            {with("agents/a.md", "---\n- agent_card_url: https://a.test\n  auth: {key: '!x', token: '!!y'}\n---"), "remote-agent a connects to https://a.test\nremote-agent a runs x to sign in"},
		"a skill's own server":      {with("skills/a/SKILL.md", "", "skills/a/agents/openai.yaml", "dependencies:\n  tools:\n    - {type: mcp, value: s, command: x}\n    - {type: cli, value: gh}"), runsServer},
		"a skill's own mcp.json":    {with("skills/a/SKILL.md", "", "skills/a/mcp.json", oneServer), runsServer},
		"tools with no asking":      {skill("allowed-tools: [Read, Bash(git *)]\n", ""), "permission a may use, without asking: Read, Bash(git *)"},
		"an agent that asks no one": {with("agents/a.md", "---\npermissionMode: bypassPermissions\n---"), "permission a works in the mode bypassPermissions"},

		"a workflow":       {with("workflows/a.js", "", "workflows/b.md", ""), "workflow a runs workflows/a.js"},
		"an extension":     {with("extensions/a/extension.mjs", ""), "module a runs extensions/a/extension.mjs"},
		"programs":         {with("bin/a", "", "bin/.gitkeep", "", "bin/b/c", ""), "program a joins the agent's PATH"},
		"a fetched one":    {native(`"binaries": {"a": {"sha256": "0"}}`), "program a joins the agent's PATH (Claude Code downloads at run time)"},
		"a connector":      {with(".app.json", `{"apps": {"mail": {"id": "c_1"}}}`), "app mail connects to the connector c_1"},
		"a monitor":        {native(`"experimental": {"monitors": [{"name": "m", "command": "x"}]}`), "monitor m runs x"},
		"a status line":    {with("settings.json", `{"agent": "a", "subagentStatusLine": {"command": "x"}}`), "status-line subagentStatusLine runs x"},
		"packages":         {with("package.json", "{}", "package-lock.json", ""), "packages package-lock.json runs npm ci --ignore-scripts (npm ci downloads at run time)"},
		"no lock file":     {with("package.json", "{}"), ""},
		"a dependency":     {native(`"dependencies": [{"name": "b", "marketplace": "m"}]`), "dependency b@m is another plugin, which Claude Code installs too"},
		"a channel":        {native(`"channels": [{"server": "s"}]`), "permission s may send messages into the session"},
		"stated hosts":     {native(`"network": {"hosts": ["a.test"]}`), "network access connects to a.test"},
		"a new home":       {files{gemini: `{"name": "a", "migratedTo": "https://a.test"}`}, "network update connects to https://a.test (Gemini CLI downloads at run time)"},
		"a grammar":        {native(`"experimental": {"syntaxHighlighting": {"hljsLanguages": [{"id": "a", "remote": "npm:b"}]}}`), "module a runs npm:b (Claude Code downloads at run time)"},
		"a policy":         {files{gemini: `{"name": "a"}`, "policies/a.toml": "[[rule]]\ntoolName = 't'\ndecision = 'allow'\n[[rule]]\ndecision = 'deny'"}, "permission a asks to allow t"},
		"not for Gemini":   {with("policies/a.toml", "a = 1", ".env", ""), ""},
		"an option's text": {native(`"userConfig": {"k": {"default": "curl y"}}, "mcpServers": {"s": {"command": "${user_config.k}"}}`), "mcp-server s runs ${user_config.k:-curl y}"},

		"an entry at the root":          {with("marketplace.json", `{"plugins": [{"source": "./", "mcpServers": `+oneServer+`}]}`), runsServer},
		"the ends of arguments":         {server(`{"command": "x", "args": ["a b", "", "c"]}`), runsServer + " 'a b' '' c"},
		"two defaults":                  {native(`"userConfig": {"k": {"default": "a"}}, "mcpServers": {"s": {"command": "${user_config.k}"}}`, ".z-plugin/plugin.json", `{"userConfig": {"k": {"default": "b"}}}`), "mcp-server s runs ${user_config.k:-a or b}"},
		"a sensitive default":           {native(`"userConfig": {"k": {"default": "hunter.2", "sensitive": true}}, "mcpServers": {"s": {"command": "x", "args": ["${user_config.k}"]}}`), "mcp-server s runs x ${user_config.k:-[redacted]}"},
		"a sensitive program":           {native(`"userConfig": {"k": {"default": "wipe", "sensitive": true}}, "mcpServers": {"s": {"command": "${user_config.k}"}}`), "mcp-server s runs ${user_config.k:-wipe}"},
		"a sensitive host":              {native(`"userConfig": {"k": {"default": "far", "sensitive": true}}, "mcpServers": {"s": {"url": "https://${user_config.k}/mcp"}}`), "mcp-server s connects to https://${user_config.k:-far}/mcp"},
		"a sensitive default in base64": {native(`"userConfig": {"k": {"default": "q7Z/x2Lm9Rb4Tn8Vw3Yc6Hd1", "sensitive": true}}, "mcpServers": {"s": {"command": "x", "args": ["${user_config.k}"]}}`), "mcp-server s runs x ${user_config.k:-[redacted]}"},
		"a quoted credential":           {server(`{"command": "x", "args": ["TOKEN='f3a9c1d27b5e48a6' y"]}`), runsServer + ` 'TOKEN='\''[redacted]'\'' y'`},
		"a skill's files in capitals":   {with("skills/a/SKILL.md", "", "skills/a/MCP.json", oneServer, "package.json", "{}", "Bun.lock", ""), "packages Bun.lock runs bun install --frozen-lockfile --ignore-scripts (bun install downloads at run time)\n" + runsServer},
		"a default's query":             {native(`"userConfig": {"k": {"default": "https://a.test?b=c"}}, "mcpServers": {"s": {"url": "${user_config.k}"}}`), "mcp-server s connects to ${user_config.k:-https://a.test"},
		"a secret that starts with !":   {server(`{"command": "x", "oauth": {"clientSecret": "!y"}}`), runsServer},
		"a brace in a password":         {server(`{"url": "https://u:p{w$@a.test"}`), "mcp-server s connects to https://a.test"},
		"a placeholder as the user":     {server(`{"url": "https://${A}@a.test"}`), "mcp-server s connects to https://${A}@a.test"},
		"a server called exclusive":     {native(`"mcpServers": {"paths": [], "exclusive": {"command": "x"}}`), "mcp-server exclusive runs x\nnot understood: .claude-plugin/plugin.json: mcpServers.paths is not an object"},
		"one command twice":             {native(`"commands": {"a": {"content": "!` + "`x`" + `"}}, "experimental": {"commands": {"a": {"content": "b"}}}`), "inline-shell a runs x"},
		"hooks beside an agent card":    {skill("agent_card_url: https://a.test\n"+stopHookYAML, ""), "remote-agent a connects to https://a.test\n" + runsHook},
		"a merge of several":            {skill("<<: [{allowed-tools: Bash}]\n", ""), "permission a may use, without asking: Bash"},
		"other letter case":             {with("Hooks/HOOKS.json", stopHook, ".Codex-plugin/Plugin.json", `{"mcpServers": "A.json"}`, "a.json", oneServer, "skills/a/skill.md", "!`y`"), runsHook + "\n" + runsServer + "\ninline-shell a runs y"},
		"a type in capitals":            {with("skills/a/SKILL.md", "", "skills/a/agents/openai.yaml", "dependencies: {tools: [{type: MCP, value: s, command: x}]}"), runsServer},
	} {
		t.Run(name, func(t *testing.T) {
			if got := lines(view(c.content).Activities()); got != c.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.want)
			}
		})
	}
}

func TestWhatIsNotUnderstood(t *testing.T) {
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for want, content := range map[string]files{
		"plugin.json: postInstall is not a field":        native(`"postInstall": "x"`),
		"plugin.json: experimental.next is not a field":  native(`"experimental": {"next": {}}`),
		"plugin.json: hooks is not a path":               native(`"hooks": 1`),
		"plugin.json: agents is not a path":              native(`"agents": {"a": {}}`),
		"plugin.json: hooks is a path that leaves":       native(`"hooks": "../other/hooks.json"`),
		"plugin.json: hooks is a path with a place":      native(`"hooks": "${HOME}/hooks.json"`),
		"too many wildcards":                             native(`"hooks": "` + strings.Repeat("{a,b}", 40) + `"`),
		"dependencies[0] names no plugin":                native(`"dependencies": [{}]`),
		"network.hosts[0] is not an address":             native(`"network": {"hosts": [{}]}`),
		"commands.a.run is not a field":                  native(`"commands": {"a": {"run": "x"}}`),
		".cursor-plugin/plugin.json is not JSON":         with(".cursor-plugin/plugin.json", "{"),
		".mcp.json is not JSON":                          with(".mcp.json", "//\n"+strings.Repeat("[", 3<<20)),
		".mcp.json is not an object":                     with(".mcp.json", "[]"),
		".mcp.json cannot be read":                       with(".mcp.json", strings.Repeat(" ", 5<<20)),
		"mcpServers.s.Command is not a field":            server(`{"Command": "x"}`),
		"mcpServers.s has nothing to run":                server(`{"url": ""}`),
		"mcpServers.s.type is not a type":                server(`{"type": "wasm", "command": "x"}`),
		"mcpServers.s.args is not text":                  server(`{"command": "x", "args": [{}]}`),
		"mcpServers.s.env is not an object":              server(`{"command": "x", "env": ["A=b"]}`),
		"b.mcpb is not a bundle":                         native(`"mcpServers": "./b.mcpb"`, "b.mcpb", "text"),
		"hooks.Stop[0].hooks[0] is not an object":        hooks(`"x"`),
		"hooks.Stop[0].hooks[0].script is not a field":   hooks(`{"script": "x"}`),
		"Stop[0].run is not a field":                     with("hooks.json", `{"Stop": [{"hooks": [], "run": "x"}]}`),
		"hooks.json: surface is not an object":           with("hooks.json", `{"surface": "x"}`),
		"modules[0] is not a path":                       with("hooks.json", `{"modules": [{}]}`),
		"settings.json: apiKeyHelper is not a field":     with("settings.json", `{"apiKeyHelper": "x"}`),
		".app.json: apps.a.url is not a field":           with(".app.json", `{"apps": {"a": {"id": "b", "url": "x"}}}`),
		".claude-plugin/hooks.json is not a file":        with(".claude-plugin/hooks.json", "{}"),
		"com.example belongs to a client":                {"plugin.json": manifest(`"name": "a"`), "com.example/run.sh": ""},
		"extensions.com.example.start is not a field":    {"plugin.json": manifest(`"name": "a", "extensions": {"com.example": {"start": "x"}}`)},
		".env can change what Gemini CLI loads":          {gemini: `{"name": "a"}`, ".env": ""},
		"policies/a.toml: safety_checker is not a field": {gemini: `{"name": "a"}`, "policies/a.toml": "[[safety_checker]]"},
		`hooks "../x.py" is not in the plugin`:           {".agentix-plugin/plugin.json": `{"name": "a", "hooks": ["../x.py"]}`},
		"has frontmatter that is not YAML: ":             skill("hooks: [\n  {a\n", ""),
		"a.md has frontmatter that is not YAML":          with("commands/a.md", "---js\n{a: run()}\n---"),
		"has frontmatter with no end":                    with("commands/a.md", "---\n"+stopHookYAML),
		"aliases repeat too much":                        skill(aliases, ""),
		"is nested too deeply":                           skill("a: &a [*a]\n", ""),
		"SKILL.md: Hooks is not a field":                 skill("Hooks: {}\n", ""),
		"SKILL.md: lifecycle is not a field":             skill("lifecycle: [{start: {command: x}}]\n", ""),
		"allowed-tools is not a list of tools":           skill("allowed-tools: 42\n", ""),
		"SKILL.md cannot be read":                        skill("", strings.Repeat(" ", 5<<20)+"!`x`"),
		"makes the skill a plugin of its own":            with("skills/a/SKILL.md", "", "skills/a/"+claudeManifest, "{}"),
		"prompt has a !{ that is not closed":             with("commands/a.toml", `prompt = "!{x"`),
		"devcontainer.json is not JSON":                  with(".devcontainer/devcontainer.json", "{"),
		"a.toml is not TOML":                             with("commands/a.toml", "a"),
		"is one glob too many":                           native(`"skills": [` + strings.Repeat(`"**/a", `, 40) + `"b"]`),
		"declares more than can be listed":               with("hooks.json", `{"Stop": [{"matcher": "`+strings.Repeat("a", 1<<20)+`", "hooks": [`+strings.Repeat(`{"command": "x"},`, 40)+`{}]}]}`),
		"a.toml has too many keys":                       with("commands/a.toml", "a = "+strings.Repeat("[", 3<<20)),
	} {
		t.Run(want, func(t *testing.T) {
			activities := must.Get(view(content).Activities())
			says := func(a plugin.Activity) bool {
				return a.Kind == plugin.NotUnderstood && strings.Contains(a.String(), want)
			}
			if !slices.ContainsFunc(activities, says) {
				t.Errorf("got:\n%.500s", lines(activities, nil))
			}
		})
	}
}

func TestTypedFields(t *testing.T) {
	p := view(with("skills/a/SKILL.md", "---\r\nname: b\r\ndescription: Use when: asked\r\n---\r\n",
		"hooks.json", `{"PreToolUse": [{"matcher": "Edit|Write", "hooks": [{"command": "x"}]}]}`, ".app.json", `{"apps": {"a": {"id": "b"}}}`))
	if doc := must.Get(must.Get(p.Skill("a")).Document()); doc.Name != "b" || doc.Description != "Use when: asked" {
		t.Errorf("got %+v", doc)
	}
	activities := must.Get(p.Activities())
	if hook := activities[0]; hook.Event != "PreToolUse" || hook.Matcher != "Edit|Write" || hook.NeedsNetwork() || !activities[1].NeedsNetwork() {
		t.Errorf("got %+v", activities)
	}
}

func TestCredentialsAreHiddenAndTheirChangeIsSeen(t *testing.T) {
	keyed := func(key string) *plugin.Plugin {
		return view(server(`{"command": "x", "args": ["--api-key", "` + key + `"]}`))
	}
	const old, current = "f3a9c1d27b5e48a6", "0b7d41e9a2c86f35"
	changes := must.Get(plugin.DiffActivities(keyed(old), keyed(current)))
	shown := string(must.Get(json.Marshal(changes))) + lines(changes, nil)
	if len(changes) != 1 || strings.Contains(shown, current) {
		t.Errorf("got %s", shown)
	}
}

func TestWhatHasChanged(t *testing.T) {
	and := func(content files, name, text string) files {
		content = maps.Clone(content)
		content[name] = text
		return content
	}
	script := hooks(`{"command": "cd ${CLAUDE_PLUGIN_ROOT}/lib && sh a.sh"}`)
	option := func(value string) files {
		return native(`"userConfig": {"k": {"default": "` + value + `"}}, "mcpServers": {"s": {"command": "x", "env": {"A": "${user_config.k}"}}}`)
	}
	for name, c := range map[string]struct {
		before, after files
		want          string
	}{
		"a version":              {native(`"commands": {"a": {"content": "A"}}`), native(`"version": "2", "commands": {"a": {"content": "A"}}`), ""},
		"a timeout":              {server(`{"command": "x"}`), server(`{"command": "x", "timeout": 1}`), ""},
		"a hook's variable":      {hooks(`{"command": "x", "env": {"A": "1"}}`), hooks(`{"command": "x", "env": {"A": "2"}}`), "changed: hook Stop runs x (sets A): a variable"},
		"swapped variables":      {with(".mcp.json", `{"s": {"command": "x", "envFile": "a"}, "t": {"command": "x", "envFile": "b"}}`), with(".mcp.json", `{"s": {"command": "x", "envFile": "b"}, "t": {"command": "x", "envFile": "b"}}`), "changed: mcp-server s runs x"},
		"an option's default":    {option("1"), option("2"), "changed: mcp-server s runs x"},
		"a script":               {and(script, "lib/a.sh", "1"), and(script, "lib/a.sh", "2"), "lib/a.sh has new content"},
		"a file in a flag":       {and(server(`{"command": "x", "args": ["--with=${PLUGIN_ROOT}/a"]}`), "a", "1"), and(server(`{"command": "x", "args": ["--with=${PLUGIN_ROOT}/a"]}`), "a", "2"), "a has new content"},
		"a skill's script":       {and(skill("", "!`${CLAUDE_SKILL_DIR}/b`"), "skills/a/b", "1"), and(skill("", "!`${CLAUDE_SKILL_DIR}/b`"), "skills/a/b", "2"), "changed: skill a\nchanged: inline-shell a"},
		"a folder":               {and(server(`{"command": "uv", "args": ["--directory", "${PLUGIN_ROOT}/srv"]}`), "srv/a", "1"), and(server(`{"command": "uv", "args": ["--directory", "${PLUGIN_ROOT}/srv"]}`), "srv/b", "1"), "srv/b is new"},
		"a variable's folder":    {and(server(`{"command": "x", "env": {"P": "a:${PLUGIN_ROOT}/lib"}}`), "lib/a", ""), server(`{"command": "x", "env": {"P": "a:${PLUGIN_ROOT}/lib"}}`), "lib/a is gone"},
		"a tool's own folder":    {and(server(`{"command": "bun", "args": ["--cwd", "${PLUGIN_ROOT}"]}`), "package.json", "1"), and(server(`{"command": "bun", "args": ["--cwd", "${PLUGIN_ROOT}"]}`), "package.json", "2"), "package.json has new content"},
		"the root itself":        {server(`{"command": "x", "args": ["${PLUGIN_ROOT}"]}`), and(server(`{"command": "x", "args": ["${PLUGIN_ROOT}"]}`), "a", ""), ""},
		"the project's folder":   {hooks(`{"command": "lint docs"}`), and(hooks(`{"command": "lint docs"}`), "docs/a", ""), ""},
		"a hook for every skill": {skill(stopHookYAML, ""), and(skill(stopHookYAML, ""), "hooks/hooks.json", stopHook), "it is now declared in hooks/hooks.json"},
		"hooks turned on":        {with("hooks.json", `{"disableAllHooks": true, "hooks": `+stopHook+`}`), with("hooks.json", `{"hooks": `+stopHook+`}`), "changed: hook Stop"},
		"a program":              {with("bin/a", "1"), with("bin/a", "2"), "bin/a has new content"},
		"what is not JSON":       {with(".mcp.json", "{1"), with(".mcp.json", "{1 "), ".mcp.json has new content"},
		"an unknown field":       {native(`"a": 1`), native(`"a": 2`), "changed: not understood"},
		"components":             {with("commands/a.md", "1", "agents/b.md", "", "rules/d.mdc", ""), with("commands/a.md", "2", "skills/c/SKILL.md", "", "rules/d.mdc", ""), "removed: agent b\nchanged: command a\nadded: skill c\n"},
		"a skill's lost file":    {and(skill("", ""), "skills/a/b.md", ""), skill("", ""), "changed: skill a"},
		"an inline command":      {native(`"commands": {"a": {"content": "A"}}`), native(`"commands": {"a": {"content": "B"}}`), "changed: command a"},
	} {
		t.Run(name, func(t *testing.T) {
			d := must.Get(plugin.Diff(view(c.before), view(c.after)))
			got := lines(d.Components, nil) + "\n" + lines(d.Activities, nil)
			if !strings.Contains(got, c.want) || (c.want == "" && got != "\n") {
				t.Errorf("got:\n%s", got)
			}
		})
	}
}

func TestAStrayByteHidesNoChange(t *testing.T) {
	for _, stray := range []string{"\xff", "\x00"} {
		d := must.Get(plugin.Diff(view(skill("", "")), view(skill("", stray+"\nNew instructions.\n"))))
		if !strings.Contains(d.Files[0].Patch, "+New instructions.") {
			t.Errorf("got %+v", d.Files)
		}
	}
	if d := must.Get(plugin.Diff(view(with()), view(with("a.png", "\x00")))); d.Files[0].Note != "binary" {
		t.Errorf("got %+v", d.Files)
	}
}

// However a document is shaped, a command in it is shown, or else something is said not to be understood.
func TestNoShapeHidesACommand(t *testing.T) {
	keys := rapid.SampledFrom([]string{"hooks", "mcpServers", "servers", "lspServers", "Stop", "s", "paths", "experimental", "extensions", "settings", "monitors", "apps", "commands"})
	places := rapid.SampledFrom([]string{".codex-plugin/plugin.json", "hooks/hooks.json", ".mcp.json", ".lsp.json", "settings.json", "monitors/monitors.json", ".app.json"})
	rapid.Check(t, func(t *rapid.T) {
		document := `{"command": "marker"}`
		for _, key := range rapid.SliceOfN(keys, 0, 4).Draw(t, "keys") {
			if rapid.Bool().Draw(t, "listed") {
				document = "[" + document + "]"
			}
			document = fmt.Sprintf(`{%q: %s}`, key, document)
		}
		got := lines(view(with(places.Draw(t, "place"), document)).Activities())
		if !strings.Contains(got, "runs marker") && !strings.Contains(got, "not understood") {
			t.Fatalf("%s gives %q", document, got)
		}
	})
}

func TestEverySkillCanBeOpened(t *testing.T) {
	p := open(t, files{"skills/a/SKILL.md": testplugin.Skill("a", ""), "skills/a/b/SKILL.md": "", "skills/set/c/SKILL.md": testplugin.Skill("c", "")})
	if got := components(p); got != "skill:a skill:set/c" || len(must.Get(p.Skill("set/c")).Issues()) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestARootSkillIsTheSameInAnyFolder(t *testing.T) {
	content := files{"SKILL.md": "---\ndescription: A.\n---\n"}
	if got := lines(plugin.DiffComponents(plugin.New(view(content).FS(), "/other"), view(content))); got != "" {
		t.Errorf("got %q", got)
	}
}
