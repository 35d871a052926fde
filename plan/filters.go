package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/text"
)

// filters holds the lines of .gitattributes that are in force in each folder on disk, weakest first. They
// serve files that git does not track, such as those of an export. Each folder costs one look for that
// file, and no other file is read unless a line gives it a filter.
type filters map[string][]filterLine

// A filterLine is a line of .gitattributes that sets or clears the filter.
type filterLine struct {
	rule
	dir    string // the folder of its file
	filter string // empty if the line clears it
}

// findStandIn gives the flaw of a file that stands in for what a filter would give, or nil.
func (all filters) findStandIn(file string) (*flaw, error) {
	for _, line := range slices.Backward(all.inForce(filepath.Dir(file))) {
		// Rel cannot fail, since the line's folder holds the file.
		relative, _ := filepath.Rel(line.dir, file)
		if !line.matches(filepath.ToSlash(relative), false) {
			continue
		}
		standIn := standInFor(line.filter)
		if standIn == nil {
			return nil, nil
		}
		return standIn.check(file)
	}
	return nil, nil
}

// inForce looks above the plugin too, since the export of a repository has its attributes at the top.
func (all filters) inForce(dir string) []filterLine {
	if lines, isKnown := all[dir]; isKnown {
		return lines
	}
	var inherited []filterLine
	parent := filepath.Dir(dir)
	if parent != dir {
		inherited = all.inForce(parent)
	}
	all[dir] = slices.Concat(inherited, readFilterLines(dir))
	return all[dir]
}

func readFilterLines(dir string) []filterLine {
	file := filepath.Join(dir, ".gitattributes")
	if !isRegularFile(file) {
		return nil
	}
	// As in git, a file of attributes that cannot be read sets none.
	data, _ := text.ReadFile(file)
	var lines []filterLine
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		r := parseRule(fields[0])
		if !doublestar.ValidatePattern(r.glob) {
			continue
		}
		for _, attribute := range fields[1:] {
			name, value, _ := strings.Cut(strings.TrimLeft(attribute, "-!"), "=")
			if name == "filter" {
				lines = append(lines, filterLine{rule: r, dir: dir, filter: value})
			}
		}
	}
	return lines
}
