//go:build linux

package deploy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
)

func TestAnAdministratorsListIsHonoured(t *testing.T) {
	const (
		claude  = "etc/claude-code/managed-settings.json"
		dropIn  = "etc/claude-code/managed-settings.d/a.json"
		copilot = "etc/github-copilot/managed-settings.json"
		codex   = "etc/codex/requirements.toml"
		gemini  = "etc/gemini-cli/settings.json"

		restricted = "[marketplaces]\nrestrict_to_allowed_sources = true\n"
	)
	for _, c := range []struct{ client, file, content, want string }{
		{"claude", claude, `{"strictKnownMarketplaces": []}`, "strictKnownMarketplaces in "},
		{"claude", dropIn, `{"strictKnownMarketplaces": [{"source": "github", "repo": "a/b"}]}`, "does not list"},
		{"claude", claude, `{"strictKnownMarketplaces": [{"source": "directory", "path": "MARKET"}]}`, ""},
		{"claude", claude, `{"strictKnownMarketplaces": [{"source": "directory", "path": "/other"}]}`, "does not list"},
		{"claude", claude, `{"strictKnownMarketplaces": [{"source": "pathPattern", "pathPattern": "/markets/"}]}`, ""},
		{"claude", claude, `{"strictKnownMarketplaces": null}`, ""},
		{"claude", claude, `{"strictKnownMarketplaces": true}`, "is not understood"},
		{"claude", claude, `{"blockedMarketplaces": [{"source": "pathPattern", "pathPattern": "."}]}`, "blockedMarketplaces"},
		{"claude", claude, `{"blockedMarketplaces": [{"source": "pathPattern", "pathPattern": "^x"}]}`, ""},
		{"copilot", copilot, `{"strictKnownMarketplaces": []}`, "does not list"},
		{"copilot", claude, `{"strictKnownMarketplaces": []}`, ""},
		{"codex", codex, restricted, "restrict_to_allowed_sources"},
		{"codex", codex, restricted + "allowed_sources.a = {source = 'local', path = 'MARKET/'}", ""},
		{"codex", codex, restricted + "allowed_sources.a = {source = 'git', path = 'MARKET'}", "does not list"},
		{"codex", codex, "[marketplaces]\nrestrict_to_allowed_sources = false", ""},
		{"gemini", gemini, `{"security": {"allowedExtensions": ["^https://"]}}`, "allowedExtensions"},
		{"gemini", gemini, `{"security": {}}`, ""},
	} {
		home := testplugin.Dir(t, map[string]string{".claude/keep": "", ".codex/keep": ""})
		job := deploy.Job{Site: siteIn(home), Launcher: "plugship"}
		job.Plugins = []deploy.Plugin{pluginOf("tool", testplugin.New(t, "tool", "1.0.0", 0, 0), c.client, "skills")}
		before := must.Get(deploy.Run(t.Context(), job))

		content := strings.ReplaceAll(c.content, "MARKET", filepath.Join(job.DataDir, "markets", "plugship"))
		must.Do(testplugin.WriteFiles(job.SystemRoot, map[string]string{c.file: content}))
		state := must.Get(deploy.Inspect(t.Context(), job.Site)).Of("tool", job.Plugins[0].Clients, true)[0].State
		after, err := deploy.Run(t.Context(), job)
		isTakenOut := len(after.Changes) > 0
		switch {
		case c.want == "" && (err != nil || isTakenOut || state != deploy.Enabled):
			t.Errorf("%s: got %v, %v, %v after %v", content, state, after.Changes, err, before.Changes)
		case c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want) || !isTakenOut || state != deploy.Blocked):
			t.Errorf("%s: got %v, %v, %v", content, state, after.Changes, err)
		}
		if _, err := os.Stat(filepath.Join(home, ".agents/skills/tool-help")); err != nil {
			t.Errorf("%s: the other client is not served: %v", content, err)
		}
	}
}
