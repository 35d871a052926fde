package atomicfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxLinks is the number of links that Linux follows in one path.
const maxLinks = 40

// guestPrefix starts the names that are staged for one file, which tells them from those of its neighbours.
func guestPrefix(path string) string {
	sum := sha256.Sum256([]byte(filepath.Base(path)))
	return fmt.Sprintf("%s%x-", Prefix, sum[:4])
}

// prepareGuest is [prepareOwn] for [Options.Guest].
func prepareGuest(path string) (string, fs.FileInfo, error) {
	path, err := resolve(path, maxLinks)
	if err != nil {
		return "", nil, err
	}
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil, MkdirAll(filepath.Dir(path))
	}
	return path, old, err
}

// resolve is [filepath.EvalSymlinks] for a path whose end, or the target of whose links, may not exist yet.
func resolve(path string, linksLeft int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	hasParent := filepath.Dir(path) != path
	if !errors.Is(err, fs.ErrNotExist) || !hasParent {
		return resolved, err
	}
	dir, err := resolve(filepath.Dir(path), linksLeft)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(path))
	target, err := os.Readlink(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	if err != nil {
		return "", err
	}
	if linksLeft == 0 {
		return "", fmt.Errorf("%s: too many links", path)
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return resolve(filepath.Clean(target), linksLeft-1)
}

// MkdirAll is [os.MkdirAll], with each new folder given to the owner of the one above it.
func MkdirAll(dir string) error {
	_, err := os.Stat(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	err = os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrExist) {
		// Another process has made it meanwhile.
		return nil
	}
	if err != nil {
		return err
	}
	return giveFolderToParentOwner(dir)
}
