package plan

import (
	"cmp"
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

type walker struct {
	*source
	plan       *Plan
	tree       portable.Tree
	ignores    *ignores
	never      func(source string) bool
	executable map[string]bool // by git's index, where the file system has no such bit
}

// A place is a file or folder, by its path in the plugin and by its own path from the root. Links make them differ.
type place struct {
	target, actual string
	chosen         bool   // it ships whatever the ignore rules say
	leftOut        string // why it does not ship, although something chosen inside it does
}

func walk(src *source, opts Options) (*Plan, error) {
	w := &walker{
		source: src,
		plan:   &Plan{Root: src.root, Files: []File{}, Skipped: []plugin.Skipped{}, Findings: plugin.Findings{}},
		tree:   portable.Tree{Limits: opts.Limits},
		never:  neverShipped(src.root, opts.Never),
	}
	top := place{target: ".", actual: ".", chosen: src.chosen["."]}
	if src.minimal {
		top.leftOut = "not the manifest, skills/, mcp.json or an included file"
	}
	var err error
	if w.ignores, err = loadIgnores(src.root); err != nil {
		return nil, err
	}
	if runtime.GOOS == "windows" {
		w.executable = executablesInGit(src.root)
	}
	return w.plan, w.folder(top, nil)
}

func (w *walker) onDisk(name string) string { return filepath.Join(w.root, filepath.FromSlash(name)) }

// folder visits a folder's entries. Parents are the actual paths above it, by which a loop is seen.
func (w *walker) folder(dir place, parents []string) error {
	entries, err := os.ReadDir(w.onDisk(dir.actual))
	if err != nil {
		return err
	}
	if err := w.ignores.enter(dir.target); err != nil {
		return err
	}
	for _, entry := range entries {
		at := place{path.Join(dir.target, entry.Name()), path.Join(dir.actual, entry.Name()), dir.chosen, dir.leftOut}
		if err := w.entry(at, entry, append(parents, dir.actual)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(at place, entry fs.DirEntry, parents []string) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	var badLink string
	if !info.Mode().IsRegular() && !info.IsDir() {
		info, badLink = w.follow(&at, info, parents)
	}
	chosen, holdsChosen := w.chosen[at.target]
	at.chosen = at.chosen || chosen
	if !at.chosen && at.leftOut == "" {
		if at.leftOut, err = w.ignored(at, info.IsDir()); err != nil {
			return err
		}
	}
	switch source := w.onDisk(at.actual); {
	case slices.Contains(strings.Split(at.actual, "/"), ".git"):
		w.skip(at, "git's own files")
	case w.never(source):
		w.skip(at, "plugship's output or cache")
	case !at.chosen && at.leftOut != "" && (!holdsChosen || !info.IsDir()):
		w.skip(at, at.leftOut)
	case badLink != "":
		w.refuse(at, "link", badLink, "copy the content into the plugin, or list the path in .plugshipignore")
	case info.IsDir():
		// Linked folders can multiply without holding a file, so they count too.
		if at.target != at.actual {
			if ok, err := w.admit(at, w.tree.AddFolder(at.target)); !ok {
				return err
			}
		}
		return w.folder(at, parents)
	default:
		ok, err := w.admit(at, w.tree.AddFile(at.target, info.Size()))
		if ok {
			w.plan.Files = append(w.plan.Files, File{source, at.target, info.Size(), info.Mode()&0o100 != 0 || w.executable[at.actual]})
		}
		return err
	}
	return nil
}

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
	if err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return link, "is neither a file nor a folder"
	}
	actual, _ := filepath.Rel(w.root, resolved)
	if slices.Contains(parents, filepath.ToSlash(actual)) {
		return link, "is a link to a folder that holds it"
	}
	at.actual = filepath.ToSlash(actual)
	return info, ""
}

// ignored says why a place is left out. A link is no way round a rule that covers its target.
func (w *walker) ignored(at place, isFolder bool) (string, error) {
	reason := w.ignores.reason(at.target, isFolder)
	if reason != "" || at.actual == at.target {
		return reason, nil
	}
	names, dir := strings.Split(at.actual, "/"), "."
	for i, name := range names {
		if err := w.ignores.enter(dir); err != nil {
			return "", err
		}
		if dir = path.Join(dir, name); w.chosen[dir] {
			return "", nil
		}
		reason = cmp.Or(reason, w.ignores.reason(dir, isFolder || i < len(names)-1))
	}
	if reason != "" {
		reason = fmt.Sprintf("leads to %s: %s", at.actual, reason)
	}
	return reason, nil
}

// admit turns a refused path into a finding. Only a limit ends the walk.
func (w *walker) admit(at place, refusal error) (bool, error) {
	if _, ok := errors.AsType[*portable.LimitError](refusal); ok {
		return false, fmt.Errorf("%s: %w", w.root, refusal)
	} else if refusal != nil {
		w.refuse(at, "portable-path", refusal.Error(), "rename it, or list it in .plugshipignore")
	}
	return refusal == nil, nil
}

func (w *walker) skip(at place, reason string) {
	w.plan.Skipped = append(w.plan.Skipped, plugin.Skipped{Path: at.target, Reason: reason})
}

func (w *walker) refuse(at place, rule, message, fix string) {
	w.plan.Findings = append(w.plan.Findings, plugin.Finding{Level: plugin.Error, Rule: rule, File: at.target, Message: message, Fix: fix})
}
