package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// A rule is one line of an ignore file, as gitignore(5) defines it.
type rule struct {
	glob        string
	anchored    bool // whether it matches a path from its file's folder, and not just a name
	foldersOnly bool
	negated     bool
	origin      string // its file, line number and text
	localFile   string // its file, if git ignores that, so that other checkouts lack it

	// These turn a path from the plugin's root into one from the folder of the rule's file.
	stripPrefix string // for a file inside the root
	addPrefix   string // for a file above the root
}

type rules []rule

// reason names the rule that excludes a path from the plugin's root, or is empty.
func (list rules) reason(name string, isFolder bool) string {
	r := list.deciding(name, isFolder)
	if r == nil || r.negated {
		return ""
	}
	return "ignored by " + r.origin
}

// deciding gives the last rule that matches a path from the plugin's root, as in git, or nil.
func (list rules) deciding(name string, isFolder bool) *rule {
	for i, r := range slices.Backward(list) {
		relative := r.addPrefix + strings.TrimPrefix(name, r.stripPrefix)
		if r.matches(relative, isFolder) {
			return &list[i]
		}
	}
	return nil
}

// matches takes a path from the folder of the rule's file.
func (r rule) matches(name string, isFolder bool) bool {
	if r.foldersOnly && !isFolder {
		return false
	}
	if !r.anchored {
		name = path.Base(name)
	}
	// The glob is validated once, when it is parsed.
	return doublestar.MatchUnvalidated(r.glob, name)
}

var (
	// trailingSpaces matches the spaces that end a line, and captures what stays, such as an escaped space.
	trailingSpaces = lazy.Regexp(`((?:^|[^\\])(?:\\\\)*(?:\\ )?) +$`)

	// toDoublestar translates a glob. Braces are plain characters to git, and doublestar has no named classes.
	toDoublestar = strings.NewReplacer(
		// What is already escaped maps to itself, so that it is not escaped twice.
		`\\`, `\\`,
		`\{`, `\{`,
		`\}`, `\}`,
		"{", `\{`,
		"}", `\}`,
		"[:digit:]", "0-9",
		"[:lower:]", "a-z",
		"[:upper:]", "A-Z",
		"[:alpha:]", "a-zA-Z",
		"[:alnum:]", "a-zA-Z0-9",
		"[:xdigit:]", "0-9a-fA-F",
		"[:space:]", " \t",
	)
)

// readRules reads an ignore file, which need not exist. Messages call the file shownAs.
func readRules(file, shownAs string) (rules, error) {
	if !isRegularFile(file) {
		return nil, nil
	}
	data, err := text.ReadFile(file)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(data), "\n")
	// A file with only carriage returns would be one rule that matches nothing, and everything would ship.
	if len(lines) == 1 {
		lines = strings.Split(lines[0], "\r")
	}
	var found rules
	for i, line := range lines {
		line = trimLine(line)
		if line == "" || line[0] == '#' {
			continue
		}
		r := parseRule(line)
		r.origin = fmt.Sprintf("%s:%d (%s)", shownAs, i+1, line)
		// As in git, a malformed pattern matches nothing.
		if doublestar.ValidatePattern(r.glob) {
			found = append(found, r)
		}
	}
	return found, nil
}

// trimLine drops what git disregards at the end of a line.
func trimLine(line string) string {
	line = strings.TrimSuffix(line, "\r")
	return trailingSpaces().ReplaceAllString(line, "$1")
}

func parseRule(line string) rule {
	var r rule
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.foldersOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	r.glob = toDoublestar.Replace(strings.TrimPrefix(line, "/"))
	// To git, dir/** is only what is inside dir, but doublestar would match the folder itself too.
	if strings.HasSuffix(r.glob, "/**") {
		r.glob += "/*"
	}
	return r
}
