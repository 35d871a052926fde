package plugin

import (
	"io/fs"
	"path"
	"slices"

	"github.com/plugship/plugship/internal/text"
)

// An ActivityChange is a difference in what runs or connects.
type ActivityChange struct {
	Activity
	Change Change `json:"change"`
	Note   string `json:"note,omitempty"` // what changed behind the same command or address
}

// String describes the change on one line, with control characters escaped.
func (c ActivityChange) String() string {
	if c.Note != "" {
		return text.Line(string(c.Change) + ": " + c.Activity.String() + ": " + c.Note)
	}
	return string(c.Change) + ": " + c.Activity.String()
}

// A ComponentChange is a skill, command, agent or the like that differs.
type ComponentChange struct {
	Component
	Change Change `json:"change"`
}

// String describes the change on one line, with control characters escaped.
func (c ComponentChange) String() string { return text.Line(string(c.Change) + ": " + c.kindAndName()) }

// A comparison is of the surveys of two plugins. It reads each file once, however many things name it.
type comparison struct {
	before, after *survey
	differs       map[string]bool
}

func compare(before, after func() (*survey, error)) (*comparison, error) {
	old, err := before()
	if err != nil {
		return nil, err
	}
	current, err := after()
	if err != nil {
		return nil, err
	}
	return &comparison{before: old, after: current, differs: map[string]bool{}}, nil
}

// fileDiffers compares content and the executable bit. A file that neither plugin has is the same in both.
func (c *comparison) fileDiffers(file string) bool {
	if !c.before.isFile(file) || !c.after.isFile(file) {
		return c.before.isFile(file) != c.after.isFile(file)
	}
	differs, isKnown := c.differs[file]
	if !isKnown {
		before, after := c.before.plugin, c.after.plugin
		differs = isExecutable(before.fsys, file) != isExecutable(after.fsys, file) || !sameContent(before, after, file)
		c.differs[file] = differs
	}
	return differs
}

func isExecutable(fsys fs.FS, file string) bool {
	info, err := fs.Stat(fsys, file)
	return err == nil && info.Mode()&0o100 != 0
}

// DiffActivities compares only what two plugins run or connect to.
func DiffActivities(before, after *Plugin) ([]ActivityChange, error) {
	c, err := compare(before.fullSurvey, after.fullSurvey)
	if err != nil {
		return nil, err
	}
	old := declarationsByDescription(c.before.activities)
	current := declarationsByDescription(c.after.activities)
	changes := []ActivityChange{}
	for _, a := range c.before.activities {
		if current[a.String()] == nil {
			changes = append(changes, ActivityChange{Activity: a, Change: Removed})
		}
	}
	for _, a := range c.after.activities {
		declarations := old[a.String()]
		switch {
		case declarations == nil:
			changes = append(changes, ActivityChange{Activity: a, Change: Added})
		case !declarations[a.declaration]:
			const note = "a variable, header, query or other setting has a new value"
			changes = append(changes, ActivityChange{Activity: a, Change: Changed, Note: note})
		default:
			changes = append(changes, c.changesBehind(a)...)
		}
	}
	return unique(changes, ActivityChange.String), nil
}

// declarationsByDescription keeps apart the activities that read alike and differ in what is not shown.
func declarationsByDescription(activities []Activity) map[string]map[string]bool {
	index := map[string]map[string]bool{}
	for _, a := range activities {
		description := a.String()
		if index[description] == nil {
			index[description] = map[string]bool{}
		}
		index[description][a.declaration] = true
	}
	return index
}

// changesBehind finds that the same command does something else, because a file that it names has changed.
func (c *comparison) changesBehind(a Activity) (changes []ActivityChange) {
	for _, use := range a.uses {
		if c.fileDiffers(use.path) {
			changes = append(changes, ActivityChange{Activity: a, Change: Changed, Note: use.path + " has new content"})
		}
	}
	return changes
}

// DiffComponents compares the skills, commands, agents and other instructions of two plugins.
// A skill has changed if any file in its folder has. Hooks and servers are left to [DiffActivities].
func DiffComponents(before, after *Plugin) ([]ComponentChange, error) {
	c, err := compare(before.survey, after.survey)
	if err != nil {
		return nil, err
	}
	old := byKindAndName(c.before.components)
	current := byKindAndName(c.after.components)
	changes := []ComponentChange{}
	for name, was := range old {
		if current[name] == nil {
			changes = append(changes, ComponentChange{Component: was[0], Change: Removed})
		}
	}
	for name, is := range current {
		switch {
		case old[name] == nil:
			changes = append(changes, ComponentChange{Component: is[0], Change: Added})
		case !slices.Equal(old[name], is) || slices.ContainsFunc(is, c.componentDiffers):
			changes = append(changes, ComponentChange{Component: is[0], Change: Changed})
		}
	}
	slices.SortFunc(changes, func(a, b ComponentChange) int { return compareComponents(a.Component, b.Component) })
	return changes, nil
}

// byKindAndName groups the files that give one component to different clients.
func byKindAndName(components []Component) map[string][]Component {
	index := map[string][]Component{}
	for _, c := range components {
		if !c.isDeclared() {
			index[c.kindAndName()] = append(index[c.kindAndName()], c)
		}
	}
	return index
}

func (c *comparison) componentDiffers(component Component) bool {
	if content, isInline := c.after.inline[component]; isInline {
		return content != c.before.inline[component]
	}
	if component.Kind != KindSkill {
		return c.fileDiffers(component.File)
	}
	dir := path.Dir(component.File)
	return slices.ContainsFunc(slices.Concat(c.after.under(dir), c.before.under(dir)), c.fileDiffers)
}
