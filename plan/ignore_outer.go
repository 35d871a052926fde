package plan

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/git"

	"github.com/plugship/plugship/internal/text"
)

// outerRules gives git's rules from outside a root for which git is not asked, weakest first.
func outerRules(ctx context.Context, root string) (rules, error) {
	var outer rules
	for _, file := range outerIgnoreFiles(ctx, root) {
		found, err := readRules(file.path, file.path)
		if err != nil {
			return nil, err
		}
		// Rel cannot fail, since each file applies to the root or to a folder above it.
		pathToRoot, _ := filepath.Rel(file.appliesTo, root)
		for _, r := range found {
			if pathToRoot != "." {
				r.addPrefix = filepath.ToSlash(pathToRoot) + "/"
			}
			outer = append(outer, r)
		}
	}
	// A rule by which the root itself ends up ignored, such as dist/, is not about what the plugin holds.
	// Another may then take its place, so the search starts again.
	for {
		at := outer.excludingRoot(root)
		if at < 0 {
			return outer, nil
		}
		outer = slices.Delete(outer, at, at+1)
	}
}

// excludingRoot gives the position of an outer rule that excludes the root or a folder above it, or -1.
// A rule that a later one overrides for that folder excludes nothing.
func (list rules) excludingRoot(root string) int {
	for levelsUp := range strings.Count(filepath.ToSlash(root), "/") {
		for at, r := range slices.Backward(list) {
			// The prefix ends with a slash, so it has a name for each slash.
			depth := strings.Count(r.addPrefix, "/") - levelsUp
			if depth <= 0 {
				continue
			}
			folder := strings.Join(strings.Split(r.addPrefix, "/")[:depth], "/")
			if !r.matches(folder, true) {
				continue
			}
			if r.negated {
				break
			}
			return at
		}
	}
	return -1
}

// An ignoreFile is a file of git's ignore rules.
type ignoreFile struct {
	path      string
	appliesTo string // the folder from which its rules count paths
}

// outerIgnoreFiles lists git's ignore files outside root, weakest first.
func outerIgnoreFiles(ctx context.Context, root string) []ignoreFile {
	var parents []ignoreFile
	top := root
	for !git.IsTop(top) {
		parent := filepath.Dir(top)
		if parent == top {
			// Outside a repository, the .gitignore files above root do not count.
			return []ignoreFile{{path: globalIgnoreFile(ctx, root), appliesTo: root}}
		}
		parents = append(parents, ignoreFile{path: filepath.Join(parent, ".gitignore"), appliesTo: parent})
		top = parent
	}
	slices.Reverse(parents)
	files := []ignoreFile{
		{path: globalIgnoreFile(ctx, top), appliesTo: top},
		{path: filepath.Join(git.CommonDir(top), "info", "exclude"), appliesTo: top},
	}
	return append(files, parents...)
}

// globalIgnoreFile asks git, whose settings may come from many files, and otherwise takes its default.
func globalIgnoreFile(ctx context.Context, dir string) string {
	// Outside a repository git need not be installed, and it also fails if there is no such setting.
	configured, _ := runGit(ctx, dir, "config", "--path", "core.excludesFile")
	configured = strings.TrimSpace(configured)
	if configured != "" {
		return text.From(dir, configured)
	}
	home, _ := os.UserHomeDir()
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	return filepath.Join(configHome, "git", "ignore")
}
