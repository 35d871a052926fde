package plan

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
)

// ignores holds the rules in force in each folder.
type ignores struct {
	root    *node
	repos   *repositories
	given   rules                  // from [Options].Ignore
	outer   rules                  // git's, from outside the root
	folders map[string]folderRules // by slash-separated path from the root

	unmatched rules            // those of the given rules that no path has matched so far
	flaws     map[string]*flaw // of the ignore files that other checkouts have otherwise, by path from the root
}

// folderRules are the rules in force in one folder, weakest first.
// The two kinds add up: neither can bring back what the other excludes.
type folderRules struct {
	git rules // from .gitignore and git's other ignore files, where git itself is not asked
	own rules // from .plugshipignore
}

// loadIgnores reads the rules from outside root. Those inside it are read by [ignores.enter].
func loadIgnores(root *node, repos *repositories, patterns []string) (*ignores, error) {
	g := &ignores{root: root, repos: repos, folders: map[string]folderRules{}, flaws: map[string]*flaw{}}
	for _, pattern := range patterns {
		r, err := givenRule(pattern, root.onDisk)
		if err != nil {
			return nil, err
		}
		g.given = append(g.given, r)
	}
	g.unmatched = slices.Clone(g.given)
	if root.repo != nil {
		return g, nil
	}
	var err error
	g.outer, err = outerRules(repos.ctx, root.onDisk)
	return g, err
}

// givenRule refuses a pattern that could match nothing, since that would publish what was meant to stay out.
func givenRule(pattern, root string) (rule, error) {
	line := trimLine(filepath.ToSlash(pattern))
	if fromRoot := asPathIn(root, line); fromRoot != "" {
		line = fromRoot
	}
	// A shell completes a path with this prefix.
	if rest, isPath := strings.CutPrefix(line, "./"); isPath {
		line = "/" + rest
	}
	r := parseRule(line)
	r.origin = "--ignore " + pattern
	names := strings.Split(r.glob, "/")
	isNoPath := slices.ContainsFunc(names, func(name string) bool { return name == "" || name == "." || name == ".." })
	isOneRule := !strings.HasPrefix(line, "#") && !strings.ContainsAny(line, "\r\n")
	if isNoPath || !isOneRule || !doublestar.ValidatePattern(r.glob) {
		return rule{}, fault.New(fault.Usage,
			"ignore pattern %q can match nothing; write it as a line of .plugshipignore, such as *.log", pattern)
	}
	return r, nil
}

// asPathIn gives the line of an ignore file for a pattern that is a path into root, absolute or from the
// working folder. It is empty for any other, and for one that matches something as it is written.
func asPathIn(root, pattern string) string {
	written := parseRule(strings.TrimPrefix(pattern, "./"))
	isName := !strings.Contains(strings.TrimSuffix(pattern, "/"), "/")
	isFolderItself := path.Base(pattern) == "." || path.Base(pattern) == ".."
	isMalformed := strings.Contains(pattern, "//") || strings.HasPrefix(pattern, "#")
	if isName || isFolderItself || isMalformed || written.negated {
		return ""
	}
	// The last name is not resolved, since it may be a link that is to be left out.
	parent, err := portable.Resolve(filepath.FromSlash(path.Dir(path.Clean(pattern))))
	if err != nil || !portable.Inside(root, parent) {
		return ""
	}
	// A pattern that is not valid matches nothing here, and is refused later.
	matches, _ := doublestar.Glob(os.DirFS(root), written.glob, doublestar.WithNoFollow())
	if len(matches) > 0 {
		return ""
	}
	// Rel cannot fail, since root holds parent.
	relative, _ := filepath.Rel(root, parent)
	line := path.Join("/", filepath.ToSlash(relative), path.Base(pattern))
	if written.foldersOnly {
		return line + "/"
	}
	return line
}

// see notes which of the given rules match a path that the walk has reached.
func (g *ignores) see(name string, isFolder bool) {
	g.unmatched = slices.DeleteFunc(g.unmatched, func(r rule) bool { return r.matches(name, isFolder) })
}

// enter reads the ignore files of the folder that has that path in the plugin. Its parent has been entered.
func (g *ignores) enter(dir string, folder *node) error {
	if _, known := g.folders[dir]; known {
		return nil
	}
	inForce := g.folders[path.Dir(dir)]
	var err error
	if inForce.own, err = g.extend(inForce.own, dir, folder, ".plugshipignore"); err != nil {
		return err
	}
	if dir == "." {
		inForce.own = append(inForce.own, g.given...)
		inForce.git = g.outer
	}
	if folder.repo == nil {
		if inForce.git, err = g.extend(inForce.git, dir, folder, ".gitignore"); err != nil {
			return err
		}
	}
	g.folders[dir] = inForce
	return nil
}

// extend gives the inherited rules, followed by those of the folder's ignore file of that name.
func (g *ignores) extend(inherited rules, dir string, folder *node, name string) (rules, error) {
	file := filepath.Join(folder.onDisk, name)
	if !exists(file) {
		return inherited, nil
	}
	// The file may be a link that git has checked out as text.
	links := resolver{root: g.root, repos: g.repos}
	if target, err := links.step(folder, name); err == nil {
		file = target.onDisk
		// A hidden edit to the rules counts even if their file does not ship.
		if target.flaw != nil && target.flaw.rule == ruleHiddenEdit {
			g.flaws[path.Join(dir, name)] = target.flaw
		}
	}
	found, err := readRules(file, path.Join(dir, name))
	if err != nil {
		return nil, err
	}
	localFile, err := pathIfLocal(path.Join(dir, name), folder)
	if err != nil {
		return nil, err
	}
	for i := range found {
		found[i].stripPrefix = dir + "/"
		found[i].localFile = localFile
	}
	// Sibling folders share the inherited rules, so Clip makes append copy them before it adds any.
	return append(slices.Clip(inherited), found...), nil
}

// pathIfLocal gives back the path of a folder's ignore file if git ignores that file, and is empty otherwise.
func pathIfLocal(file string, folder *node) (string, error) {
	n, err := folder.child(path.Base(file))
	if err != nil {
		return "", err
	}
	isLocal, err := n.isLocal()
	if err != nil || !isLocal {
		return "", err
	}
	return file, nil
}

// checkLocalRules records a flaw if a tracked path would fare otherwise in a checkout without the local rules.
func (g *ignores) checkLocalRules(name string, isFolder bool) {
	own := g.folders[path.Dir(name)].own
	deciding := own.deciding(name, isFolder)
	if deciding == nil || deciding.localFile == "" || g.flaws[deciding.localFile] != nil {
		return
	}
	shared := slices.DeleteFunc(slices.Clone(own), func(r rule) bool { return r.localFile != "" })
	shipsElsewhere := shared.reason(name, isFolder) == ""
	shipsHere := deciding.negated
	if shipsHere != shipsElsewhere {
		g.flaws[deciding.localFile] = localRules(name)
	}
}

// reason says why a path in an entered folder is left out even if git tracks it, or is empty.
func (g *ignores) reason(name string, isFolder bool) string {
	if systemLitter().MatchString(path.Base(name)) {
		return reasonLitter
	}
	return g.folders[path.Dir(name)].own.reason(name, isFolder)
}

// gitReason says why git ignores the node at that path in an entered folder, or is empty.
func (g *ignores) gitReason(name string, n *node, isFolder bool) (string, error) {
	if n.repo == nil {
		return g.folders[path.Dir(name)].git.reason(name, isFolder), nil
	}
	if n.tracked {
		return "", nil
	}
	origin, err := n.repo.ignoreRule(n.inRepo)
	if origin == "" {
		return "", err
	}
	return "ignored by " + origin, nil
}
