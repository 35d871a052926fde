package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/portable"
)

var (
	errOutside = errors.New("is a link that leaves the plugin")
	errSpecial = errors.New("is neither a file nor a folder")
)

// folder is the files under a resolved root. Unlike [os.Root] it holds nothing
// open, and it follows an absolute link that stays inside.
type folder string

func (f folder) resolve(name string) (string, fs.FileInfo, error) {
	if !fs.ValidPath(name) {
		return "", nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(string(f), filepath.FromSlash(name)))
	if err != nil {
		return "", nil, err
	}
	if !portable.Inside(string(f), resolved) {
		return "", nil, &fs.PathError{Op: "open", Path: name, Err: errOutside}
	}
	info, err := os.Stat(resolved)
	return resolved, info, err
}

func (f folder) Stat(name string) (fs.FileInfo, error) {
	_, info, err := f.resolve(name)
	return info, err
}

func (f folder) Open(name string) (fs.File, error) {
	resolved, info, err := f.resolve(name)
	if err != nil {
		return nil, err
	}
	// Opening a named pipe would block.
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errSpecial}
	}
	return os.Open(resolved)
}

// selection hides all of a folder but some files, which are sorted, and their parents.
type selection struct {
	folder folder
	files  []string
}

func (s selection) shows(name string) bool {
	_, isFile := slices.BinarySearch(s.files, name)
	next, _ := slices.BinarySearch(s.files, name+"/")
	return isFile || name == "." || next < len(s.files) && strings.HasPrefix(s.files[next], name+"/")
}

func (s selection) Stat(name string) (fs.FileInfo, error) {
	if !s.shows(name) {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return s.folder.Stat(name)
}

func (s selection) Open(name string) (fs.File, error) {
	if !s.shows(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return s.folder.Open(name)
}

func (s selection) ReadDir(name string) ([]fs.DirEntry, error) {
	if _, err := s.Stat(name); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(s.folder, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !s.shows(path.Join(name, e.Name())) }), err
}

// listFiles gives the sorted files under dir. It follows links, except round a loop, and leaves out .git.
func listFiles(fsys fs.FS, dir string) ([]string, error) {
	var files []string
	var walk func(dir string, parents []fs.FileInfo) error
	walk = func(dir string, parents []fs.FileInfo) error {
		entries, err := fs.ReadDir(fsys, dir)
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if entry.Name() == ".git" {
				continue
			} else if entry.Type().IsRegular() {
				files = append(files, name)
			} else if info, err := fs.Stat(fsys, name); err != nil {
				continue
			} else if info.Mode().IsRegular() {
				files = append(files, name)
			} else if info.IsDir() && !slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }) {
				if err := walk(name, append(parents, info)); err != nil {
					return err
				}
			}
		}
		return err
	}
	top, err := fs.Stat(fsys, dir)
	if err == nil {
		err = walk(dir, []fs.FileInfo{top})
	}
	slices.Sort(files)
	return files, err
}
