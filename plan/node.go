package plan

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/git"

	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plugin"
)

// A node is a file, folder or link as a whole and plain checkout would have it: what is on disk,
// corrected by git's index. Outside git it is only what is on disk. No link lies on the way to a node.
type node struct {
	parent *node // nil at the top of the checkout, and outside git at the plugin's root
	name   string
	onDisk string
	info   fs.FileInfo // nil if the disk lacks it
	inside string      // its path from the plugin's root, or empty if it is elsewhere

	repo    *repository // nil outside git
	inRepo  string      // its path in repo
	entry   *indexEntry // nil for a folder, and for what is untracked
	tracked bool        // whether git tracks it, or anything in it

	flaw *flaw // why it cannot ship from this checkout

	// These spare a glob the listing of every folder above each one that it visits.
	listing  []listed
	children map[string]*node
}

// findRoot gives the node of a plugin's folder.
func findRoot(root string, repos *repositories) (*node, error) {
	top := git.TopAround(root)
	if top == "" {
		return plainRoot(root)
	}
	repo, err := repos.open(top)
	if err != nil {
		return nil, err
	}
	n, err := plainRoot(top)
	if err != nil {
		return nil, err
	}
	n.becomeTopOf(repo)
	if top == root {
		return n, nil
	}
	// Rel cannot fail, since top holds root.
	relative, _ := filepath.Rel(top, root)
	for name := range strings.SplitSeq(filepath.ToSlash(relative), "/") {
		n.inside = ""
		if n, err = n.child(name); err != nil {
			return nil, err
		}
		// A submodule that was fetched would have been the top.
		if n.hasMode(modeSubmodule) {
			found := plugin.Findings{unfetchedSubmodule().finding(n.onDisk)}
			return nil, found.Err(false)
		}
	}
	n.inside = "."
	if n.tracked {
		return n, nil
	}
	// Git has nothing to say of what is in a folder that it ignores as a whole, such as a build's output.
	rule, err := repo.ignoreRule(n.inRepo)
	if rule != "" {
		return plainRoot(root)
	}
	return n, err
}

// plainRoot gives the node of a folder for which git is not asked.
func plainRoot(dir string) (*node, error) {
	info, err := os.Stat(dir)
	return &node{onDisk: dir, info: info, inside: "."}, err
}

func (n *node) becomeTopOf(repo *repository) {
	n.repo = repo
	n.inRepo = "."
	n.entry = nil
	n.tracked = true
}

func (n *node) hasMode(mode string) bool { return n.entry != nil && n.entry.mode == mode }

func (n *node) isTrackedFolder() bool { return n.tracked && n.entry == nil || n.hasMode(modeSubmodule) }

func (n *node) isFolder() bool {
	if n.info == nil {
		return n.isTrackedFolder()
	}
	return n.info.IsDir()
}

func (n *node) isFile() bool { return n.info != nil && n.info.Mode().IsRegular() }

func (n *node) isExecutable() bool {
	if n.entry != nil && n.repo.noExecutable {
		return n.hasMode(modeExecutable)
	}
	return n.info.Mode()&0o100 != 0
}

// A listed name is one entry of a folder.
type listed struct {
	name     string // as git spells it, if it is tracked
	onDisk   string // as the disk spells it
	collides bool   // whether the disk has one entry for this name and another tracked one
}

// list gives the names that a folder has on disk or in git, sorted.
func (n *node) list() ([]listed, error) {
	if n.listing != nil {
		return n.listing, nil
	}
	var err error
	n.listing, err = n.readNames()
	return n.listing, err
}

func (n *node) readNames() ([]listed, error) {
	var all []listed
	position := map[string]int{}
	if n.info != nil {
		entries, err := os.ReadDir(n.onDisk)
		if err != nil {
			return nil, err
		}
		for i, entry := range entries {
			all = append(all, listed{name: entry.Name(), onDisk: entry.Name()})
			position[entry.Name()] = i
		}
	}
	if n.repo == nil {
		return all, nil
	}
	tracked := n.repo.index.names(n.inRepo)
	for _, name := range tracked {
		if _, isOnDisk := position[name]; isOnDisk {
			continue
		}
		at := n.otherSpelling(name, all)
		if at < 0 {
			all = append(all, listed{name: name, onDisk: name})
			continue
		}
		if _, isTaken := slices.BinarySearch(tracked, all[at].name); !isTaken {
			all[at].name = name
			continue
		}
		all[at].collides = true
		all = append(all, listed{name: name, onDisk: all[at].onDisk, collides: true})
	}
	slices.SortFunc(all, func(a, b listed) int { return strings.Compare(a.name, b.name) })
	return all, nil
}

// otherSpelling finds the entry that the file system takes for name, although it is spelled otherwise, or is -1.
func (n *node) otherSpelling(name string, all []listed) int {
	if n.info == nil {
		return -1
	}
	if !n.repo.ignoresCase && !exists(filepath.Join(n.onDisk, name)) {
		return -1
	}
	folded := portable.Fold(name)
	return slices.IndexFunc(all, func(l listed) bool { return portable.Fold(l.onDisk) == folded })
}

// child gives the entry of that name in a folder. The error is [fs.ErrNotExist] if neither the disk nor git has it.
func (n *node) child(name string) (*node, error) {
	if known := n.children[name]; known != nil {
		return known, nil
	}
	child, err := n.lookUp(name)
	if err != nil {
		return nil, err
	}
	if n.children == nil {
		n.children = map[string]*node{}
	}
	n.children[name] = child
	return child, nil
}

func (n *node) lookUp(name string) (*node, error) {
	if n.repo == nil || !n.repo.ignoresCase {
		return n.load(listed{name: name, onDisk: name})
	}
	// A name that was typed, or written in a link, need not be spelled as git spells it.
	all, err := n.list()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(all, func(l listed) bool { return l.name == name })
	if at < 0 {
		at = n.otherSpelling(name, all)
	}
	if at < 0 {
		return nil, fs.ErrNotExist
	}
	return n.load(all[at])
}

func (n *node) load(l listed) (*node, error) {
	child := &node{parent: n, name: l.name, onDisk: filepath.Join(n.onDisk, l.onDisk), repo: n.repo}
	if n.inside != "" {
		child.inside = path.Join(n.inside, l.name)
	}
	if n.repo != nil {
		child.inRepo = path.Join(n.inRepo, l.name)
		child.entry = n.repo.index.find(child.inRepo)
		child.tracked = child.entry != nil || len(under(n.repo.index, child.inRepo)) > 0
	}
	var err error
	child.info, err = os.Lstat(child.onDisk)
	isLacking := child.tracked && errors.Is(err, fs.ErrNotExist)
	if err != nil && !isLacking {
		return nil, err
	}
	child.flaw = findFlaw(child, l.collides)
	if child.flaw != nil {
		return child, nil
	}
	child.flaw, err = findHiddenEdit(child)
	return child, err
}

// enter readies a folder to be listed. A submodule becomes the top of its own repository, or gets a flaw.
func (n *node) enter(repos *repositories) error {
	if !n.hasMode(modeSubmodule) || n.flaw != nil {
		return nil
	}
	if !git.IsTop(n.onDisk) {
		n.flaw = unfetchedSubmodule()
		return nil
	}
	repo, err := repos.open(n.onDisk)
	if err != nil {
		return err
	}
	// A fetch that was interrupted leaves a repository of which nothing is checked out.
	if len(repo.index) == 0 {
		n.flaw = unfetchedSubmodule()
		return nil
	}
	commit, err := repo.head(repos.ctx)
	if err != nil {
		return err
	}
	if commit != n.entry.object {
		n.flaw = movedSubmodule(commit, n.entry.object)
		return nil
	}
	n.becomeTopOf(repo)
	return nil
}
