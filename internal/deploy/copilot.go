package deploy

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/plugin"
)

// copilot is GitHub's Copilot CLI. Its commands have no project scope, and uninstalling
// leaves a setting behind, so plugship edits its settings instead of running them.
type copilot struct{ fromMarket }

func (copilot) program() string { return "" }

func (copilot) home(s *site) string { return s.clientHome("COPILOT_HOME", ".copilot") }

func (c copilot) settings(s *site) string {
	return s.settingsFile(".github/copilot/settings.local.json", filepath.Join(c.home(s), "settings.json"))
}

func (c copilot) join(_ context.Context, s *site) error {
	path, _ := json.Marshal(s.marketDir())
	entry := `{"source": {"source": "directory", "path": ` + string(path) + `}}`
	return jsonfile.Merge(c.settings(s), "extraKnownMarketplaces", s.market, []byte(entry))
}

func (c copilot) enable(_ context.Context, s *site, id string) error {
	return jsonfile.Merge(c.settings(s), "enabledPlugins", id, []byte("true"))
}

func (c copilot) disable(_ context.Context, s *site, id string) error {
	return jsonfile.Merge(c.settings(s), "enabledPlugins", id, nil)
}

func (c copilot) leave(_ context.Context, s *site) error {
	return jsonfile.Merge(c.settings(s), "extraKnownMarketplaces", s.market, nil)
}

func (copilot) ignores(_ *site, _ *plugin.Plugin, all []plugin.Component) []plugin.Component {
	return only(all, needsAgentix)
}
