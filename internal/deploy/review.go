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
	firstOwner := map[plugin.Component]string{}
	for _, p := range s.Plugins {
		view := p.Tree.Plugin()
		components, _ := view.Components()
		s.noteSharedNames(p.Name, components, firstOwner)
		s.noteIgnored(p.Name, view, components)
		s.noteSkillIssues(p.Name, view)
	}
}

// noteSharedNames notes each skill or server whose name an earlier plugin has, and adds the others to firstOwner.
func (s *site) noteSharedNames(name string, components []plugin.Component, firstOwner map[plugin.Component]string) {
	for _, c := range components {
		if c.Kind != plugin.KindSkill && c.Kind != plugin.KindServer {
			continue
		}
		key := plugin.Component{Kind: c.Kind, Name: c.Name}
		owner := cmp.Or(firstOwner[key], name)
		firstOwner[key] = owner
		if owner != name {
			s.notef("%s and %s both have a %s named %s; a client may keep only one", owner, name, c.Kind, c.Name)
		}
	}
}

func (s *site) noteIgnored(name string, view *plugin.Plugin, components []plugin.Component) {
	for _, client := range s.Clients {
		var ignored []string
		for _, c := range clients[client].ignores(s, view, slices.Clone(components)) {
			ignored = append(ignored, string(c.Kind)+" "+c.Name)
		}
		if len(ignored) > 0 {
			parts := strings.Join(slices.Compact(ignored), ", ")
			s.notef("client %q will not load these parts of %s: %s", client, name, parts)
		}
	}
}

func (s *site) noteSkillIssues(name string, view *plugin.Plugin) {
	skills, _ := view.Skills()
	for _, skill := range skills {
		for _, issue := range skill.Issues() {
			isAffected := func(client string) bool { return slices.Contains(issue.Clients, client) }
			if slices.ContainsFunc(s.Clients, isAffected) {
				s.notef("%s: %s", name, issue)
			}
		}
	}
}

// only keeps the components for which keep holds.
func only(all []plugin.Component, keep func(plugin.Component) bool) []plugin.Component {
	return slices.DeleteFunc(all, func(c plugin.Component) bool { return !keep(c) })
}

// isAgentix reports a component in Agentix's own format.
func isAgentix(c plugin.Component) bool {
	isPythonHook := c.Kind == plugin.KindHook && path.Ext(c.File) == ".py"
	return isPythonHook || strings.HasPrefix(c.File, ".agentix-plugin/")
}

// needsAgentix reports a component in Agentix's format that no client of the marketplace loads.
// They do load its skills.
func needsAgentix(c plugin.Component) bool {
	return isAgentix(c) && c.Kind != plugin.KindSkill
}

func allButSkills(all []plugin.Component) []plugin.Component {
	return only(all, func(c plugin.Component) bool { return c.Kind != plugin.KindSkill })
}
