package plan

import (
	"io"
	"os"
	"path/filepath"
)

const ruleHiddenEdit = "git-hidden-edit"

// findHiddenEdit gives a flaw for an edit that git status does not show. People keep local secrets that way.
func findHiddenEdit(n *node) (*flaw, error) {
	if n.entry == nil || !n.entry.unwatched || n.info == nil {
		return nil, nil
	}
	isEdited, err := n.differsFromIndex()
	if err != nil || !isEdited {
		return nil, err
	}
	return &flaw{
		rule:    ruleHiddenEdit,
		message: "differs from what git records, which skip-worktree or assume-unchanged hides from git status",
		fix: "push from a fresh clone, leave it out with --ignore, " +
			"or clear the mark with git update-index --no-skip-worktree or --no-assume-unchanged",
	}, nil
}

// differsFromIndex compares a tracked file or link with its blob. Line ends do not count, since git may change them.
func (n *node) differsFromIndex() (bool, error) {
	isLink := n.info.Mode()&os.ModeSymlink != 0
	if !isLink && !n.isFile() {
		return false, nil
	}
	hasOtherMode := n.isFile() && !n.hasMode(modeLink) && n.isExecutable() != n.hasMode(modeExecutable)
	if hasOtherMode {
		return true, nil
	}
	onDisk, err := takeCensus(func(w io.Writer) error {
		if isLink {
			return copyLinkText(w, n.onDisk)
		}
		_, err := File{Source: n.onDisk, Size: n.info.Size()}.WriteTo(w)
		return err
	})
	if err != nil {
		return false, err
	}
	blob, err := takeCensus(func(w io.Writer) error { return n.repo.copyBlob(w, n.entry.object) })
	if err != nil {
		return false, err
	}
	return !onDisk.hasSameLines(blob), nil
}

func copyLinkText(w io.Writer, link string) error {
	text, err := os.Readlink(link)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, filepath.ToSlash(text))
	return err
}

// isLocal reports a file of a checkout that no commit has and git status does not show, because git ignores it.
func (n *node) isLocal() (bool, error) {
	if n.repo == nil || n.tracked {
		return false, nil
	}
	origin, err := n.repo.ignoreRule(n.inRepo)
	return origin != "", err
}

// localRules is the flaw of an ignore file that only this checkout has. To obey it would give one commit
// two digests, and to disregard it would publish what its author listed as private.
func localRules(decided string) *flaw {
	return &flaw{
		rule:    "git-local-rules",
		message: "is ignored by git, so other checkouts lack it, yet it decides on the tracked " + decided,
		fix:     "commit it with git add -f, or remove it and give its patterns with --ignore",
	}
}
