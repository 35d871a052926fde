package plugin

import (
	"errors"
	"io"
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

// resolve follows links and gives the place on disk, which is always inside the folder.
func (f folder) resolve(name string) (string, fs.FileInfo, error) {
	if !fs.ValidPath(name) {
		return "", nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	resolved := filepath.Join(string(f), filepath.FromSlash(name))
	info, hasLinks, err := f.lstatEach(name)
	if hasLinks {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return "", nil, err
	}
	if !portable.Inside(string(f), resolved) {
		return "", nil, &fs.PathError{Op: "open", Path: name, Err: errOutside}
	}
	if hasLinks {
		info, err = os.Stat(resolved)
	}
	return resolved, info, err
}

// lstatEach looks at each part of a name, and stops at one that may be a link.
// The root is resolved already, and going through its parts each time too would take four times as long.
func (f folder) lstatEach(name string) (info fs.FileInfo, hasLinks bool, err error) {
	onDisk := string(f)
	for part := range strings.SplitSeq(name, "/") {
		onDisk = filepath.Join(onDisk, part)
		if info, err = os.Lstat(onDisk); err != nil {
			return nil, false, err
		}
		// On Windows a backslash would hide further parts.
		isPlain := (info.IsDir() || info.Mode().IsRegular()) && !strings.Contains(part, `\`)
		if !isPlain {
			return nil, true, nil
		}
	}
	return info, false, nil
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
	folder fs.FS
	files  []string
}

// shows reports whether name is the root, a selected file, or a folder above one.
func (s selection) shows(name string) bool {
	if name == "." {
		return true
	}
	if _, isFile := slices.BinarySearch(s.files, name); isFile {
		return true
	}
	// If the folder holds any selected file, one of them is the first to sort after its prefix.
	prefix := name + "/"
	next, _ := slices.BinarySearch(s.files, prefix)
	return next < len(s.files) && strings.HasPrefix(s.files[next], prefix)
}

func (s selection) Stat(name string) (fs.FileInfo, error) {
	if !s.shows(name) {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return fs.Stat(s.folder, name)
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
	isHidden := func(e fs.DirEntry) bool { return !s.shows(path.Join(name, e.Name())) }
	return slices.DeleteFunc(entries, isHidden), err
}

// listFiles gives the sorted files under dir. It follows links, except round a loop, and leaves out .git.
func listFiles(fsys fs.FS, dir string) ([]string, error) {
	top, err := fs.Stat(fsys, dir)
	if err != nil {
		return nil, err
	}
	l := fileLister{fsys: fsys}
	err = l.walk(dir, []fs.FileInfo{top})
	slices.Sort(l.files)
	return l.files, err
}

type fileLister struct {
	fsys  fs.FS
	files []string
}

// walk adds the files under dir. Parents are dir and the folders above it, by which a loop is seen.
// The entries that were read before an error are still added.
func (l *fileLister) walk(dir string, parents []fs.FileInfo) error {
	entries, readErr := fs.ReadDir(l.fsys, dir)
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		name := path.Join(dir, entry.Name())
		// The entry's own type saves a Stat for each plain file.
		if entry.Type().IsRegular() {
			l.files = append(l.files, name)
			continue
		}
		info, err := fs.Stat(l.fsys, name)
		if err != nil {
			// A link that is broken or leaves the plugin is not one of its files.
			continue
		}
		if info.Mode().IsRegular() {
			l.files = append(l.files, name)
			continue
		}
		isLoop := slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) })
		if !info.IsDir() || isLoop {
			continue
		}
		if err := l.walk(name, append(parents, info)); err != nil {
			return err
		}
	}
	return readErr
}

// head gives the first bytes of a file, undecoded, or fewer if it cannot be read.
func head(fsys fs.FS, file string, size int64) string {
	f, err := fsys.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, size))
	return string(data)
}

// hasByteOrderMark knows the marks of UTF-8 and of both orders of UTF-16 by their first two bytes.
func hasByteOrderMark(fsys fs.FS, file string) bool {
	return slices.Contains([]string{"\xef\xbb", "\xff\xfe", "\xfe\xff"}, head(fsys, file, 2))
}
