package deploy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/plugin"
)

// review notes the components that a client will not load, and names that two plugins share.
func (s *site) review() {
	if len(s.Clients) == 0 {
		return
	}
	first := map[plugin.Component]string{}
	for _, p := range s.Plugins {
		view := p.Tree.Plugin()
		components, _ := view.Components()
		for _, c := range components {
			key := plugin.Component{Kind: c.Kind, Name: c.Name}
			if first[key] = cmp.Or(first[key], p.Name); first[key] != p.Name && (c.Kind == plugin.KindSkill || c.Kind == plugin.KindServer) {
				s.notef("%s and %s both have a %s named %s; a client may keep only one", first[key], p.Name, c.Kind, c.Name)
			}
		}
		for _, name := range s.Clients {
			var ignored []string
			for _, c := range clients[name].ignores(s, view, slices.Clone(components)) {
				ignored = append(ignored, string(c.Kind)+" "+c.Name)
			}
			if len(ignored) > 0 {
				s.notef("client %q will not load these parts of %s: %s", name, p.Name, strings.Join(slices.Compact(ignored), ", "))
			}
		}
		skills, _ := view.Skills()
		for _, skill := range skills {
			for _, issue := range skill.Issues() {
				if slices.ContainsFunc(s.Clients, func(name string) bool { return slices.Contains(issue.Clients, name) }) {
					s.notef("%s: %s", p.Name, issue)
				}
			}
		}
	}
}

// only keeps the components for which keep holds.
func only(all []plugin.Component, keep func(plugin.Component) bool) []plugin.Component {
	return slices.DeleteFunc(all, func(c plugin.Component) bool { return !keep(c) })
}

// isAgentix reports a component that only Agentix loads.
func isAgentix(c plugin.Component) bool {
	return strings.HasPrefix(c.File, ".agentix-plugin/") || c.Kind == plugin.KindHook && path.Ext(c.File) == ".py"
}

func allButSkills(all []plugin.Component) []plugin.Component {
	return only(all, func(c plugin.Component) bool { return c.Kind != plugin.KindSkill })
}
