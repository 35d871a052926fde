// Package atomicfile publishes files by rename, so that a reader sees the old
// content or the new and never a part.
package atomicfile

import (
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
func Write(path string, opts Options, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	} else if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if opts.StageIn == "" {
		opts.StageIn = filepath.Dir(path)
	}
	staged := filepath.Join(opts.StageIn, Prefix+rand.Text())
	defer os.Remove(staged)
	if err := stage(staged, old, opts, fill); err != nil {
		return err
	}
	if opts.Exclusive {
		return publishNew(staged, path)
	}
	return Rename(staged, path)
}

func stage(staged string, old fs.FileInfo, opts Options, fill func(io.Writer) error) error {
	mode, inherit := opts.Mode, opts.Mode == 0 && old != nil
	if inherit {
		mode = old.Mode().Perm()
	} else if mode == 0 {
		mode = 0o666
	}
	f, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	err = fill(f)
	if err == nil && inherit {
		err = f.Chmod(mode)
	}
	if err == nil && !opts.NoSync {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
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
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), Prefix) || entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
