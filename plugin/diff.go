package plugin

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/plugship/plugship/internal/text"
)

// A Change says what became of a file, a component or an activity.
type Change string

// The changes.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// A Difference is how one plugin differs from another.
type Difference struct {
	Files      []FileChange      `json:"files"`
	Components []ComponentChange `json:"components"`
	Activities []ActivityChange  `json:"activities"`
}

// A FileChange is one file that differs.
type FileChange struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	Note   string `json:"note,omitempty"`  // a change of mode, or why there is no patch
	Patch  string `json:"patch,omitempty"` // a unified diff
}

// Diff compares two plugins, file by file, by their components, and by what they run or connect to.
func Diff(before, after *Plugin) (*Difference, error) {
	activities, err := DiffActivities(before, after)
	if err != nil {
		return nil, err
	}
	components, err := DiffComponents(before, after)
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

	d := &Difference{Files: []FileChange{}, Components: components, Activities: activities}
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

	patch, whyNot := unifiedDiff(before, after, file)
	change.Patch = patch
	change.Note = cmp.Or(change.Note, whyNot)
	return change
}

// modeChange describes a change of the executable bit, which is the only part of a mode that ships.
func modeChange(before, after fs.FileMode) string {
	switch {
	case isExecutable(before) == isExecutable(after):
		return ""
	case isExecutable(after):
		return "now executable"
	default:
		return "no longer executable"
	}
}

func isExecutable(mode fs.FileMode) bool { return mode&0o100 != 0 }

// A larger file gets no patch, which bounds the memory that a diff takes.
const patchSizeLimit = text.MaxDocument

// unifiedDiff gives a file's patch, or says why it has none. An absent file counts as empty.
func unifiedDiff(before, after *Plugin, file string) (patch, whyNot string) {
	oldText := head(before.fsys, file, patchSizeLimit+1)
	newText := head(after.fsys, file, patchSizeLimit+1)
	switch {
	case max(len(oldText), len(newText)) > patchSizeLimit:
		return "", "too large to show"
	case isBinary(file, oldText) || isBinary(file, newText):
		return "", "binary"
	}
	return udiff.Unified("a/"+file, "b/"+file, oldText, newText), ""
}

var textExtensions = []string{
	".md", ".mdc", ".markdown", ".txt", ".json", ".toml", ".yaml", ".yml",
	".sh", ".ps1", ".py", ".js", ".mjs", ".cjs", ".ts",
}

// isBinary goes by a NUL byte, as git does. Instructions and scripts are text whatever they hold, since
// clients and interpreters read on past a stray byte, and one must not be enough to hide a change.
func isBinary(file, content string) bool {
	isText := slices.Contains(textExtensions, strings.ToLower(path.Ext(file))) || strings.HasPrefix(content, "#!")
	return !isText && strings.Contains(content, "\x00")
}

// sameContent compares hashes. A file that cannot be read has an empty one, so two such files are the same.
func sameContent(before, after *Plugin, file string) bool {
	oldHash, _ := hashFile(before.fsys, file)
	newHash, _ := hashFile(after.fsys, file)
	return oldHash == newHash
}
