package plan

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
)

// shippedFS is files, sorted by target, as they would be once unpacked: with the bytes and modes that ship.
type shippedFS []File

func (s shippedFS) find(op, name string) (shippedInfo, error) {
	if !fs.ValidPath(name) {
		return shippedInfo{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	}
	if at, isFile := search(s, name); isFile {
		return shippedInfo{path: name, file: &s[at]}, nil
	}
	if name != "." && len(under(s, name)) == 0 {
		return shippedInfo{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	}
	return shippedInfo{path: name}, nil
}

func (s shippedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := s.find("stat", name)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (s shippedFS) Open(name string) (fs.File, error) {
	info, err := s.find("open", name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &shippedFolder{shippedInfo: info, unread: s.entries(name)}, nil
	}
	return info.open()
}

func (s shippedFS) entries(dir string) []fs.DirEntry {
	var entries []fs.DirEntry
	for rest := under(s, dir); len(rest) > 0; {
		name, _, isFolder := strings.Cut(strings.TrimPrefix(rest[0].Target, dir+"/"), "/")
		info := shippedInfo{path: path.Join(dir, name)}
		if isFolder {
			rest = rest[len(under(rest, info.path)):]
		} else {
			info.file = &rest[0]
			rest = rest[1:]
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries
}

type shippedInfo struct {
	path string
	file *File // nil for a folder
}

func (i shippedInfo) Name() string               { return path.Base(i.path) }
func (i shippedInfo) IsDir() bool                { return i.file == nil }
func (i shippedInfo) ModTime() time.Time         { return time.Unix(0, 0) }
func (i shippedInfo) Sys() any                   { return nil }
func (i shippedInfo) Stat() (fs.FileInfo, error) { return i, nil }

func (i shippedInfo) Size() int64 {
	if i.IsDir() {
		return 0
	}
	return i.file.Size
}

func (i shippedInfo) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | 0o755
	}
	return i.file.Mode()
}

func (i shippedInfo) open() (fs.File, error) {
	content, err := i.file.open()
	if err != nil {
		return nil, err
	}
	file := shippedFile{shippedInfo: i, ReadCloser: content}
	if source, canSeek := content.(io.ReaderAt); canSeek {
		return seekableFile{shippedFile: file, ReaderAt: source}, nil
	}
	return file, nil
}

type shippedFile struct {
	shippedInfo
	io.ReadCloser
}

// A seekableFile lets an archive be read in place.
type seekableFile struct {
	shippedFile
	io.ReaderAt
}

type shippedFolder struct {
	shippedInfo
	unread []fs.DirEntry
}

func (d *shippedFolder) Close() error { return nil }

func (d *shippedFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.path, Err: errors.New("is a directory")}
}

func (d *shippedFolder) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(d.unread) {
		count = len(d.unread)
	}
	entries := d.unread[:count:count]
	d.unread = d.unread[count:]
	return entries, nil
}
