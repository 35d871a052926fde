package deploy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A client is one agent program.
type client struct {
	name string
	// Its own folder is inHome, below the user's home, unless variable is set. Then it is inVariable, below that.
	inHome, variable, inVariable string
	// isOptional is set for a client that is skipped on a machine that has neither its program nor its folder.
	isOptional bool

	project, user route
	// policy says why an administrator does not let the site into the client. It may be nil.
	policy func(*site) error
}

// A route is a way into a client.
type route interface {
	// want adds what the client needs to load a plugin.
	want(w *wanting)
	// tables lists where its entries can be.
	tables(s *site, c client) []Table
}

var clients = []client{
	{
		name:   "claude",
		inHome: ".claude", variable: "CLAUDE_CONFIG_DIR",
		isOptional: true,
		project:    claude{},
		user:       claude{},
		policy:     claudePolicy,
	},
	{
		name:   "cline",
		inHome: ".cline", variable: "CLINE_DIR",
		project: loose{skills: ".cline/skills", whyNoServers: "it takes MCP servers only for the user, with --global"},
		user: loose{
			skills:  "skills",
			files:   []string{"data/settings/cline_mcp_settings.json"},
			table:   "mcpServers",
			dialect: clineServers,
		},
	},
	{
		name:   "codex",
		inHome: ".codex", variable: "CODEX_HOME",
		isOptional: true,
		project:    codex{},
		user:       codex{},
		policy:     codexPolicy,
	},
	{
		name:   "copilot",
		inHome: ".copilot", variable: "COPILOT_HOME",
		project: copilot{},
		user:    copilot{},
		policy:  copilotPolicy,
	},
	{
		name:    "cursor",
		inHome:  ".cursor",
		project: loose{skills: ".cursor/skills", whyNoServers: "it takes whole plugins only with --global"},
		user:    cursor{},
	},
	{
		name:   "gemini",
		inHome: ".gemini", variable: "GEMINI_CLI_HOME", inVariable: ".gemini",
		project: loose{
			skills:  ".gemini/skills",
			files:   []string{".gemini/settings.json"},
			table:   "mcpServers",
			dialect: geminiServers,
		},
		user:   extension{manifest: "gemini-extension.json"},
		policy: geminiPolicy,
	},
	{
		name:   "opencode",
		inHome: ".config/opencode", variable: "XDG_CONFIG_HOME", inVariable: "opencode",
		project: loose{
			skills:  ".opencode/skills",
			files:   []string{".opencode/opencode.json", ".opencode/opencode.jsonc"},
			table:   "mcp",
			dialect: openCodeServers,
		},
		user: loose{skills: "skills", files: []string{"opencode.json"}, table: "mcp", dialect: openCodeServers},
	},
	{
		name:   "qwen",
		inHome: ".qwen", variable: "QWEN_HOME",
		project: loose{
			skills:  ".qwen/skills",
			files:   []string{".qwen/settings.json"},
			table:   "mcpServers",
			dialect: geminiServers,
		},
		user: extension{manifest: "qwen-extension.json"},
	},
	{
		// Many clients read this folder, and other tools write to it too.
		name:    "skills",
		inHome:  ".agents",
		project: loose{skills: sharedSkills},
		user:    loose{skills: "skills"},
	},
}

const sharedSkills = ".agents/skills"

func (c client) route(s *site) route {
	if s.Project != "" {
		return c.project
	}
	return c.user
}

// home is the client's own folder, which every project shares.
func (c client) home(s *site) string {
	if moved := os.Getenv(c.variable); filepath.IsAbs(moved) {
		return filepath.Join(moved, c.inVariable)
	}
	return filepath.Join(s.Home, filepath.FromSlash(c.inHome))
}

// base is where the client's files for the site start.
func (c client) base(s *site) string { return cmp.Or(s.Project, c.home(s)) }

func (c client) isAbsent(s *site) bool {
	if !c.isOptional || exists(c.home(s)) {
		return false
	}
	_, err := exec.LookPath(c.name)
	return err != nil
}

func clientNamed(name string) (client, bool) {
	at := slices.IndexFunc(clients, func(c client) bool { return c.name == name })
	if at < 0 {
		return client{}, false
	}
	return clients[at], true
}

// Clients lists the names of the clients.
func Clients() []string {
	names := make([]string, len(clients))
	for i, c := range clients {
		names[i] = c.name
	}
	return names
}

// CheckClient says why a name is not that of a client.
func CheckClient(name string) error {
	if _, isKnown := clientNamed(name); !isKnown {
		return fmt.Errorf("%.100q is not a client; the clients are %s", name, strings.Join(Clients(), ", "))
	}
	return nil
}
