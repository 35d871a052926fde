package plugin

func (c *clientCheck) checkCopilot() {
	if c.readFirst(rootManifest).has("$schema") {
		// In an Agent Plugin, Copilot reads no other manifest, and takes its own parts from its namespace.
		c.checkCopilotHooks(c.files(value{}, copilotNamespace+"/hooks/hooks.json"))
		c.checkCopilotLanguageServers(c.files(value{}, copilotNamespace+"/lsp.json"))
		return
	}
	m := c.manifest
	for _, key := range []string{"hooks", "mcpServers", "lspServers"} {
		if member := m.get(key); member.isList() || isPathSet(member) {
			c.report(member, "is neither one path nor one object", skipsIt, "put it all in one file")
		}
	}

	hooks := m.get("hooks")
	c.checkCopilotHooks(c.files(hooks, replaced(hooks, c.first("hooks.json", "hooks/hooks.json")...)...))
	if hooks.isObject() && !isPathSet(hooks) {
		c.checkEvents(hooks, c.checkCopilotEntry)
	}

	usual := c.first(".mcp.json", ".github/mcp.json")
	servers := m.get("mcpServers")
	c.files(servers, usual...)
	if len(usual) > 0 && !servers.isAbsent() && declaredPath(servers.text()) != usual[0] {
		c.report(servers, "stands beside "+usual[0], skipsIt, "put the servers in that file")
	}
	c.checkCopilotLanguageServers(c.files(m.get("lspServers"), c.first(".lsp.json", "lsp.json", ".github/lsp.json")...))
}

func (c *clientCheck) checkCopilotHooks(documents []value) {
	for _, doc := range documents {
		c.checkHooksFile(doc, c.checkCopilotEntry)
	}
}

// checkCopilotEntry takes a handler by itself, or a group of them.
func (c *clientCheck) checkCopilotEntry(entry value) {
	if entry.has("hooks") {
		c.checkGroup(entry)
	} else {
		c.checkHandler(entry)
	}
}

func (c *clientCheck) checkCopilotLanguageServers(documents []value) {
	for _, doc := range documents {
		c.require(doc, skipsFile, "lspServers")
		for _, server := range doc.get("lspServers").members() {
			c.require(server, skipsIt, "fileExtensions")
		}
	}
}
