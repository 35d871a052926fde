package plan

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// ignores holds the rules in force in each folder.
type ignores struct {
	root    string
	folders map[string]folderRules // by slash-separated path from the root
	outer   rules                  // git's, from outside the root
}

// folderRules are the rules in force in one folder, weakest first.
// The two kinds add up: neither can bring back what the other excludes.
type folderRules struct {
	git rules // from .gitignore and git's other ignore files
	own rules // from .plugshipignore
}

// litter matches the names that editors, systems and tools leave behind.
var litter = lazy.Regexp(`^(?:\.DS_Store|(?i:thumbs\.db|desktop\.ini)|__MACOSX|\._.*|.*:Zone\.Identifier|` +
	`.*~|\..*\.sw[a-p]|.*\.sw[op]|\.#.*|#.*#|\.idea|__pycache__|\.hg|\.svn|` +
	regexp.QuoteMeta(atomicfile.Prefix) + `.*)$`)

// loadIgnores reads git's rules from outside root. Those inside it are read by [ignores.enter].
func loadIgnores(root string) (*ignores, error) {
	g := &ignores{root: root, folders: map[string]folderRules{}}
	for _, file := range outerIgnoreFiles(root) {
		found, err := readRules(file.path, file.path)
		if err != nil {
			return nil, err
		}
		// Rel cannot fail, since each file applies to the root or to a folder above it.
		pathToRoot, _ := filepath.Rel(file.appliesTo, root)
		pathToRoot = filepath.ToSlash(pathToRoot)
		for _, r := range found {
			// A rule that excludes the root itself, such as dist/, is not about what the plugin holds.
			excludesRoot := !r.negated && r.excludesFolder(pathToRoot)
			if excludesRoot {
				continue
			}
			if pathToRoot != "." {
				r.addPrefix = pathToRoot + "/"
			}
			g.outer = append(g.outer, r)
		}
	}
	return g, nil
}

// enter reads the ignore files of a folder whose parent has been entered.
func (g *ignores) enter(dir string) error {
	if _, known := g.folders[dir]; known {
		return nil
	}
	inherited := g.folders[path.Dir(dir)]
	if dir == "." {
		inherited.git = g.outer
	}
	gitRules, err := g.extend(inherited.git, dir, ".gitignore")
	if err != nil {
		return err
	}
	ownRules, err := g.extend(inherited.own, dir, ".plugshipignore")
	if err != nil {
		return err
	}
	g.folders[dir] = folderRules{git: gitRules, own: ownRules}
	return nil
}

// extend gives the inherited rules, followed by those of the ignore file name in dir.
func (g *ignores) extend(inherited rules, dir, name string) (rules, error) {
	found, err := readRules(filepath.Join(g.root, dir, name), path.Join(dir, name))
	if err != nil {
		return nil, err
	}
	for i := range found {
		found[i].stripPrefix = dir + "/"
	}
	// Sibling folders share the inherited rules, so Clip makes append copy them before it adds any.
	return append(slices.Clip(inherited), found...), nil
}

// reason says why a path in an entered folder is left out, or is empty.
func (g *ignores) reason(name string, isFolder bool) string {
	if litter().MatchString(path.Base(name)) || name == ".vscode" {
		return "editor or system litter"
	}
	if isLocalSettings(name) {
		return "a client's settings for this machine"
	}
	if isFolder && isOwnLayout(filepath.Join(g.root, name)) {
		return "a layout that plugship wrote"
	}
	inForce := g.folders[path.Dir(name)]
	if r, ok := inForce.own.excluding(name, isFolder); ok {
		return "ignored by " + r.origin
	}
	if r, ok := inForce.git.excluding(name, isFolder); ok {
		return "ignored by " + r.origin
	}
	return ""
}

func isLocalSettings(name string) bool {
	// The leading slash lets one suffix match whole names, both at the root and below it.
	rooted := "/" + name
	return strings.HasSuffix(rooted, "/.claude/settings.local.json") ||
		strings.HasSuffix(rooted, "/.github/copilot/settings.local.json")
}

// isOwnLayout reports whether dir is an OCI layout that plugship wrote, such as the output of an earlier pack.
func isOwnLayout(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "oci-layout")); err != nil {
		return false
	}
	index, _ := text.ReadFile(filepath.Join(dir, "index.json"))
	return bytes.Contains(index, []byte(`"dev.plugship.layout"`))
}
