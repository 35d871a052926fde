package plugin

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// NeededPaths lists the files and folders that clients load, and those that the plugin's commands run.
// A script brings the top-level folder that holds it, since it may load what lies beside it.
func (p *Plugin) NeededPaths() ([]string, error) {
	s, err := p.fullSurvey()
	if err != nil {
		return nil, err
	}
	needed := slices.Collect(maps.Keys(s.used))
	for _, c := range s.components {
		switch {
		case c.Kind == KindSkill && c.File == skillFile:
			// These are the folders of the Agent Skills format.
			needed = append(needed, "scripts", "references", "assets")
		case c.Kind == KindSkill:
			needed = append(needed, path.Dir(c.File))
		}
	}
	for _, a := range s.activities {
		for _, use := range a.uses {
			top, _, _ := strings.Cut(use.path, "/")
			if use.certainty != byMistake && s.isFile(use.path) {
				needed = append(needed, top)
			}
			if slices.Contains(nodeExtensions, path.Ext(use.path)) {
				needed = append(needed, "package.json", "node_modules")
			}
		}
	}
	slices.Sort(needed)
	isAbsent := func(name string) bool { return len(s.under(name)) == 0 }
	return slices.DeleteFunc(slices.Compact(needed), isAbsent), nil
}

// Programs lists the files that a client starts by their path, which have to be executable.
func (p *Plugin) Programs() ([]string, error) {
	s, err := p.fullSurvey()
	if err != nil {
		return nil, err
	}
	var programs []string
	for _, a := range s.activities {
		for _, use := range a.uses {
			isStarted := use.isProgram || a.Kind == AddsProgram
			if isStarted && use.certainty != byMistake && s.isFile(use.path) {
				programs = append(programs, use.path)
			}
		}
	}
	slices.Sort(programs)
	return slices.Compact(programs), nil
}
