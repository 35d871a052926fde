package artifact

import (
	"cmp"
	"errors"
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

// ErrNoPlugin marks another tool's artifact that does not unpack to a plugin.
var ErrNoPlugin = errors.New("it is no plugin")

// Finish finds the plugin among the unpacked files, and checks that it loads, that
// its file hashes hold, and that it is the plugin that the manifest claims.
// Call it after every call of [Unpacker.Layer] and [Unpacker.Adopt] has returned.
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
		return nil, fault.New(ErrNoPlugin, "it is %s, not a plugin: it holds no plugin.json and no SKILL.md",
			u.content.kind)
	}
	if err != nil {
		return nil, err
	}
	claimed := u.content
	t.Name = m.Name
	t.Version = cmp.Or(m.Version, claimed.Version)
	matchesClaim := claimed.Name == t.Name && claimed.Version == t.Version
	if claimed.Origin != Foreign && !matchesClaim && t.skillsMatch(claimed) {
		t.Name, t.Version = claimed.Name, claimed.Version
		matchesClaim = true
	}
	// Only plugship promises that an artifact's annotations agree with its files.
	if claimed.Origin != Foreign && !matchesClaim {
		return nil, fault.New(fault.Tampered, "it is labelled %q version %q, but holds %q version %q",
			claimed.Name, claimed.Version, t.Name, t.Version)
	}
	return t, p.CheckHashes()
}

// skillsMatch reports whether the labels are those of the plugin as bare skills. The format allows them for a
// plugin that has only Copilot's or Gemini CLI's manifest, since that is how other clients see it.
func (t *Tree) skillsMatch(claimed Content) bool {
	isSideManifest := func(f File) bool { return plugin.IsManifest(f.Path) && !plugin.IsMainManifest(f.Path) }
	bare := Tree{Dir: t.Dir, Files: slices.DeleteFunc(slices.Clone(t.Files), isSideManifest)}
	m, err := bare.Plugin().Manifest()
	return err == nil && claimed.Name == m.Name && claimed.Version == cmp.Or(m.Version, claimed.Version)
}

// findRoot moves the tree's root to the plugin in another tool's artifact. It looks at the
// top, and then down through each folder that holds every file, such as payload/.
func (t *Tree) findRoot() error {
	for len(t.Files) > 0 {
		// A manifest that does not load still marks the root. Finish reports its error.
		if _, err := t.Plugin().Manifest(); !errors.Is(err, plugin.ErrNotFound) {
			return nil
		}
		folder, ok := t.onlyFolder()
		if !ok {
			return t.gatherSkills()
		}
		t.Dir = filepath.Join(t.Dir, folder)
		for i := range t.Files {
			t.Files[i].Path = strings.TrimPrefix(t.Files[i].Path, folder+"/")
		}
	}
	return nil
}

// onlyFolder gives the top-level folder that holds every file, if there is one.
// The files are sorted, so a folder that holds the first and the last holds them all.
func (t *Tree) onlyFolder() (string, bool) {
	first := t.Files[0].Path
	last := t.Files[len(t.Files)-1].Path
	folder, _, nested := strings.Cut(first, "/")
	return folder, nested && strings.HasPrefix(last, folder+"/")
}

// gatherSkills turns skills that lie side by side into one plugin, by moving everything into skills/.
func (t *Tree) gatherSkills() error {
	if !slices.ContainsFunc(t.Files, isTopLevelSkill) {
		return nil
	}
	for i := range t.Files {
		t.Files[i].Path = "skills/" + t.Files[i].Path
	}
	// A folder cannot be moved into itself, so it goes by way of a name beside it.
	staged := filepath.Join(filepath.Dir(t.Dir), atomicfile.Prefix+"skills")
	if err := atomicfile.Rename(t.Dir, staged); err != nil {
		return err
	}
	if err := os.Mkdir(t.Dir, 0o777); err != nil {
		return err
	}
	return atomicfile.Rename(staged, filepath.Join(t.Dir, "skills"))
}

// isTopLevelSkill reports a file at FOLDER/SKILL.md.
func isTopLevelSkill(f File) bool {
	return path.Base(f.Path) == "SKILL.md" && strings.Count(f.Path, "/") == 1
}
