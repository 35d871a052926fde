package plugin

import (
	"crypto/sha256"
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
	changes       map[string]string // what changeUnder has said of each path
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
	return &comparison{before: old, after: current, changes: map[string]string{}}, nil
}

// changeUnder says how a file, or the first file in a folder that differs, has changed. It is empty if none has.
func (c *comparison) changeUnder(name string) string {
	change, isKnown := c.changes[name]
	if isKnown {
		return change
	}
	for _, file := range slices.Concat(c.after.under(name), c.before.under(name)) {
		switch {
		case file == name:
			change = c.changeOf(file)
		case IsManifest(file):
			// Every release edits its manifest, and what that declares is compared by itself.
		default:
			change = c.changeUnder(file)
		}
		if change != "" {
			break
		}
	}
	c.changes[name] = change
	return change
}

func (c *comparison) changeOf(file string) string {
	before, after := c.before.plugin, c.after.plugin
	oldInfo, oldErr := fs.Stat(before.fsys, file)
	newInfo, newErr := fs.Stat(after.fsys, file)
	switch {
	case oldErr != nil || oldInfo.IsDir():
		return file + " is new"
	case newErr != nil || newInfo.IsDir():
		return file + " is gone"
	case oldInfo.Size() != newInfo.Size() || !sameContent(before, after, file):
		return file + " has new content"
	}
	if mode := modeChange(oldInfo.Mode(), newInfo.Mode()); mode != "" {
		return file + " is " + mode
	}
	return ""
}

// DiffActivities compares only what two plugins run or connect to.
func DiffActivities(before, after *Plugin) ([]ActivityChange, error) {
	c, err := compare(before.fullSurvey, after.fullSurvey)
	if err != nil {
		return nil, err
	}
	old := byDescription(c.before.activities)
	current := byDescription(c.after.activities)
	changes := []ActivityChange{}
	for _, a := range c.before.activities {
		if current[a.String()] == nil {
			changes = append(changes, ActivityChange{Activity: a, Change: Removed})
		}
	}
	for _, a := range c.after.activities {
		alike := old[a.String()]
		same, isSame := alike[a.declaration.sum]
		switch {
		case alike == nil:
			changes = append(changes, ActivityChange{Activity: a, Change: Added})
		case !isSame:
			const note = "a variable, header, query or other setting has a new value"
			changes = append(changes, ActivityChange{Activity: a, Change: Changed, Note: note})
		default:
			for _, note := range c.changesBehind(same, a) {
				changes = append(changes, ActivityChange{Activity: a, Change: Changed, Note: note})
			}
		}
	}
	return unique(changes, ActivityChange.String), nil
}

// byDescription keeps apart, by their declarations, the activities that read alike and differ in what is not shown.
func byDescription(activities []Activity) map[string]map[[sha256.Size]byte]Activity {
	index := map[string]map[[sha256.Size]byte]Activity{}
	for _, a := range activities {
		description := a.String()
		if index[description] == nil {
			index[description] = map[[sha256.Size]byte]Activity{}
		}
		index[description][a.declaration.sum] = a
	}
	return index
}

// changesBehind says how the same declaration has come to do something else: it stands
// in another file, and so holds for other clients or at other times, or a file that it names has changed.
func (c *comparison) changesBehind(old, a Activity) (notes []string) {
	oldFiles := slices.Sorted(slices.Values(old.files))
	for _, file := range a.files {
		if _, wasThere := slices.BinarySearch(oldFiles, file); !wasThere {
			notes = append(notes, "it is now declared in "+file)
			break
		}
	}
	for _, use := range a.uses {
		// A hook's relative path is the project's, so a folder of that name in the plugin says nothing.
		isProjects := use.certainty == byMistake && !c.after.isFile(use.path)
		if isProjects || (use.path == "." && !use.isWhole) {
			continue
		}
		if change := c.changeUnder(use.path); change != "" {
			notes = append(notes, change)
			break
		}
	}
	return notes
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
		case !slices.EqualFunc(old[name], is, sameFile) || slices.ContainsFunc(is, c.componentDiffers):
			changes = append(changes, ComponentChange{Component: is[0], Change: Changed})
		}
	}
	slices.SortFunc(changes, func(a, b ComponentChange) int { return compareComponents(a.Component, b.Component) })
	return changes, nil
}

func sameFile(a, b Component) bool { return a.File == b.File }

// byKindAndName groups the files that give one component to different clients.
func byKindAndName(components []Component) map[string][]Component {
	index := map[string][]Component{}
	for _, c := range components {
		key := c.kindAndName()
		// A skill that is the whole plugin may have only the name of the folder that it lies in.
		if c.File == skillFile {
			key = skillFile
		}
		if !c.isDeclared() {
			index[key] = append(index[key], c)
		}
	}
	return index
}

func (c *comparison) componentDiffers(component Component) bool {
	if texts := c.after.inline[component]; texts != nil {
		return !slices.Equal(texts, c.before.inline[component])
	}
	if component.Kind == KindSkill {
		return c.changeUnder(path.Dir(component.File)) != ""
	}
	return c.changeUnder(component.File) != ""
}
