package plugin

import (
	"bytes"
	"cmp"
	"io/fs"
	"slices"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/plugship/plugship/internal/text"
)

// A Change says what became of a file or an activity.
type Change string

// The changes.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// A Difference is how one plugin differs from another.
type Difference struct {
	Files      []FileChange     `json:"files"`
	Activities []ActivityChange `json:"activities"`
}

// A FileChange is one file that differs.
type FileChange struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	Note   string `json:"note,omitempty"`  // a change of mode, or why there is no patch
	Patch  string `json:"patch,omitempty"` // a unified diff
}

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

// Diff compares two plugins, file by file and by what they run or connect to.
func Diff(before, after *Plugin) (*Difference, error) {
	activities, err := DiffActivities(before, after)
	if err != nil {
		return nil, err
	}
	old, errBefore := before.files()
	current, errAfter := after.files()
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, err
	}
	d := &Difference{Files: []FileChange{}, Activities: activities}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(old, current)))) {
		if change := diffFile(before, after, file); change.Change != "" {
			d.Files = append(d.Files, change)
		}
	}
	return d, nil
}

func diffFile(before, after *Plugin, file string) FileChange {
	change := FileChange{Path: file}
	old, errBefore := fs.Stat(before.fsys, file)
	current, errAfter := fs.Stat(after.fsys, file)
	switch {
	case errBefore != nil || old.IsDir():
		change.Change = Added
	case errAfter != nil || current.IsDir():
		change.Change = Removed
	default:
		if was, is := old.Mode()&0o100 != 0, current.Mode()&0o100 != 0; is && !was {
			change.Change, change.Note = Changed, "now executable"
		} else if was && !is {
			change.Change, change.Note = Changed, "no longer executable"
		}
		if sameContent(before, after, file) {
			return change
		}
		change.Change = Changed
	}
	const most = 1 << 20
	a, b := head(before.fsys, file, most), head(after.fsys, file, most)
	if both := []byte(a + b); len(a) == most || len(b) == most || !utf8.Valid(both) || bytes.IndexByte(both, 0) >= 0 {
		change.Note = cmp.Or(change.Note, "binary or large")
	} else {
		change.Patch = udiff.Unified("a/"+file, "b/"+file, a, b)
	}
	return change
}

func sameContent(before, after *Plugin, file string) bool {
	a, _ := hashFile(before.fsys, file)
	b, _ := hashFile(after.fsys, file)
	return a == b
}

// DiffActivities compares only what two plugins run or connect to.
func DiffActivities(before, after *Plugin) ([]ActivityChange, error) {
	old, errBefore := before.Activities()
	current, errAfter := after.Activities()
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, err
	}
	changes := []ActivityChange{}
	for _, a := range old {
		if !slices.ContainsFunc(current, func(b Activity) bool { return a.String() == b.String() }) {
			changes = append(changes, ActivityChange{Activity: a, Change: Removed})
		}
	}
	for _, b := range current {
		switch {
		case !slices.ContainsFunc(old, func(a Activity) bool { return a.String() == b.String() }):
			changes = append(changes, ActivityChange{Activity: b, Change: Added})
		case !slices.ContainsFunc(old, func(a Activity) bool { return a.hidden == b.hidden }):
			changes = append(changes, ActivityChange{b, Changed, "a variable, header, query or working folder has a new value"})
		default:
			for i := range b.words {
				if file, declared := b.declaredFile(i); declared && !sameContent(before, after, file) {
					changes = append(changes, ActivityChange{b, Changed, file + " has new content"})
				}
			}
		}
	}
	return changes, nil
}
