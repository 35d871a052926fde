package plugin

// This file is the table of where clients look. docs/clients.md shows the same table, with each client.

const (
	rootManifest    = "plugin.json"
	agentixFolder   = ".agentix-plugin"
	agentixManifest = agentixFolder + "/plugin.json"
	claudeManifest  = ".claude-plugin/plugin.json"
	codexManifest   = ".codex-plugin/plugin.json"
	cursorManifest  = ".cursor-plugin/plugin.json"
	geminiManifest  = "gemini-extension.json"

	codexNamespace   = "com.openai"
	copilotNamespace = "com.github.copilot"
)

var (
	// mainManifests name a plugin, in this order, and a fatal fault in the first stops it from loading.
	mainManifests = []string{rootManifest, agentixManifest, claudeManifest, codexManifest, cursorManifest}

	// sideManifests name a plugin only if it has none of those.
	sideManifests = []string{".plugin/plugin.json", ".github/plugin/plugin.json", geminiManifest}

	// otherManifests are the globs of what other clients modelled on these. They never name a plugin.
	otherManifests = []string{".*-plugin/plugin.json", "qwen-extension.json"}
)

// A place is one sort of thing that clients load from a plugin.
type place struct {
	name     string
	keys     []string // the members of a manifest that give more paths, or hold the thing itself
	usual    []string // what is loaded unasked, at the root and in each client's namespace folder
	onlyWith string   // the manifest without which no client looks at the usual paths
	isNeeded bool     // whether a path that is named and absent is an error, and not just a warning

	read   func(*survey, string) // reads a file or a folder
	inline func(*survey, value)  // reads what a manifest holds in place of a path; nil if it may hold only paths
}

func places() []place {
	return []place{
		{
			name:  "skills",
			keys:  []string{"skills"},
			usual: []string{"skills", skillFile},
			read:  (*survey).readSkills,
		},
		{
			name:     "commands",
			keys:     []string{"commands"},
			usual:    []string{"commands"},
			isNeeded: true,
			read:     (*survey).readCommands,
			inline:   (*survey).readInlineCommands,
		},
		{
			name:  "agents",
			keys:  []string{"agents"},
			usual: []string{"agents"},
			read:  (*survey).readAgents,
		},
		{
			name:     "hooks",
			keys:     []string{"hooks"},
			usual:    []string{"hooks/hooks.json", "hooks.json"},
			isNeeded: true,
			read:     document((*survey).readHooks),
			inline:   (*survey).readHooks,
		},
		{
			name:   "servers",
			keys:   []string{"mcpServers", "mcp_servers"},
			usual:  []string{"mcp.json", ".mcp.json", ".github/mcp.json", ".vscode/mcp.json", "mcp_config.json"},
			read:   (*survey).readServerFile,
			inline: (*survey).readServers,
		},
		{
			name:  "container",
			usual: []string{".devcontainer/devcontainer.json"},
			read:  (*survey).readDevContainer,
		},
		{
			name:   "lsp",
			keys:   []string{"lspServers"},
			usual:  []string{".lsp.json", "lsp.json", ".github/lsp.json"},
			read:   document((*survey).readLanguageServers),
			inline: (*survey).readLanguageServers,
		},
		{
			name:   "monitors",
			keys:   []string{"monitors"},
			usual:  []string{"monitors/monitors.json"},
			read:   document((*survey).readMonitors),
			inline: (*survey).readMonitors,
		},
		{
			name:   "apps",
			keys:   []string{"apps"},
			usual:  []string{".app.json"},
			read:   document((*survey).readApps),
			inline: (*survey).readApps,
		},
		{
			name:  "settings",
			usual: []string{"settings.json"},
			read:  document((*survey).readSettings),
		},
		{
			name:  "workflows",
			keys:  []string{"workflows"},
			usual: []string{"workflows"},
			read:  (*survey).readWorkflows,
		},
		{
			name:   "extensions",
			keys:   []string{"extensions"},
			usual:  []string{"extensions"},
			read:   (*survey).readExtensions,
			inline: (*survey).readNamespaces,
		},
		{
			name:  "programs",
			usual: []string{"bin"},
			read:  (*survey).readPrograms,
		},
		{
			name:  "packages",
			usual: []string{"package.json"},
			read:  (*survey).readPackages,
		},
		{
			name:     "policies",
			usual:    []string{"policies"},
			onlyWith: geminiManifest,
			read:     (*survey).readPolicies,
		},
		{
			name:     "state",
			usual:    []string{".env", ".gemini-extension-install.json"},
			onlyWith: geminiManifest,
			read:     (*survey).readGeminiState,
		},
		{
			name:     "context",
			keys:     []string{"contextFileName"},
			usual:    []string{"GEMINI.md"},
			onlyWith: geminiManifest,
			read:     passive(KindRule, ".md"),
		},
		{
			name:  "rules",
			keys:  []string{"rules"},
			usual: []string{"rules"},
			read:  passive(KindRule, ".md", ".mdc", ".markdown"),
		},
		{
			name:  "styles",
			keys:  []string{"outputStyles"},
			usual: []string{"output-styles"},
			read:  passive(KindOutputStyle, ".md"),
		},
		{
			name:   "themes",
			keys:   []string{"themes"},
			usual:  []string{"themes"},
			read:   passive(KindTheme, ".json"),
			inline: func(*survey, value) {}, // Gemini CLI's themes are colours in the manifest.
		},
		{
			name:  "automations",
			keys:  []string{"automations"},
			usual: []string{"automations"},
			read:  passive(KindAutomation, ".automation.md"),
		},
	}
}

// descriptiveKeys are the members of a manifest that make no client run, download or connect to anything.
var descriptiveKeys = []string{
	"$schema", "$comment", "author", "category", "defaultEnabled", "description", "displayName", "documentationUrl",
	"engines", "evals", "excludeTools", "file_hashes", "homepage", "icon", "interface", "keywords", "license", "logo",
	"metadata", "minClientVersions", "name", "onboardingSkill", "plan", "postInstallMessage", "privacyPolicyUrl",
	"publisher", "repository", "supportUrl", "tags", "termsOfServiceUrl", "types", "version",

	// No client reads these, which people bring from package.json and the like.
	"authors", "bugs", "changelog", "contributors", "funding", "maintainers", "privacyPolicy", "readme",

	// These belong to an entry of a marketplace.
	"policy", "relevance", "source", "strict",
}
