package plugin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plugship/plugship/internal/text"
)

// Unbounded lifts a bound of [TreeOptions].
const Unbounded = -1

const (
	defaultTreeDepth = 4
	defaultTreeFiles = 100
)

// TreeOptions bound a drawn tree.
type TreeOptions struct {
	MaxDepth int // levels to show; 4 by default
	MaxFiles int // files and closed folders to show; 100 by default
}

// Tree draws the plugin's files. It opens none of them.
func (p *Plugin) Tree(opts TreeOptions) (string, error) {
	files, err := p.files()
	return drawTree(p.Root, files, opts), err
}

// Tree draws the skill's files. It opens none of them.
func (s *Skill) Tree(opts TreeOptions) (string, error) {
	files, err := s.Files()
	return drawTree(s.Path(), files, opts), err
}

// drawTree draws files, which are sorted, so that those of one folder are adjacent.
func drawTree(root string, files []string, opts TreeOptions) string {
	w := treeWriter{remaining: cmp.Or(opts.MaxFiles, defaultTreeFiles)}
	w.out.WriteString(text.Line(root) + "\n")
	w.drawFolder(files, "", cmp.Or(opts.MaxDepth, defaultTreeDepth))
	if w.omitted > 0 {
		fmt.Fprintf(&w.out, "… and %s\n", text.Count(w.omitted, "more file"))
	}
	return w.out.String()
}

// A treeWriter draws a tree within its bounds. The bounds count down to their end,
// which [Unbounded] never reaches because it starts below zero.
type treeWriter struct {
	out       strings.Builder
	remaining int // how many more files and closed folders may be shown
	omitted   int // how many files there was no room for
}

func (w *treeWriter) drawFolder(files []string, indent string, levels int) {
	for len(files) > 0 && w.remaining != 0 {
		name, _, isFolder := strings.Cut(files[0], "/")
		var inside []string
		if isFolder {
			inside, files = cutFolder(files, name)
		} else {
			files = files[1:]
		}

		branch, trunk := "├── ", "│   "
		if len(files) == 0 {
			branch, trunk = "└── ", "    "
		}
		w.out.WriteString(indent + branch + text.Line(name))
		switch {
		case !isFolder:
			w.out.WriteString("\n")
			w.remaining--
		case levels == 1:
			fmt.Fprintf(&w.out, "/ (%s)\n", text.Count(len(inside), "file"))
			w.remaining--
		default:
			w.out.WriteString("/\n")
			w.drawFolder(inside, indent+trunk, levels-1)
		}
	}
	w.omitted += len(files)
}

// cutFolder splits off the leading files that are in the folder name, and gives them as paths from it.
func cutFolder(files []string, name string) (inside, rest []string) {
	prefix := name + "/"
	for _, file := range files {
		relative, ok := strings.CutPrefix(file, prefix)
		if !ok {
			break
		}
		inside = append(inside, relative)
	}
	return inside, files[len(inside):]
}
