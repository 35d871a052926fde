package deploy

import (
	"cmp"
	"path/filepath"

	"github.com/plugship/plugship/plugin"
)

// skills is the plain .agents/skills folder, which many clients read and other tools share.
type skills struct{}

func (skills) folders(s *site, p Plugin) map[string]folder {
	return s.skillFolders(p, filepath.Join(cmp.Or(s.Project, s.Home), ".agents", "skills"))
}

func (skills) ignores(_ *site, _ *plugin.Plugin, all []plugin.Component) []plugin.Component {
	return allButSkills(all)
}

func (s *site) skillFolders(p Plugin, parent string) map[string]folder {
	folders := map[string]folder{}
	found, _ := p.Tree.Plugin().Skills()
	for _, skill := range found {
		name := skill.Name
		if skill.Dir == "." {
			name = p.Name
		}
		if !isSafe(name) {
			s.notef("skill %.100q of %s is not copied to %s: its name is not fit for a folder there",
				name, p.Name, parent)
			continue
		}
		folders[filepath.Join(parent, name)] = copyOf(p, skill.Dir)
	}
	return folders
}
