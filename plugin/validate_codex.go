package plugin

import "slices"

func (c *clientCheck) checkCodex() {
	m := c.manifest
	c.requireDotSlash(m, skipsIt, "skills", "commands", "hooks", "mcpServers", "apps")
	if servers := m.get("mcpServers"); servers.isList() {
		c.report(servers, "is a list", skipsIt, "give one path or one object")
	}
	for _, doc := range c.files(m.get("mcpServers"), replaced(m.get("mcpServers"), ".mcp.json")...) {
		for _, server := range serversOf(doc, "mcpServers") {
			if server.has("headers") && !server.has("http_headers") {
				c.report(server.get("headers"), "is Claude Code's field", skipsIt, "give http_headers too")
			}
		}
	}
	hooks := m.get("hooks")
	for _, doc := range slices.Concat(c.files(hooks, replaced(hooks, "hooks/hooks.json")...), inline(hooks)) {
		c.checkHooksFile(doc, c.checkGroup)
		for key, member := range doc.members() {
			if doc.has("hooks") && key != "hooks" && key != "description" {
				c.report(member, `stands beside "hooks"`, skipsFile, "remove it")
			}
		}
	}
}

// replaced gives the usual files, or none if the manifest has a member that takes their place.
func replaced(member value, usual ...string) []string {
	if !member.isAbsent() {
		return nil
	}
	return usual
}

// checkCodexMetadata checks the manifest that Codex picks, which may be another client's.
func (c *clientCheck) checkCodexMetadata() {
	if c.readFirst(rootManifest).has("$schema") {
		return
	}
	m := c.readFirst(codexManifest, claudeManifest, cursorManifest)
	c.expect(m, aString, refusesPlugin, "version", "description", "apps")
	c.expect(m, aTextList, refusesPlugin, "keywords")
	c.expect(m, anObject, refusesPlugin, "interface")
}
