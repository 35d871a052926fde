package deploy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/stray"
	"github.com/plugship/plugship/plugin"
)

// A Folder is what is at the place of a copy. Its paths are slash-separated.
type Folder struct {
	// IsOther is set if a link or a file stands there.
	IsOther bool
	// Files are those that plugship wants or may have written, and Strays all the rest.
	Files  map[string]FoundFile
	Strays map[string]Stray
	Stamp  string
}

func (f Folder) isEmpty() bool { return !f.IsOther && len(f.Files) == 0 && len(f.Strays) == 0 }

// A FoundFile has no hash if it is no regular file, or cannot be read.
type FoundFile struct {
	SHA256     string
	Executable bool
}

// A Stray says what becomes of something that someone else put in a copy.
type Stray int

// The strays.
const (
	// Inert stays for as long as the copy does, and is then set aside.
	Inert Stray = iota
	// Loaded would be loaded as a part of the plugin, though nobody signed it. It is set aside at once.
	Loaded
	// Litter is what a file manager leaves. It stays, and goes with the copy.
	Litter
	// Debris is what an interrupted write has left, or what Python compiled. It is deleted without a word.
	Debris
)

// A listing is the entries of a folder, at any depth.
type listing struct {
	dir     string
	signed  stray.Signed
	known   func(name string) bool
	entries map[string]fs.DirEntry
	infos   map[string]fs.FileInfo
	stamp   string
}

// observeFolder looks at a copy. Either of wanted and owned may be nil.
func observeFolder(dir string, wanted, owned *Copy) (Folder, error) {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return Folder{}, nil
	}
	if err != nil || !info.IsDir() {
		return Folder{IsOther: true}, err
	}
	l := newListing(dir, wanted, owned)
	if err := l.walk(); err != nil {
		return Folder{}, err
	}
	isUntouched := owned != nil && owned.Stamp != "" && owned.Stamp == l.stamp
	f := Folder{Files: map[string]FoundFile{}, Strays: map[string]Stray{}, Stamp: l.stamp}
	for name, info := range l.infos {
		switch {
		case !l.known(name) || info.IsDir():
			f.Strays[name] = l.kindOf(name)
		case !info.Mode().IsRegular():
			f.Files[name] = FoundFile{}
		case isUntouched && len(owned.Hashes[name]) == 1:
			f.Files[name] = FoundFile{SHA256: owned.Hashes[name][0], Executable: info.Mode()&0o100 != 0}
		default:
			sum, _ := artifact.HashFile(l.onDisk(name))
			f.Files[name] = FoundFile{SHA256: sum, Executable: info.Mode()&0o100 != 0}
		}
	}
	// A stamp is kept only of a copy that had nothing to set aside.
	if !isUntouched {
		l.findLoaded(f.Strays)
	}
	return f, nil
}

func newListing(dir string, wanted, owned *Copy) *listing {
	var signed, written map[string][]string
	if owned != nil {
		signed, written = owned.Hashes, owned.Hashes
	}
	if wanted != nil {
		signed = wanted.Hashes
	}
	return &listing{
		dir:     dir,
		signed:  slices.Sorted(maps.Keys(signed)),
		known:   func(name string) bool { return signed[name] != nil || written[name] != nil },
		entries: map[string]fs.DirEntry{},
		infos:   map[string]fs.FileInfo{},
	}
}

func (l *listing) onDisk(name string) string { return filepath.Join(l.dir, filepath.FromSlash(name)) }

// walk lists the files, and each folder of installed packages as one entry.
//
// A program that writes a file moves its change time, and cannot set that back, so the stamp moves with any edit.
// A power cut moves no time but can leave zeros, so the stamp also moves when the machine restarts.
func (l *listing) walk() error {
	stamp := sha256.New()
	err := filepath.WalkDir(l.dir, func(onDisk string, entry fs.DirEntry, err error) error {
		if err != nil || onDisk == l.dir {
			return err
		}
		name := filepath.ToSlash(onDisk[len(l.dir)+1:])
		if entry.IsDir() && !l.isInstalled(name) {
			return nil
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			// A server that is running has just deleted it.
			return nil
		}
		if err != nil {
			return err
		}
		l.entries[name], l.infos[name] = entry, info
		fmt.Fprintln(stamp, name, info.Size(), info.Mode(), portable.ChangeTime(info).UnixNano())
		if entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
	if boot := portable.BootID(); boot != "" {
		l.stamp = hex.EncodeToString(stamp.Sum([]byte(boot[:min(len(boot), 8)]))[:24])
	}
	return err
}

// isInstalled is false for packages that an earlier release shipped, so that they go with that release.
func (l *listing) isInstalled(folder string) bool {
	if !l.signed.IsInstalled(folder, l.onDisk(folder)) {
		return false
	}
	holdsKnown := false
	_ = fs.WalkDir(os.DirFS(l.dir), folder, func(name string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.IsDir() {
			return nil
		}
		holdsKnown = l.known(name)
		return fs.SkipAll
	})
	return !holdsKnown
}

func (l *listing) kindOf(name string) Stray {
	entry := l.entries[name]
	if strings.HasPrefix(entry.Name(), atomicfile.Prefix) {
		return Debris
	}
	if entry.IsDir() {
		return Inert
	}
	switch l.signed.Kind(name, l.onDisk(name), entry) {
	case stray.Shadow:
		return Loaded
	case stray.Bytecode:
		return Debris
	case stray.Litter:
		return Litter
	}
	return Inert
}

// findLoaded marks the strays that a client would take for a part of the plugin, such as a file of hooks.
func (l *listing) findLoaded(strays map[string]Stray) {
	if len(strays) == 0 {
		return
	}
	p := plugin.Select(l.dir, slices.Collect(maps.Keys(l.infos)))
	var loaded []string
	components, _ := p.Components()
	for _, c := range components {
		loaded = append(loaded, c.File)
	}
	activities, _ := p.Activities()
	for _, a := range activities {
		// Gemini CLI keeps the user's own answers in an extension's .env.
		if a.File != ".env" {
			loaded = append(loaded, a.File)
		}
	}
	slices.Sort(loaded)
	for name, kind := range strays {
		_, isLoaded := slices.BinarySearch(loaded, name)
		// Nothing is seen beyond a link, which could lead to a whole folder of hooks or skills.
		isFolderLink := l.infos[name].Mode()&fs.ModeSymlink != 0 && leadsToFolder(l.onDisk(name))
		isInBytecode := path.Base(path.Dir(name)) == "__pycache__"
		mayBeLoaded := isLoaded || plugin.IsManifest(name) || isFolderLink
		if mayBeLoaded && kind != Debris && !isInBytecode {
			strays[name] = Loaded
		}
	}
}

func leadsToFolder(link string) bool {
	info, err := os.Stat(link)
	// Packages are often linked in from the plugin's data folder.
	return err == nil && info.IsDir() && filepath.Base(link) != "node_modules" && filepath.Base(link) != ".venv"
}
