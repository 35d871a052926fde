package deploy

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/stray"
)

// work is how a copy differs from what is wanted, as slash-separated paths.
type work struct {
	edited   []string // to set aside
	obsolete []string // to delete, since they are plugship's own
	missing  []string // to write
	bytecode []string // to delete without a report
}

// isEmpty reports a copy that needs no change worth reporting.
func (w work) isEmpty() bool {
	return len(w.edited) == 0 && len(w.obsolete) == 0 && len(w.missing) == 0
}

// A comparison sorts what is found in a copy into work.
type comparison struct {
	work
	own     *owned
	want    folder
	signed  stray.Signed
	correct map[string]bool // the files that have the wanted content and mode
}

// compare leaves alone a file that someone added, unless it is in the way, would be
// loaded in place of a signed file, or the folder is to go.
func compare(dir string, own *owned, want folder) (work, error) {
	c := &comparison{
		own:     own,
		want:    want,
		signed:  slices.Sorted(maps.Keys(want.files)),
		correct: map[string]bool{},
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if path == dir {
			return nil
		}
		name := filepath.ToSlash(path[len(dir)+1:])
		if entry.IsDir() {
			return c.visitFolder(name, path)
		}
		c.visitFile(name, path, entry)
		return nil
	})
	c.missing = slices.DeleteFunc(c.signed, func(name string) bool { return c.correct[name] })
	return c.work, err
}

// visitFolder returns [filepath.SkipDir] for a folder that is dealt with as a whole.
func (c *comparison) visitFolder(name, path string) error {
	_, isInTheWay := c.want.files[name]
	if !isInTheWay && !c.signed.IsInstalled(name, path) {
		return nil
	}
	if holds(c.own.Files, name) {
		return nil
	}
	if isInTheWay || c.want.isRemoval() {
		c.edited = append(c.edited, name)
	}
	return filepath.SkipDir
}

func (c *comparison) visitFile(name, path string, entry fs.DirEntry) {
	_, isWanted := c.want.files[name]
	_, isOwned := c.own.Files[name]
	switch {
	case strings.HasPrefix(entry.Name(), atomicfile.Prefix):
		// An interrupted write has left this behind.
		c.obsolete = append(c.obsolete, name)
	case !isWanted && !isOwned:
		c.visitStray(name, path, entry)
	case !entry.Type().IsRegular():
		c.edited = append(c.edited, name)
	default:
		c.checkContent(name, path, entry)
	}
}

// visitStray sorts a file that plugship neither wrote nor wants.
func (c *comparison) visitStray(name, path string, entry fs.DirEntry) {
	kind := c.signed.Kind(name, path, entry)
	if kind == stray.Bytecode {
		c.bytecode = append(c.bytecode, name)
		return
	}
	isInTheWay := holds(c.want.files, name)
	wouldBeLost := c.want.isRemoval() && kind != stray.Litter
	if isInTheWay || wouldBeLost || kind == stray.Shadow {
		c.edited = append(c.edited, name)
	}
}

// checkContent sorts a regular file by its hash. One that cannot be read counts as edited.
func (c *comparison) checkContent(name, path string, entry fs.DirEntry) {
	file, isWanted := c.want.files[name]
	sum, err := artifact.HashFile(path)
	switch {
	case err == nil && isWanted && sum == file.SHA256:
		c.correct[name] = hasMode(entry, file)
	case !slices.Contains(c.own.Files[name], sum):
		c.edited = append(c.edited, name)
	case !isWanted:
		c.obsolete = append(c.obsolete, name)
	}
}

// hasMode reports an entry that is executable exactly if the file is. Windows has no such bit.
func hasMode(entry fs.DirEntry, file artifact.File) bool {
	if runtime.GOOS == "windows" {
		return true
	}
	info, err := entry.Info()
	if err != nil {
		return false
	}
	isExecutable := info.Mode()&0o100 != 0
	return isExecutable == file.Executable
}

// holds reports whether any of the files lies under dir.
func holds[T any](files map[string]T, dir string) bool {
	for name := range files {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}
