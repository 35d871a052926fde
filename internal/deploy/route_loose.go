package deploy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/plugin"
)

// loose is the route into a client that takes no plugins: a folder for each skill, and a setting for each server.
// Its paths are from the project, or from the client's own folder.
type loose struct {
	skills string

	files   []string // the settings files that can hold servers, the preferred one first
	table   string
	dialect dialect
	// whyNoServers is for a client that has no such file.
	whyNoServers string
}

func (r loose) tables(s *site, c client) (tables []Table) {
	for _, file := range r.files {
		tables = append(tables, Table{File: filepath.Join(c.base(s), filepath.FromSlash(file)), Name: r.table})
	}
	return tables
}

func (r loose) want(w *wanting) {
	w.copySkills(filepath.Join(w.client.base(w.site), filepath.FromSlash(r.skills)))
	tables := r.tables(w.site, w.client)
	if len(tables) == 0 || len(w.servers()) == 0 {
		w.because = r.whyNoServers
		return
	}
	at := slices.IndexFunc(tables, func(t Table) bool { return w.mayEdit(t.File) })
	if at < 0 {
		w.because = trackedAdvice(tables[0].File)
		return
	}
	for name, server := range w.restateServers(r.dialect) {
		w.set(tables[at], name, Server, server)
	}
}

// copySkills asks for a copy of each skill in a folder.
func (w *wanting) copySkills(parent string) {
	for name, dir := range w.skillFolders() {
		w.copy(parent, name, w.filesUnder(dir))
	}
}

// skillFolders gives the folder in the plugin of each skill that can be copied, by the name of its copy.
func (w *wanting) skillFolders() map[string]string {
	folders := map[string]string{}
	for _, dir := range outermostSkills(w.plugin.View) {
		name := path.Base(dir)
		if dir == "." {
			name = w.plugin.Name
		}
		if isSafe(name) && folders[name] == "" {
			folders[name] = dir
			w.loadsSkill(dir)
			w.copiedSkills = append(w.copiedSkills, dir)
		}
	}
	return folders
}

// outermostSkills lists the folders of a plugin's skills, but for those that lie inside another, and come with it.
func outermostSkills(p *plugin.Plugin) (dirs []string) {
	own, _ := p.Skills()
	isSkill := map[string]bool{}
	for _, skill := range own {
		dirs = append(dirs, skill.Dir)
		isSkill[skill.Dir] = true
	}
	components, _ := p.Components()
	components = slices.DeleteFunc(components, func(c plugin.Component) bool { return c.Kind != plugin.KindSkill })
	for _, c := range components {
		isSkill[path.Dir(c.File)] = true
	}
	for _, c := range components {
		dir := path.Dir(c.File)
		if dir != "." && !isInsideAny(dir, isSkill) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// isInsideAny reports a folder that lies below one of the others, the root apart.
func isInsideAny(dir string, others map[string]bool) bool {
	for strings.Contains(dir, "/") {
		dir = path.Dir(dir)
		if others[dir] {
			return true
		}
	}
	return false
}
