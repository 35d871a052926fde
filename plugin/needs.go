package plugin

import (
	"fmt"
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
	uses := slices.Clone(s.mentioned)
	for _, a := range s.activities {
		uses = append(uses, a.uses...)
	}
	for _, use := range unique(uses, func(use fileUse) string { return fmt.Sprint(use) }) {
		needed = append(needed, s.neededFor(use)...)
	}
	slices.Sort(needed)
	isAbsent := func(name string) bool { return len(s.under(name)) == 0 }
	return slices.DeleteFunc(slices.Compact(needed), isAbsent), nil
}

func (s *survey) neededFor(use fileUse) []string {
	isOnlyThePlace := use.path == "." && !use.isWhole
	if use.certainty == byMistake || isOnlyThePlace || len(s.under(use.path)) == 0 {
		return nil
	}
	top, _, isNested := strings.Cut(use.path, "/")
	needed := []string{top}
	extension := path.Ext(use.path)
	if slices.Contains(nodeExtensions, extension) {
		needed = append(needed, "package.json", "node_modules")
	}
	if isNested || !slices.Contains(scriptExtensions, extension) {
		return needed
	}
	// A script at the root may load any other of its language.
	for _, file := range s.files {
		if path.Ext(file) == extension {
			needed = append(needed, file)
		}
	}
	return needed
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
