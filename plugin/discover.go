package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
)

// A Discovery is the result of searching folders for plugins.
type Discovery struct {
	Roots   []string  `json:"roots"`
	Skipped []Skipped `json:"skipped"`
}

// Skipped is a path that was left out, and why.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

var fixtureFolders = []string{"testdata", "fixtures", "__fixtures__", "test-fixtures", "__tests__", "test", "tests"}

// Discover finds the plugins in or under each folder, in order. A leading ~ is
// the user's home. It does not look inside a plugin, a dot-folder, test fixtures
// or installed packages, and it follows a link only to a plugin's root.
// A folder that does not exist is skipped, unless none of them does.
func Discover(dirs ...string) (Discovery, error) {
	found, absent := Discovery{Roots: []string{}, Skipped: []Skipped{}}, 0
	for _, dir := range dirs {
		dir, err := expandHome(dir)
		if err != nil {
			return found, err
		}
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			found.Skipped = append(found.Skipped, Skipped{dir, "no such folder"})
			absent++
		} else if _, err := Open(dir); err == nil {
			found.Roots = append(found.Roots, dir)
		} else if err := found.search(dir); err != nil {
			return found, err
		}
	}
	if absent > 0 && absent == len(dirs) {
		return found, fault.New(ErrNotFound, "there is no folder %s", strings.Join(dirs, " or "))
	}
	found.Roots = unique(found.Roots, filepath.Clean)
	return found, nil
}

func (d *Discovery) search(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.IsDir() || name == ".git" {
			continue
		}
		switch {
		case strings.HasPrefix(name, "."):
			d.Skipped = append(d.Skipped, Skipped{path, "a dot-folder"})
		case portable.IsGenerated(name):
			d.Skipped = append(d.Skipped, Skipped{path, "installed or generated files"})
		case New(os.DirFS(path), path).hasMarker():
			d.Roots = append(d.Roots, path)
		case slices.Contains(fixtureFolders, strings.ToLower(name)):
			d.Skipped = append(d.Skipped, Skipped{path, "test fixtures"})
		case !entry.IsDir():
			d.Skipped = append(d.Skipped, Skipped{path, "a link to a folder that is not a plugin"})
		default:
			if err := d.search(path); err != nil {
				return err
			}
		}
	}
	return err
}

func expandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}
