package deploy

import (
	"context"
	"path/filepath"

	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/plugin"
)

// codex is OpenAI's Codex. It copies from the marketplace, so it is told again of each new digest.
type codex struct{ fromMarket }

func (codex) program() string { return "codex" }

func (codex) home(s *site) string { return s.clientHome("CODEX_HOME", ".codex") }

func (c codex) userSettings(s *site) string { return filepath.Join(c.home(s), "config.toml") }

func (c codex) settings(s *site) string {
	return s.settingsFile(".codex/config.toml", c.userSettings(s))
}

// run starts Codex outside the project, so that the project's own settings have no say in the command.
func (codex) run(ctx context.Context, s *site, harmless string, args ...string) error {
	return s.run(ctx, s.marketDir(), harmless, "codex", append([]string{"plugin"}, args...)...)
}

func (c codex) join(ctx context.Context, s *site) error {
	return c.run(ctx, s, "", "marketplace", "add", s.marketDir())
}

// Codex installs only for the user, so a project's plugin is turned off there and on in the project.
func (c codex) enable(ctx context.Context, s *site, id string) error {
	if err := c.run(ctx, s, "", "add", id); err != nil {
		return err
	}
	if s.Project == "" {
		return nil
	}
	set := func(file string, enabled bool) error {
		return editTOML(file, func(d tomlfile.Document) tomlfile.Document {
			return tomlfile.SetFlag(d, "plugins", id, "enabled", enabled)
		})
	}
	if err := set(c.userSettings(s), false); err != nil {
		return err
	}
	return set(c.settings(s), true)
}

func (c codex) disable(ctx context.Context, s *site, id string) error {
	if err := c.run(ctx, s, "", "remove", id); err != nil {
		return err
	}
	if s.Project == "" {
		return nil
	}
	return editTOML(c.settings(s), func(d tomlfile.Document) tomlfile.Document {
		return tomlfile.RemoveFlag(d, "plugins", id, "enabled")
	})
}

func (c codex) leave(ctx context.Context, s *site) error {
	return c.run(ctx, s, "is not configured", "marketplace", "remove", s.market)
}

func (codex) ignores(_ *site, _ *plugin.Plugin, all []plugin.Component) []plugin.Component {
	return only(all, func(c plugin.Component) bool {
		return c.Kind == plugin.KindAgent || c.Kind == plugin.KindCommand || needsAgentix(c)
	})
}

// editTOML changes a file that is valid before and after.
func editTOML(file string, change func(tomlfile.Document) tomlfile.Document) error {
	return tomlfile.Edit(file, "", func(before tomlfile.Document) (tomlfile.Document, error) {
		if err := tomlfile.Decode(file, before, new(struct{})); err != nil {
			return nil, err
		}
		after := change(before)
		return after, tomlfile.Decode(file, after, new(map[string]any))
	})
}
