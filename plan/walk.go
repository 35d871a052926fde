package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plugin"
)

// A walker fills a plan from the folder of a source.
type walker struct {
	*source
	plan       *Plan
	tree       portable.Tree // checks the names that ship, and counts them against the limits
	ignores    *ignores
	never      func(source string) bool
	executable map[string]bool // by git's index, where the file system has no such bit
}

// A place is a file or folder that the walk has reached. Its two paths differ at and below a link.
type place struct {
	target  string // its path in the plugin that ships
	actual  string // its path from the root on disk, with links followed
	chosen  bool   // whether it ships whatever the ignore rules say
	leftOut string // why it does not ship, although something chosen inside it may
}

// child is an entry of the folder. It is chosen or left out along with the folder.
func (dir place) child(name string) place {
	return place{
		target:  path.Join(dir.target, name),
		actual:  path.Join(dir.actual, name),
		chosen:  dir.chosen,
		leftOut: dir.leftOut,
	}
}

func walk(src *source, opts Options) (*Plan, error) {
	ignores, err := loadIgnores(src.root)
	if err != nil {
		return nil, err
	}
	w := &walker{
		source: src,
		// The lists are never nil, so that JSON shows [] and not null.
		plan:    &Plan{Root: src.root, Files: []File{}, Skipped: []plugin.Skipped{}, Findings: plugin.Findings{}},
		tree:    portable.Tree{Limits: opts.Limits},
		ignores: ignores,
		never:   neverShipped(src.root, opts.Never),
	}
	if runtime.GOOS == "windows" {
		w.executable = executablesInGit(src.root)
	}
	top := place{target: ".", actual: ".", chosen: src.chosen["."]}
	if src.minimal {
		top.leftOut = "not the manifest, skills/, mcp.json or an included file"
	}
	if err := w.visitFolder(top, nil); err != nil {
		return nil, err
	}
	return w.plan, nil
}

func (w *walker) onDisk(name string) string { return filepath.Join(w.root, filepath.FromSlash(name)) }

// visitFolder visits a folder's entries. Parents are the actual paths above it, by which a loop is seen.
func (w *walker) visitFolder(dir place, parents []string) error {
	entries, err := os.ReadDir(w.onDisk(dir.actual))
	if err != nil {
		return err
	}
	if err := w.ignores.enter(dir.target); err != nil {
		return err
	}
	parents = append(parents, dir.actual)
	for _, entry := range entries {
		if err := w.visitEntry(dir.child(entry.Name()), entry, parents); err != nil {
			return err
		}
	}
	return nil
}

// visitEntry skips, refuses or adds one entry of a folder.
func (w *walker) visitEntry(at place, entry fs.DirEntry, parents []string) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	var badLink string
	if !isFileOrFolder(info) {
		info, badLink = w.follow(&at, info, parents)
	}
	if w.chosen[at.target] {
		at.chosen = true
	}
	if !at.chosen && at.leftOut == "" {
		at.leftOut, err = w.ignoreReason(at, info.IsDir())
		if err != nil {
			return err
		}
	}

	source := w.onDisk(at.actual)
	isLeftOut := !at.chosen && at.leftOut != ""
	holdsChosen := info.IsDir() && w.chosenParents[at.target]
	// The reasons to skip come first, so that a bad link which would not ship is no fault.
	switch {
	case isGitMetadata(at.actual):
		w.skip(at, "git's own files")
	case w.never(source):
		w.skip(at, "plugship's output or cache")
	case isLeftOut && !holdsChosen:
		w.skip(at, at.leftOut)
	case badLink != "":
		w.refuse(at, "link", badLink, "copy the content into the plugin, or list the path in .plugshipignore")
	case info.IsDir():
		return w.addFolder(at, parents)
	default:
		return w.addFile(at, source, info)
	}
	return nil
}

func (w *walker) addFolder(at place, parents []string) error {
	// Linked folders can multiply without holding a file, so they count against the limits too.
	isLinked := at.target != at.actual
	if isLinked {
		if err := w.tree.AddFolder(at.target); err != nil {
			return w.refusePath(at, err)
		}
	}
	return w.visitFolder(at, parents)
}

func (w *walker) addFile(at place, source string, info fs.FileInfo) error {
	if err := w.tree.AddFile(at.target, info.Size()); err != nil {
		return w.refusePath(at, err)
	}
	hasExecutableBit := info.Mode()&0o100 != 0
	w.plan.Files = append(w.plan.Files, File{
		Source:     source,
		Target:     at.target,
		Size:       info.Size(),
		Executable: hasExecutableBit || w.executable[at.actual],
	})
	return nil
}

func isFileOrFolder(info fs.FileInfo) bool { return info.Mode().IsRegular() || info.IsDir() }

// follow moves at to the target of a link, or says why that cannot ship.
func (w *walker) follow(at *place, link fs.FileInfo, parents []string) (fs.FileInfo, string) {
	resolved, err := filepath.EvalSymlinks(w.onDisk(at.actual))
	if err != nil {
		return link, "is a link that leads nowhere"
	}
	if !portable.Inside(w.root, resolved) {
		return link, "is a link to " + resolved + ", outside the plugin"
	}
	info, err := os.Stat(resolved)
	if err != nil || !isFileOrFolder(info) {
		return link, "is neither a file nor a folder"
	}
	actual, _ := filepath.Rel(w.root, resolved)
	actual = filepath.ToSlash(actual)
	if slices.Contains(parents, actual) {
		return link, "is a link to a folder that holds it"
	}
	at.actual = actual
	return info, ""
}

// ignoreReason says why a place is left out, or is empty. The rules are applied to the target
// of a link too, so that a link cannot ship an ignored file.
func (w *walker) ignoreReason(at place, isFolder bool) (string, error) {
	reason := w.ignores.reason(at.target, isFolder)
	if reason != "" || at.actual == at.target {
		return reason, nil
	}
	// The walk may not have reached the target, so each folder on the way to it is entered here.
	// The search goes on after a rule matches, because a chosen path further down overrides it.
	names := strings.Split(at.actual, "/")
	current := "."
	for i, name := range names {
		if err := w.ignores.enter(current); err != nil {
			return "", err
		}
		current = path.Join(current, name)
		if w.chosen[current] {
			return "", nil
		}
		if reason == "" {
			isParent := i < len(names)-1
			reason = w.ignores.reason(current, isParent || isFolder)
		}
	}
	if reason == "" {
		return "", nil
	}
	return fmt.Sprintf("leads to %s: %s", at.actual, reason), nil
}

// refusePath turns a path that is not portable into a finding. Only a limit is an error, which ends the walk.
func (w *walker) refusePath(at place, cause error) error {
	if _, ok := errors.AsType[*portable.LimitError](cause); ok {
		return fmt.Errorf("%s: %w", w.root, cause)
	}
	w.refuse(at, "portable-path", cause.Error(), "rename it, or list it in .plugshipignore")
	return nil
}

func (w *walker) skip(at place, reason string) {
	w.plan.Skipped = append(w.plan.Skipped, plugin.Skipped{Path: at.target, Reason: reason})
}

func (w *walker) refuse(at place, rule, message, fix string) {
	w.plan.Findings = append(w.plan.Findings, plugin.Finding{
		Level:   plugin.Error,
		Rule:    rule,
		File:    at.target,
		Message: message,
		Fix:     fix,
	})
}
