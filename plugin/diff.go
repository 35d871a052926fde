package plugin

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"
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
	oldFiles, err := before.files()
	if err != nil {
		return nil, err
	}
	newFiles, err := after.files()
	if err != nil {
		return nil, err
	}
	files := slices.Concat(oldFiles, newFiles)
	slices.Sort(files)
	files = slices.Compact(files)

	d := &Difference{Files: []FileChange{}, Activities: activities}
	for _, file := range files {
		if change := diffFile(before, after, file); change.Change != "" {
			d.Files = append(d.Files, change)
		}
	}
	return d, nil
}

// diffFile compares one file. The result has no Change if the file is the same in both plugins.
func diffFile(before, after *Plugin, file string) FileChange {
	change := FileChange{Path: file}
	oldInfo, oldErr := fs.Stat(before.fsys, file)
	newInfo, newErr := fs.Stat(after.fsys, file)
	switch {
	case oldErr != nil || oldInfo.IsDir():
		change.Change = Added
	case newErr != nil || newInfo.IsDir():
		change.Change = Removed
	default:
		change.Note = modeChange(oldInfo.Mode(), newInfo.Mode())
		if change.Note != "" {
			change.Change = Changed
		}
		if sameContent(before, after, file) {
			return change
		}
		change.Change = Changed
	}

	patch, ok := unifiedDiff(before, after, file)
	if !ok {
		change.Note = cmp.Or(change.Note, "binary or large")
	}
	change.Patch = patch
	return change
}

// modeChange describes a change of the executable bit, which is the only part of a mode that ships.
func modeChange(before, after fs.FileMode) string {
	wasExecutable := before&0o100 != 0
	isExecutable := after&0o100 != 0
	switch {
	case isExecutable == wasExecutable:
		return ""
	case isExecutable:
		return "now executable"
	default:
		return "no longer executable"
	}
}

// A file of this size or more gets no patch, which bounds the memory that a diff takes.
const patchSizeLimit = 1 << 20

// unifiedDiff gives a file's patch, unless either version is binary or large. An absent file counts as empty.
func unifiedDiff(before, after *Plugin, file string) (patch string, ok bool) {
	oldText := head(before.fsys, file, patchSizeLimit)
	newText := head(after.fsys, file, patchSizeLimit)
	isLarge := len(oldText) == patchSizeLimit || len(newText) == patchSizeLimit
	if isLarge || isBinary(oldText+newText) {
		return "", false
	}
	return udiff.Unified("a/"+file, "b/"+file, oldText, newText), true
}

func isBinary(content string) bool {
	return !utf8.ValidString(content) || strings.Contains(content, "\x00")
}

// sameContent compares hashes. A file that cannot be read has an empty one, so two such files are the same.
func sameContent(before, after *Plugin, file string) bool {
	oldHash, _ := hashFile(before.fsys, file)
	newHash, _ := hashFile(after.fsys, file)
	return oldHash == newHash
}

// DiffActivities compares only what two plugins run or connect to.
func DiffActivities(before, after *Plugin) ([]ActivityChange, error) {
	old, err := before.Activities()
	if err != nil {
		return nil, err
	}
	current, err := after.Activities()
	if err != nil {
		return nil, err
	}
	changes := []ActivityChange{}
	for _, a := range old {
		if !slices.ContainsFunc(current, a.sameDescription) {
			changes = append(changes, ActivityChange{Activity: a, Change: Removed})
		}
	}
	for _, a := range current {
		if !slices.ContainsFunc(old, a.sameDescription) {
			changes = append(changes, ActivityChange{Activity: a, Change: Added})
			continue
		}
		if !slices.ContainsFunc(old, a.sameHiddenValues) {
			const note = "a variable, header, query or working folder has a new value"
			changes = append(changes, ActivityChange{Activity: a, Change: Changed, Note: note})
			continue
		}
		// The same command does something else once a file that it names has changed.
		for i := range a.words {
			file, declared := a.declaredFile(i)
			if declared && !sameContent(before, after, file) {
				changes = append(changes, ActivityChange{Activity: a, Change: Changed, Note: file + " has new content"})
			}
		}
	}
	return changes, nil
}

func (a Activity) sameDescription(b Activity) bool { return a.String() == b.String() }

func (a Activity) sameHiddenValues(b Activity) bool { return a.hidden == b.hidden }
