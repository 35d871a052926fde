package plan

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// ignores holds the rules in force in each folder. The two kinds add up: neither can bring back what the other excludes.
type ignores struct {
	root    string
	folders map[string]struct{ git, own rules }
	outer   rules // git's, from outside the root
}

// A rule is one line of an ignore file, as gitignore(5) defines it.
type rule struct {
	glob        string
	anchored    bool // it matches a path from its file's folder, and not just a name
	foldersOnly bool
	negated     bool
	strip, add  string // turn a path from the plugin's root into one from the file's folder
	origin      string
}

type rules []rule

var litter = lazy.Regexp(`^(?:\.DS_Store|(?i:thumbs\.db|desktop\.ini)|__MACOSX|\._.*|.*:Zone\.Identifier|` +
	`.*~|\..*\.sw[a-p]|.*\.sw[op]|\.#.*|#.*#|\.idea|__pycache__|\.hg|\.svn|` + regexp.QuoteMeta(atomicfile.Prefix) + `.*)$`)

func loadIgnores(root string) (*ignores, error) {
	g := &ignores{root: root, folders: map[string]struct{ git, own rules }{}}
	for _, file := range outerIgnoreFiles(root) {
		down, _ := filepath.Rel(file.appliesTo, root)
		down = filepath.ToSlash(down)
		found, err := readRules(file.path, file.path)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			// A rule that excludes the root itself, such as dist/, is not about what the plugin holds.
			if r.negated || !r.excludesFolder(down) {
				r.add = strings.TrimPrefix(down+"/", "./")
				g.outer = append(g.outer, r)
			}
		}
	}
	return g, nil
}

// enter reads the ignore files of a folder whose parent has been entered.
func (g *ignores) enter(dir string) error {
	if _, known := g.folders[dir]; known {
		return nil
	}
	inForce := g.folders[path.Dir(dir)]
	if dir == "." {
		inForce.git = g.outer
	}
	for name, list := range map[string]*rules{".gitignore": &inForce.git, ".plugshipignore": &inForce.own} {
		found, err := readRules(filepath.Join(g.root, dir, name), path.Join(dir, name))
		if err != nil {
			return err
		}
		for i := range found {
			found[i].strip = dir + "/"
		}
		*list = append(slices.Clip(*list), found...)
	}
	g.folders[dir] = inForce
	return nil
}

// reason says why a path in an entered folder is left out, or is empty.
func (g *ignores) reason(name string, isFolder bool) string {
	if litter().MatchString(path.Base(name)) || name == ".vscode" {
		return "editor or system litter"
	} else if strings.HasSuffix("/"+name, "/.claude/settings.local.json") || strings.HasSuffix("/"+name, "/.github/copilot/settings.local.json") {
		return "a client's settings for this machine"
	} else if isFolder && isOwnLayout(filepath.Join(g.root, name)) {
		return "a layout that plugship wrote"
	}
	inForce := g.folders[path.Dir(name)]
	for _, list := range []rules{inForce.own, inForce.git} {
		for _, r := range slices.Backward(list) {
			if !r.matches(r.add+strings.TrimPrefix(name, r.strip), isFolder) {
				continue
			} else if r.negated {
				break
			}
			return "ignored by " + r.origin
		}
	}
	return ""
}

func isOwnLayout(dir string) bool {
	if _, err := os.Stat(filepath.Join(dir, "oci-layout")); err != nil {
		return false
	}
	index, _ := text.ReadFile(filepath.Join(dir, "index.json"))
	return bytes.Contains(index, []byte(`"dev.plugship.layout"`))
}

func (r rule) matches(name string, isFolder bool) bool {
	if !r.anchored {
		name = path.Base(name)
	}
	return (isFolder || !r.foldersOnly) && doublestar.MatchUnvalidated(r.glob, name)
}

func (r rule) excludesFolder(dir string) bool {
	return dir != "." && (r.matches(dir, true) || r.excludesFolder(path.Dir(dir)))
}

var (
	trailingSpaces = lazy.Regexp(`((?:^|[^\\])(?:\\\\)*(?:\\ )?) +$`)
	// Braces are plain characters to git, and doublestar has no named classes.
	toDoublestar = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
		"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t")
)

func readRules(file, shownAs string) (found rules, err error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, nil //nolint:nilerr // Most folders have no ignore file.
	}
	data, err := text.ReadFile(file)
	lines := strings.Split(string(data), "\n")
	if len(lines) == 1 { // With only carriage returns it would be one rule that matches nothing, and everything would ship.
		lines = strings.Split(lines[0], "\r")
	}
	for i, line := range lines {
		line = trailingSpaces().ReplaceAllString(strings.TrimSuffix(line, "\r"), "$1")
		if line == "" || line[0] == '#' {
			continue
		}
		r := rule{origin: fmt.Sprintf("%s:%d (%s)", shownAs, i+1, line)}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.foldersOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		if r.glob = toDoublestar.Replace(strings.TrimPrefix(line, "/")); strings.HasSuffix(r.glob, "/**") {
			r.glob += "/*" // what is inside, not the folder itself
		}
		if doublestar.ValidatePattern(r.glob) {
			found = append(found, r)
		}
	}
	return found, err
}
