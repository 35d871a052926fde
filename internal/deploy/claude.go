package deploy

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

const claudeManifest = ".claude-plugin/plugin.json"

// claude is Claude Code. It reads the marketplace in place.
type claude struct{ fromMarket }

func (claude) program() string { return "claude" }

func (claude) home(s *site) string { return s.clientHome("CLAUDE_CONFIG_DIR", ".claude") }

func (c claude) settings(s *site) string {
	return s.settingsFile(".claude/settings.local.json", filepath.Join(c.home(s), "settings.json"))
}

// A project gets the local scope, since the setting holds a path of this machine.
func (claude) run(ctx context.Context, s *site, harmless string, args ...string) error {
	scope, dir := "local", s.Project
	if dir == "" {
		scope, dir = "user", s.marketDir()
	}
	return s.run(ctx, dir, harmless, "claude", append(append([]string{"plugin"}, args...), "--scope", scope)...)
}

func (c claude) join(ctx context.Context, s *site) error {
	return c.run(ctx, s, "", "marketplace", "add", s.marketDir())
}

func (c claude) enable(ctx context.Context, s *site, id string) error {
	return c.run(ctx, s, "", "install", id)
}

func (c claude) disable(ctx context.Context, s *site, id string) error {
	return c.run(ctx, s, "not found", "uninstall", id, "--keep-data")
}

func (c claude) leave(ctx context.Context, s *site) error {
	return c.run(ctx, s, "not found", "marketplace", "remove", s.market)
}

func (claude) ignores(s *site, p *plugin.Plugin, all []plugin.Component) []plugin.Component {
	translated := s.claudeServers(Plugin{}, p)
	return only(all, func(c plugin.Component) bool {
		_, given := translated[c.Name]
		return isAgentix(c) && c.Kind != plugin.KindSkill || translated != nil && c.Kind == plugin.KindServer && !given
	})
}

type claudeServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// claudeServers restates an Agent Plugin's servers, which Claude Code does not read. It is nil if the plugin has its own for Claude Code.
func (s *site) claudeServers(p Plugin, view *plugin.Plugin) map[string]claudeServer {
	own, _ := text.ReadFS(view.FS(), claudeManifest)
	config, err := view.MCP()
	if err != nil || has(view, ".mcp.json") || bytes.Contains(own, []byte(`"mcpServers"`)) {
		return nil
	}
	servers := map[string]claudeServer{}
	for _, server := range config.Servers {
		name, restated := server.Entry().Name, claudeServer{}
		switch server := server.(type) {
		case plugin.StdioServer:
			// The launcher supplies the working folder and the placeholders, which Claude Code does not.
			restated = claudeServer{Command: s.Launcher, Args: []string{"mcp", "run", "--data-dir", p.DataDir, "--", filepath.Join(s.marketDir(), p.Name), name}}
		case plugin.StreamableHTTPServer:
			restated = claudeServer{Type: "http", URL: server.URL, Headers: server.Headers}
		case plugin.SSEServer:
			restated = claudeServer{Type: "sse", URL: server.URL, Headers: server.Headers}
		}
		// What is plain text in an Agent Plugin would make Claude Code send the user's variables.
		if !strings.Contains(fmt.Sprint(name, restated.URL, restated.Headers), "${") {
			servers[name] = restated
		}
	}
	return servers
}
