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
	return Limits{cmp.Or(l.MaxFiles, 100_000), cmp.Or(l.MaxSize, 4<<30)}
}

// A LimitError says that a plugin is past one of its [Limits].
type LimitError struct{ Limit, Flag string }

func (e *LimitError) Error() string {
	return fmt.Sprintf("the plugin holds more than %s, the limit; %s raises it", e.Limit, e.Flag)
}

// A Tree admits a plugin's paths one by one. It is not safe for concurrent use.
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

// AddFile admits a file: portable, within the limits, and the only entry that any system would find at its path.
func (t *Tree) AddFile(name string, size int64) error {
	limits := t.Limits.OrDefault()
	if t.files++; t.files > limits.MaxFiles {
		return &LimitError{text.Count(limits.MaxFiles, "file"), "--max-files"}
	}
	if size > limits.MaxSize-t.size {
		return &LimitError{text.Size(limits.MaxSize), "--max-size"}
	}
	t.size += size
	if err := CheckPath(name); err != nil {
		return err
	}
	return t.add(entry{path: name})
}

// AddFolder admits a folder, which may have been admitted before.
func (t *Tree) AddFolder(name string) error {
	if err := CheckPath(name); err != nil {
		return err
	}
	return t.add(entry{name, true})
}

func (t *Tree) add(e entry) error {
	if t.entries == nil {
		t.entries = map[string]entry{}
	}
	for ; e.path != "."; e = (entry{path.Dir(e.path), true}) {
		key := fold(e.path)
		if known, ok := t.entries[key]; ok {
			return clash(known, e)
		}
		t.entries[key] = e
		if most := t.Limits.OrDefault().MaxFiles; len(t.entries)-t.files > max(most, MaxDepth) {
			return &LimitError{text.Count(most, "folder"), "--max-files"}
		}
	}
	return nil
}

// fold gives one spelling to the paths that macOS or Windows would take for the same.
func fold(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(path)
	}
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(path)))
}

func clash(known, added entry) error {
	switch {
	case known.path != added.path:
		return fmt.Errorf("paths %+q and %+q differ only in letter case or Unicode form, so macOS and Windows would merge them", known.path, added.path)
	case known.folder != added.folder:
		return fmt.Errorf("path %q is both a file and a folder", added.path)
	case !added.folder:
		return fmt.Errorf("path %q appears twice", added.path)
	}
	return nil
}
