package plugin

import (
	"cmp"
	"slices"
)

// A Kind is a sort of component.
type Kind string

// The kinds of component.
const (
	KindSkill       Kind = "skill"
	KindCommand     Kind = "command"
	KindAgent       Kind = "agent"
	KindHook        Kind = "hook"
	KindServer      Kind = "mcp-server"
	KindRule        Kind = "rule" // standing instructions
	KindOutputStyle Kind = "output-style"
	KindTheme       Kind = "theme"
	KindAutomation  Kind = "automation" // a prompt that the user can put on a schedule
)

// A Component is one thing that a plugin gives to an agent.
type Component struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	File string `json:"file"` // slash-separated, from the plugin's root
}

// Components lists what any client may load from the plugin, valid or not, by kind and name.
func (p *Plugin) Components() ([]Component, error) {
	s, err := p.survey()
	if err != nil {
		return nil, err
	}
	// The list is never nil, so that JSON shows [] and not null.
	components := append([]Component{}, s.components...)
	slices.SortStableFunc(components, compareComponents)
	return components, nil
}

func compareComponents(a, b Component) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// isDeclared reports a component that is an entry in a configuration file, and not a file of its own.
func (c Component) isDeclared() bool { return c.Kind == KindHook || c.Kind == KindServer }

func (c Component) kindAndName() string { return string(c.Kind) + " " + c.Name }

// identity is the same for a server or an event that several clients' files declare.
func (c Component) identity() string {
	if c.isDeclared() {
		return c.kindAndName()
	}
	return c.kindAndName() + "\x00" + c.File
}
