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
	Roots   []string  `json:"roots"` // the folders that are plugins by themselves
	Skipped []Skipped `json:"skipped"`
	// Plugins has those, and also what only an entry of a marketplace defines, or gets wrong.
	Plugins []Listing `json:"-"`
}

// Skipped is a path that was left out, and why.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// IsEntry is set if Path is the name of an entry in a marketplace.
	IsEntry bool `json:"-"`
}

var fixtureFolders = []string{"testdata", "fixtures", "__fixtures__", "test-fixtures", "__tests__", "test", "tests"}

// Discover finds the plugins in or under each folder, in order. A leading ~ is
// the user's home. It does not look inside a plugin, a dot-folder, test fixtures
// or installed packages, and it follows a link only to a plugin's root.
// Of a marketplace it takes the plugins that are listed, and names those that are elsewhere.
// A folder that does not exist is skipped, unless none of them does.
func Discover(dirs ...string) (Discovery, error) {
	found := Discovery{Roots: []string{}, Skipped: []Skipped{}}
	absent := 0
	for _, dir := range dirs {
		dir, err := expandHome(dir)
		if err != nil {
			return found, err
		}
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			found.skip(dir, "no such folder")
			absent++
			continue
		}
		if err := found.start(dir); err != nil {
			return found, err
		}
	}
	allAbsent := absent > 0 && absent == len(dirs)
	if allAbsent {
		return found, fault.New(ErrNotFound, "there is no folder %s", strings.Join(dirs, " or "))
	}
	found.Roots = unique(found.Roots, filepath.Clean)
	return found, nil
}

// start takes a folder that was named, which is a plugin or holds some.
func (d *Discovery) start(dir string) error {
	if m := marketplaceIn(dir); m != nil {
		return d.addMarketplace(dir, m)
	}
	p, err := Open(dir)
	if err != nil {
		return d.search(dir)
	}
	var inside Discovery
	if p.mayHoldPlugins() {
		if err := inside.search(dir); err != nil {
			return err
		}
	}
	if len(inside.Plugins) == 0 {
		d.add(Listing{Dir: dir})
		return nil
	}
	d.skip(dir, "it has a manifest of its own, but holds other plugins")
	d.add(inside.Plugins...)
	d.Skipped = append(d.Skipped, inside.Skipped...)
	return nil
}

// mayHoldPlugins is for the top of a repository of many plugins. It may have Gemini CLI's manifest,
// since that installs only from there.
func (p *Plugin) mayHoldPlugins() bool {
	return !slices.ContainsFunc(mainManifests, p.isPresent) && len(p.manifestOfSkills()) == 0
}

// search looks for plugins under dir. The entries that were read before an error are still searched.
func (d *Discovery) search(dir string) error {
	entries, readErr := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if name == ".git" {
			continue
		}
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			continue
		}
		// Stat follows a link, and the entry does not.
		isLink := !entry.IsDir()
		isMarketplace := !isLink && New(os.DirFS(path), path).IsMarketplace()
		// The marker is tested before the fixture names, so that a plugin may be called "test".
		switch {
		case strings.HasPrefix(name, "."):
			d.skip(path, "a dot-folder")
		case portable.IsGenerated(name):
			d.skip(path, "installed or generated files")
		case New(os.DirFS(path), path).hasMarker() && !isMarketplace:
			d.add(Listing{Dir: path})
		case slices.Contains(fixtureFolders, strings.ToLower(name)):
			d.skip(path, "test fixtures")
		case isLink:
			d.skip(path, "a link to a folder that is not a plugin")
		case isMarketplace:
			if err := d.start(path); err != nil {
				return err
			}
		default:
			if err := d.search(path); err != nil {
				return err
			}
		}
	}
	return readErr
}

func (d *Discovery) add(found ...Listing) {
	d.Plugins = append(d.Plugins, found...)
	for _, l := range found {
		isWhole := l.Err == nil && !l.NamesParts
		if _, notPlugin := Open(l.Dir); isWhole && (l.Manifest == nil || notPlugin == nil) {
			d.Roots = append(d.Roots, l.Dir)
		}
	}
}

func (d *Discovery) skip(path, reason string) {
	d.Skipped = append(d.Skipped, Skipped{Path: path, Reason: reason})
}

func expandHome(path string) (string, error) {
	startsAtHome := path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")
	if !startsAtHome {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}
