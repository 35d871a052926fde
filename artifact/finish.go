package artifact

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plugin"
)

// A Tree is an unpacked plugin that loads.
type Tree struct {
	Dir     string `json:"-"`
	Name    string `json:"name"`    // empty if the plugin declares none
	Version string `json:"version"` // likewise
	Files   []File `json:"files"`   // sorted
}

// Plugin views the tree's own files, and nothing that has appeared beside them.
func (t *Tree) Plugin() *plugin.Plugin {
	paths := make([]string, len(t.Files))
	for i, f := range t.Files {
		paths[i] = f.Path
	}
	return plugin.Select(t.Dir, paths)
}

// Finish finds the plugin among the unpacked files, and checks that it loads, that
// its file hashes hold, and that it is the plugin that the manifest claims.
func (u *Unpacker) Finish() (*Tree, error) {
	t := &Tree{Dir: u.dir, Files: u.files}
	slices.SortFunc(t.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	if u.content.Origin == Foreign {
		if err := t.findRoot(); err != nil {
			return nil, err
		}
	}
	p := t.Plugin()
	m, err := p.Manifest()
	if errors.Is(err, plugin.ErrNotFound) {
		return nil, fmt.Errorf("it is %s, not a plugin: it holds no plugin.json and no SKILL.md", u.content.kind)
	} else if err != nil {
		return nil, err
	}
	t.Name, t.Version = m.Name, cmp.Or(m.Version, u.content.Version)
	if c := u.content; c.Origin != Foreign && (c.Name != t.Name || c.Version != t.Version) {
		return nil, fault.New(fault.Tampered, "it is labelled %q version %q, but holds %q version %q", c.Name, c.Version, t.Name, t.Version)
	}
	return t, p.CheckHashes()
}

// findRoot looks at the top, then down through lone folders, such as payload/.
// Skills that lie side by side become one plugin's skills/.
func (t *Tree) findRoot() error {
	for len(t.Files) > 0 {
		if _, err := t.Plugin().Manifest(); !errors.Is(err, plugin.ErrNotFound) {
			return nil
		}
		first, _, nested := strings.Cut(t.Files[0].Path, "/")
		if !nested || !strings.HasPrefix(t.Files[len(t.Files)-1].Path, first+"/") {
			return t.gatherSkills()
		}
		t.Dir = filepath.Join(t.Dir, first)
		for i := range t.Files {
			t.Files[i].Path = t.Files[i].Path[len(first)+1:]
		}
	}
	return nil
}

func (t *Tree) gatherSkills() error {
	if !slices.ContainsFunc(t.Files, func(f File) bool { return path.Base(f.Path) == "SKILL.md" && strings.Count(f.Path, "/") == 1 }) {
		return nil
	}
	moved := filepath.Join(filepath.Dir(t.Dir), atomicfile.Prefix+"skills")
	for i := range t.Files {
		t.Files[i].Path = "skills/" + t.Files[i].Path
	}
	return cmp.Or(atomicfile.Rename(t.Dir, moved), os.Mkdir(t.Dir, 0o777), atomicfile.Rename(moved, filepath.Join(t.Dir, "skills")))
}
