package deploy

import (
	"path/filepath"

	"github.com/plugship/plugship/plugin"
)

// cursor is Cursor. It loads real folders under the user's plugins/local. No such
// place is known for a project, so there it gets the skills alone.
type cursor struct{}

func (cursor) folders(s *site, p Plugin) map[string]folder {
	if s.Project != "" {
		return s.skillFolders(p, filepath.Join(s.Project, ".cursor", "skills"))
	}
	return map[string]folder{filepath.Join(s.Home, ".cursor", "plugins", "local", p.Name): copyOf(p, ".")}
}

func (cursor) ignores(s *site, p *plugin.Plugin, all []plugin.Component) []plugin.Component {
	if s.Project != "" {
		return allButSkills(all)
	}
	if has(p, "plugin.json") || has(p, ".cursor-plugin/plugin.json") {
		return only(all, isAgentix)
	}
	return all
}
