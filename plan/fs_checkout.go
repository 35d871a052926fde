package plan

import (
	"errors"
	"io/fs"
	"path"
)

// checkoutFS is a plugin's folder in git before anything is left out. Manifests and include patterns are read
// through it, so that they choose the same paths whether links are text, and whether tracked files are there.
type checkoutFS struct {
	root  *node
	repos *repositories
}

func (c checkoutFS) find(op, name string) (*node, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	links := resolver{root: c.root, repos: c.repos}
	n, err := links.descend(c.root, name)
	if _, isDeadEnd := errors.AsType[deadEnd](err); isDeadEnd {
		return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	}
	if err != nil {
		return nil, err
	}
	return n, n.enter(c.repos)
}

func (c checkoutFS) Stat(name string) (fs.FileInfo, error) {
	n, err := c.find("stat", name)
	if err != nil {
		return nil, err
	}
	// A link's target keeps its own information, by which a caller sees a loop of folders.
	if n.info != nil {
		return n.info, nil
	}
	return n.describe(name), nil
}

func (c checkoutFS) Open(name string) (fs.File, error) {
	n, err := c.find("open", name)
	if err != nil {
		return nil, err
	}
	if n.isFolder() {
		entries, err := n.entries(name)
		return &shippedFolder{shippedInfo: n.describe(name), unread: entries}, err
	}
	// Opening a named pipe would block.
	if !n.isFile() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return n.describe(name).open()
}

// entries lists a folder whose path in the plugin is dir.
func (n *node) entries(dir string) ([]fs.DirEntry, error) {
	names, err := n.list()
	if err != nil {
		return nil, err
	}
	var entries []fs.DirEntry
	for _, name := range names {
		child, err := n.load(name)
		if err != nil {
			return nil, err
		}
		text, err := child.linkText()
		if err != nil {
			return nil, err
		}
		var info fs.FileInfo = child.describe(path.Join(dir, child.name))
		if text != "" {
			info = linkInfo{info}
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, nil
}

func (n *node) describe(name string) shippedInfo {
	if n.isFolder() {
		return shippedInfo{path: name}
	}
	if n.info == nil {
		return shippedInfo{path: name, file: &File{}}
	}
	return shippedInfo{path: name, file: &File{Source: n.onDisk, Size: n.info.Size(), Executable: n.isExecutable()}}
}

type linkInfo struct{ fs.FileInfo }

func (linkInfo) Mode() fs.FileMode { return fs.ModeSymlink }
