package portable

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/plugship/plugship/internal/text"
)

// Limits bound one plugin. A zero field means its default.
type Limits struct {
	MaxFiles int   // 100,000 by default; folders have the same bound
	MaxSize  int64 // unpacked bytes, 4 GiB by default
}

// OrDefault fills in the fields that are zero.
func (l Limits) OrDefault() Limits {
	return Limits{
		MaxFiles: cmp.Or(l.MaxFiles, 100_000),
		MaxSize:  cmp.Or(l.MaxSize, 4<<30),
	}
}

// A LimitError says that a plugin is past one of its [Limits].
type LimitError struct {
	Limit string // the limit in words, such as "4 GiB"
	Flag  string // the command-line flag that raises it
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the plugin holds more than %s, the limit; %s raises it", e.Limit, e.Flag)
}

// A Tree checks a plugin's paths as they are added, one by one. It is not safe for concurrent use.
type Tree struct {
	Limits Limits

	entries map[string]entry // by folded path
	files   int
	size    int64
}

type entry struct {
	path   string
	folder bool
}

// AddFile adds a file and the folders above it. It fails unless the file is portable,
// within the limits, and the only entry that any system would find at its path.
func (t *Tree) AddFile(name string, size int64) error {
	limits := t.Limits.OrDefault()
	t.files++
	if t.files > limits.MaxFiles {
		return &LimitError{Limit: text.Count(limits.MaxFiles, "file"), Flag: "--max-files"}
	}
	// The size is compared with what is left, because a sum could overflow.
	if size > limits.MaxSize-t.size {
		return &LimitError{Limit: text.Size(limits.MaxSize), Flag: "--max-size"}
	}
	t.size += size
	if err := CheckPath(name); err != nil {
		return err
	}
	return t.add(entry{path: name})
}

// AddFolder adds a folder, which may have been added before.
func (t *Tree) AddFolder(name string) error {
	if err := CheckPath(name); err != nil {
		return err
	}
	return t.add(entry{path: name, folder: true})
}

// add records an entry and each folder above it. It stops at the first that is known, whose parents are known too.
func (t *Tree) add(e entry) error {
	if t.entries == nil {
		t.entries = map[string]entry{}
	}
	maxFiles := t.Limits.OrDefault().MaxFiles
	// However low the limit is, one file may still lie at the greatest depth.
	maxFolders := max(maxFiles, MaxDepth)
	for e.path != "." {
		key := Fold(e.path)
		if known, ok := t.entries[key]; ok {
			return checkClash(known, e)
		}
		t.entries[key] = e
		folders := len(t.entries) - t.files
		if folders > maxFolders {
			return &LimitError{Limit: text.Count(maxFiles, "folder"), Flag: "--max-files"}
		}
		e = entry{path: path.Dir(e.path), folder: true}
	}
	return nil
}

// Fold gives one spelling to the paths that macOS or Windows would take for the same.
func Fold(path string) string {
	// Nearly every path is ASCII, for which lower case gives the same result without three passes through tables.
	isASCII := !strings.ContainsFunc(path, func(r rune) bool { return r > unicode.MaxASCII })
	if isASCII {
		return strings.ToLower(path)
	}
	// This is Unicode's canonical caseless match. It normalises twice, because case folding can undo normalisation.
	decomposed := norm.NFD.String(path)
	folded := cases.Fold().String(decomposed)
	return norm.NFD.String(folded)
}

// checkClash compares two entries with the same folded path. Only the same folder may appear twice.
func checkClash(known, added entry) error {
	switch {
	case known.path != added.path:
		return fmt.Errorf(
			"paths %+q and %+q differ only in letter case or Unicode form, so macOS and Windows would merge them",
			known.path, added.path)
	case known.folder != added.folder:
		return fmt.Errorf("path %q is both a file and a folder", added.path)
	case !added.folder:
		return fmt.Errorf("path %q appears twice", added.path)
	}
	return nil
}
