package export

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/portable"
)

// An observed entry is anything in the marketplace but a folder.
type observed struct {
	sha256     string // empty unless it is a regular file that is wanted or recorded
	executable bool
	isLink     bool
}

// observe lists the export's two folders. It follows no link, so whatever it gives lies inside dir.
func observe(dir string, want map[string]file, before *record) (map[string]observed, error) {
	found := map[string]observed{}
	visit := func(onDisk string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() {
			return err
		}
		relative, err := filepath.Rel(dir, onDisk)
		if err != nil {
			return err
		}
		name := filepath.ToSlash(relative)
		_, isWanted := want[name]
		found[name] = observed{isLink: entry.Type()&fs.ModeSymlink != 0}
		if entry.Type().IsRegular() && (isWanted || before.lists(name)) {
			found[name], err = observeFile(onDisk)
		}
		return err
	}
	for _, folder := range []string{marketFolder, pluginsFolder} {
		if err := filepath.WalkDir(filepath.Join(dir, folder), visit); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func observeFile(path string) (observed, error) {
	info, err := os.Stat(path)
	if err != nil {
		return observed{}, err
	}
	sum, err := artifact.HashFile(path)
	return observed{sha256: sum, executable: info.Mode()&0o100 != 0}, err
}

// changes are what makes a folder the marketplace that is wanted.
type changes struct {
	write, remove []string
	debris        []string // what a killed export had staged
	obstacles     []string // each with its reason; if there is one, nothing may change
	unsigned      []string // other people's files inside an exported plugin
}

// compare decides what to change. It gives up a file only if the record has its hash.
func compare(want map[string]file, found map[string]observed, before *record) (c changes) {
	places := placesOf(want)
	for _, name := range slices.Sorted(maps.Keys(found)) {
		is := found[name]
		wanted, isWanted := want[name]
		wasPluginFolder := path.Dir(name) == pluginsFolder && before.Plugins[path.Base(name)].Digest != ""
		switch {
		case name == recordFile:
		case isWanted && is.sha256 == wanted.sha256 && before.lists(name):
		case before.owns(name, is.sha256) && (isWanted || before.accountsFor(name)):
			if !isWanted {
				c.remove = append(c.remove, name)
			}
		case strings.HasPrefix(name, marketFolder+"/"+atomicfile.Prefix):
			c.debris = append(c.debris, name)
		case before.lists(name):
			c.obstacles = append(c.obstacles, name+" was changed since it was exported")
		case is.isLink && (places.clashWith(name) || wasPluginFolder):
			c.obstacles = append(c.obstacles, name+" is a link")
		case places.clashWith(name):
			c.obstacles = append(c.obstacles, name+" was not written by an export")
		case places.folders[portable.Fold(pluginsFolder+"/"+pluginOf(name))]:
			c.unsigned = append(c.unsigned, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		is, wanted := found[name], want[name]
		// Windows has no executable bit.
		hasItsMode := is.executable == wanted.executable || runtime.GOOS == "windows"
		if is.sha256 != wanted.sha256 || !hasItsMode {
			c.write = append(c.write, name)
		}
	}
	return c
}

// places are the paths that a marketplace needs, in the one spelling of [portable.Fold].
type places struct{ files, folders map[string]bool }

func placesOf(want map[string]file) places {
	p := places{files: map[string]bool{}, folders: map[string]bool{}}
	for name := range want {
		name = portable.Fold(name)
		p.files[name] = true
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			p.folders[dir] = true
		}
	}
	return p
}

// clashWith reports an entry that is where a file or a folder belongs, or in a folder where a file belongs.
func (p places) clashWith(name string) bool {
	name = portable.Fold(name)
	if p.folders[name] {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		if p.files[name] {
			return true
		}
	}
	return false
}
