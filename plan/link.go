package plan

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/portable"
)

const (
	// maxLinks bounds the links on the way to one target, as Go's own resolver does, and so ends a loop.
	maxLinks = 255

	// maxLinkText is the longest path that Linux lets a link hold.
	maxLinkText = 4096
)

// A resolver follows links among nodes. The system cannot do that, since git may have checked a link out as text.
type resolver struct {
	root  *node
	repos *repositories
	links int // how many it has followed
}

// A deadEnd is the error for a link that leads to no node.
type deadEnd struct{ *flaw }

func (d deadEnd) Error() string { return d.message }

func badLink(message string) deadEnd {
	const fix = "copy the content into the plugin, or list the path in .plugshipignore"
	return deadEnd{&flaw{rule: "link", message: message, fix: fix}}
}

func linkToNowhere() deadEnd { return badLink("is a link that leads nowhere") }

// resolve gives the node that n stands for, which is n itself unless it is a link.
func (r *resolver) resolve(n *node) (*node, error) {
	if n.flaw != nil {
		return n, nil
	}
	text, err := n.linkText()
	if err != nil || text == "" {
		return n, err
	}
	r.links++
	if r.links > maxLinks {
		return nil, linkToNowhere()
	}
	if filepath.IsAbs(text) || strings.HasPrefix(text, "/") {
		return r.fromDisk(text)
	}
	return r.descend(n.parent, filepath.ToSlash(text))
}

// descend follows a slash-separated path from a folder.
func (r *resolver) descend(at *node, relative string) (*node, error) {
	names := strings.Split(relative, "/")
	for i, name := range names {
		if err := at.enter(r.repos); err != nil {
			return nil, err
		}
		if at.flaw != nil {
			return at, nil
		}
		if !at.isFolder() {
			return nil, linkToNowhere()
		}
		var err error
		switch {
		case name == "" || name == ".":
		case name != "..":
			at, err = r.step(at, name)
		case at.parent != nil:
			at = at.parent
		default:
			// Joining would clean the path, which is wrong where .. follows a link.
			return r.fromDisk(at.onDisk + "/" + strings.Join(names[i:], "/"))
		}
		if err != nil {
			return nil, err
		}
	}
	return at, nil
}

func (r *resolver) step(dir *node, name string) (*node, error) {
	child, err := dir.child(name)
	if errors.Is(err, fs.ErrPermission) {
		return nil, badLink("is a link that leads through a folder which cannot be read")
	}
	if err != nil {
		return nil, linkToNowhere()
	}
	// A path that leaves the plugin may come back into it.
	if child.onDisk == r.root.onDisk {
		return r.root, nil
	}
	return r.resolve(child)
}

// fromDisk resolves a path that starts outside every node, and may end among them.
func (r *resolver) fromDisk(absolute string) (*node, error) {
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return nil, linkToNowhere()
	}
	top := r.root
	for top.parent != nil {
		top = top.parent
	}
	if !portable.Inside(top.onDisk, resolved) {
		return nil, badLink("is a link to " + resolved + ", outside the plugin")
	}
	relative, _ := filepath.Rel(top.onDisk, resolved)
	return r.descend(top, filepath.ToSlash(relative))
}

// linkText gives the path that a link holds, and is empty for anything else.
func (n *node) linkText() (string, error) {
	if n.info == nil || n.info.IsDir() {
		return "", nil
	}
	if !n.isFile() {
		// A special file has no text, and is refused as what it is.
		text, _ := os.Readlink(n.onDisk)
		return text, nil
	}
	if !n.hasMode(modeLink) || n.info.Size() > maxLinkText {
		return "", nil
	}
	text, err := readStart(n.onDisk, maxLinkText)
	if err != nil || n.repo.linksAsText {
		return text, err
	}
	// The setting may have been in force only for the checkout. Any other content is an edit.
	var committed strings.Builder
	if err := n.repo.copyBlob(&committed, n.entry.object); err != nil {
		return "", err
	}
	if text != committed.String() {
		return "", nil
	}
	return text, nil
}
