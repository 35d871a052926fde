package plugin

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

func (c *clientCheck) checkClaude() {
	c.checkClaudeMetadata()
	c.checkClaudePaths()
	m := c.manifest

	for _, doc := range c.files(m.get("hooks"), "hooks/hooks.json") {
		c.checkHooksFile(doc, c.checkGroup)
	}
	for _, events := range inline(m.get("hooks")) {
		c.checkEvents(events, c.checkGroup)
	}

	for _, doc := range c.files(m.get("mcpServers"), ".mcp.json") {
		for _, server := range serversOf(doc, "mcpServers") {
			c.checkClaudeServer(server, skipsIt)
		}
	}
	for _, servers := range inline(m.get("mcpServers")) {
		for _, server := range servers.members() {
			c.checkClaudeServer(server, refusesPlugin)
		}
	}

	for _, doc := range c.files(m.get("lspServers"), ".lsp.json") {
		c.checkClaudeLanguageServers(doc, skipsIt)
	}
	for _, servers := range inline(m.get("lspServers")) {
		c.checkClaudeLanguageServers(servers, refusesPlugin)
		c.checkClaudeLanguageServerFields(servers)
	}

	for _, monitor := range slices.Concat(inline(m.get("monitors")), inline(m.get("experimental", "monitors"))) {
		c.require(monitor, refusesPlugin, "name", "command", "description")
	}
	for _, option := range m.get("userConfig").members() {
		c.require(option, refusesPlugin, "type", "title", "description")
	}
}

func (c *clientCheck) checkClaudeMetadata() {
	m := c.manifest
	c.expect(m, aString, refusesPlugin, "version")
	c.expect(m, aBoolean, refusesPlugin, "defaultEnabled")
	c.expect(m, aList, refusesPlugin, "dependencies", "channels")
	c.expect(m, anObject, refusesPlugin, "settings", "userConfig")

	const outcome = "skips it, and its older versions refuse the plugin"
	c.expect(m, anObject, outcome, "author")
	c.expect(m, aString, outcome, "repository", "displayName")
	c.expect(m, anAddress, outcome, "homepage")
	if m.get("author").isObject() {
		c.require(m.get("author"), outcome, "name")
	}
}

var anAddress = shape{"a full address", func(v value) bool {
	address, err := url.Parse(v.text())
	return err == nil && address.IsAbs()
}}

// claudePaths are the members of Claude Code's manifest that hold paths, with the endings that those must have.
var claudePaths = []struct {
	key       string
	endings   []string
	mayInline bool
}{
	{key: "skills"},
	{key: "commands", mayInline: true},
	{key: "agents", endings: []string{".md"}},
	{key: "hooks", endings: []string{".json"}, mayInline: true},
	{key: "mcpServers", endings: []string{".json", ".mcpb", ".dxt"}, mayInline: true},
	{key: "lspServers", endings: []string{".json"}, mayInline: true},
	{key: "outputStyles"},
	{key: "workflows"},
}

func (c *clientCheck) checkClaudePaths() {
	for _, rule := range claudePaths {
		c.requireDotSlash(c.manifest, refusesPlugin, rule.key)
		member := c.manifest.get(rule.key)
		if c.manifest.has(rule.key) && member.isAbsent() {
			c.report(member, "is null", refusesPlugin, "remove it")
		}
		for _, item := range member.items() {
			hasEnding := func(ending string) bool { return strings.HasSuffix(item.text(), ending) }
			isInline := item.isObject() && rule.mayInline && !isPathSet(item)
			switch {
			case isInline:
			case !item.isText():
				c.report(item, "is not a path", refusesPlugin, "write a path, or a list of them")
			case rule.endings != nil && !slices.ContainsFunc(rule.endings, hasEnding):
				endings := strings.Join(rule.endings, " or ")
				c.report(item, "does not end in "+endings, refusesPlugin, "name each file, or leave the field out")
			}
		}
	}
}

func (c *clientCheck) checkClaudeServer(server value, outcome string) {
	switch kind := server.get("type").text(); kind {
	case "", "stdio":
		if server.has("url") && !server.has("command") {
			c.report(server, "has an address and no type", outcome, `add "type": "http"`)
			return
		}
		c.require(server, outcome, "command")
		c.expect(server, aString, outcome, "command")
		c.expect(server, aTextList, outcome, "args")
		c.expect(server, aTextTable, outcome, "env")
	case "http", "streamable-http", "sse", "ws":
		c.require(server, outcome, "url")
		c.expect(server, aTextTable, outcome, "headers")
	default:
		c.report(server, fmt.Sprintf("has the type %q", kind), outcome, "use stdio, http, sse or ws")
	}
}

var aTextTable = shape{"an object of strings", func(v value) bool {
	isNotText := func(key string) bool { return !v.get(key).isText() }
	return v.isObject() && !slices.ContainsFunc(v.keys(), isNotText)
}}

var claudeLanguageServerFields = []string{
	"args", "command", "diagnostics", "env", "extensionToLanguage", "initializationOptions", "maxRestarts",
	"requestTimeout", "restartOnCrash", "settings", "shutdownTimeout", "startupTimeout", "transport", "workspaceFolder",
}

func (c *clientCheck) checkClaudeLanguageServers(servers value, outcome string) {
	for _, server := range servers.members() {
		c.require(server, outcome, "command", "extensionToLanguage")
	}
}

// checkClaudeLanguageServerFields is for the manifest. In a file of its own, an unknown field does no harm.
func (c *clientCheck) checkClaudeLanguageServerFields(servers value) {
	for _, server := range servers.members() {
		for key, member := range server.members() {
			if !slices.Contains(claudeLanguageServerFields, key) {
				c.report(member, "is not a field of a language server", refusesPlugin, "remove it")
			}
		}
	}
}
