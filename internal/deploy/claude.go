package deploy

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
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

// run uses the local scope for a project, since the setting holds a path of this machine.
func (claude) run(ctx context.Context, s *site, harmless string, args ...string) error {
	scope := "local"
	dir := s.Project
	if s.Project == "" {
		scope = "user"
		dir = s.marketDir()
	}
	args = slices.Concat([]string{"plugin"}, args, []string{"--scope", scope})
	return s.run(ctx, dir, harmless, "claude", args...)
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
		_, isTranslated := translated[c.Name]
		isWithheldServer := c.Kind == plugin.KindServer && translated != nil && !isTranslated
		return needsAgentix(c) || isWithheldServer
	})
}

type claudeServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// claudeServers translates an Agent Plugin's servers, which Claude Code does not read.
// It is nil if the plugin has its own for Claude Code.
func (s *site) claudeServers(p Plugin, view *plugin.Plugin) map[string]claudeServer {
	config, err := view.MCP()
	if err != nil || hasClaudeServers(view) {
		return nil
	}
	servers := map[string]claudeServer{}
	for _, server := range config.Servers {
		name := server.Entry().Name
		translated := s.translateServer(p, server)
		// What is plain text in an Agent Plugin would make Claude Code send the user's variables.
		wouldExpand := strings.Contains(fmt.Sprint(name, translated.URL, translated.Headers), "${")
		if !wouldExpand {
			servers[name] = translated
		}
	}
	return servers
}

func hasClaudeServers(view *plugin.Plugin) bool {
	manifest, _ := text.ReadFS(view.FS(), claudeManifest)
	return has(view, ".mcp.json") || bytes.Contains(manifest, []byte(`"mcpServers"`))
}

func (s *site) translateServer(p Plugin, server plugin.Server) claudeServer {
	switch server := server.(type) {
	case plugin.StdioServer:
		// The launcher supplies the working folder and the placeholders, which Claude Code does not.
		root := filepath.Join(s.marketDir(), p.Name)
		args := []string{"mcp", "run", "--data-dir", p.DataDir, "--", root, server.Entry().Name}
		return claudeServer{Command: s.Launcher, Args: args}
	case plugin.StreamableHTTPServer:
		return claudeServer{Type: "http", URL: server.URL, Headers: server.Headers}
	case plugin.SSEServer:
		return claudeServer{Type: "sse", URL: server.URL, Headers: server.Headers}
	}
	return claudeServer{}
}
