// Package atomicfile publishes files by rename, so that a reader sees the old
// content or the new and never a part.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Prefix starts the name of everything staged, so that what a killed process left can be recognised.
const Prefix = ".plugship-staged-"

// Options say how a file is staged. The zero value suits a file that a person owns.
type Options struct {
	Mode      fs.FileMode // less the umask; by default that of the file replaced, else 0666
	StageIn   string      // a folder on the same file system; by default the file's own
	Exclusive bool        // fail with [fs.ErrExist] rather than replace a file
	NoSync    bool        // for content that is checked when read, and can be fetched again
	InTurn    bool        // the caller keeps other writers out, so what a killed one has staged can be removed

	// Guest is for another program's file, which may hold secrets. A dangling link gets its target, a new
	// file has mode 0600, and what root creates belongs to the owner of the folder above it. The caller
	// keeps plugship's other writers of the file out, so whatever was staged for it earlier is removed.
	Guest bool
}

// WriteFile replaces path with data.
func WriteFile(path string, data []byte, opts Options) error {
	return Write(path, opts, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write replaces path with what fill writes, creating its folder. If anything
// fails, path is as it was. A link at path is followed, and stays a link.
// Unless Mode is set, a file that root replaces keeps its owner and group.
// Unless NoSync is set, the file and its name are on the disk when Write returns.
func Write(path string, opts Options, fill func(io.Writer) error) error {
	if opts.InTurn {
		return writeInTurn(path, opts, fill)
	}
	prepare := prepareOwn
	if opts.Guest {
		prepare = prepareGuest
	}
	path, old, err := prepare(path)
	if err != nil {
		return err
	}
	folder := cmp.Or(opts.StageIn, filepath.Dir(path))
	prefix := Prefix
	if opts.Guest {
		prefix = guestPrefix(path)
		sweep(folder, prefix, 0)
		Sweep(folder)
	}
	staged := filepath.Join(folder, prefix+rand.Text())
	defer os.Remove(staged)
	if err := stage(staged, old, opts, fill); err != nil {
		return err
	}
	publish := Rename
	if opts.Exclusive {
		publish = publishNew
	}
	if err := publish(staged, path); err != nil {
		return err
	}
	if !opts.NoSync {
		syncFolder(filepath.Dir(path))
	}
	return nil
}

// prepareOwn gives the file that path stands for and, if it exists, its state. Otherwise it makes the folder.
func prepareOwn(path string) (string, fs.FileInfo, error) {
	old, err := os.Stat(path)
	if err != nil {
		return path, nil, os.MkdirAll(filepath.Dir(path), 0o777)
	}
	path, err = filepath.EvalSymlinks(path)
	return path, old, err
}

func stage(staged string, old fs.FileInfo, opts Options, fill func(io.Writer) error) (err error) {
	mode := cmp.Or(opts.Mode, 0o666)
	if opts.Guest {
		mode = cmp.Or(opts.Mode, 0o600)
	}
	inherits := opts.Mode == 0 && old != nil
	if inherits {
		mode = old.Mode().Perm()
	}
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := fill(file); err != nil {
		return err
	}
	if inherits {
		if err := copyOwner(file, old); err != nil {
			return err
		}
		// The umask may have taken bits that the old file had.
		if err := file.Chmod(mode); err != nil {
			return err
		}
	}
	if opts.Guest && old == nil {
		if err := giveToFolderOwner(file); err != nil {
			return err
		}
	}
	if opts.NoSync {
		return nil
	}
	return file.Sync()
}

// syncFolder makes a rename outlast a power cut. Windows and some network file systems
// cannot sync a folder, and the file is whole either way, so a failure is no error.
func syncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// publishNew links, which never replaces. The FAT of removable media has no
// links, so there a check and a rename have to do.
func publishNew(staged, path string) error {
	if os.Link(staged, path) == nil {
		return nil
	}
	if _, err := os.Lstat(path); err == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return Rename(staged, path)
}

// Sweep removes what killed processes staged in dir. A file that was written
// within the hour is spared, since its process may be alive.
func Sweep(dir string) { sweep(dir, Prefix, time.Hour) }

// sweep removes the files of dir that have the prefix, except those younger than minAge.
func sweep(dir, prefix string, minAge time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= minAge {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
