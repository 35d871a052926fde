package plugin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plugship/plugship/internal/text"
)

// Unbounded lifts a bound of [TreeOptions].
const Unbounded = -1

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

func drawTree(root string, files []string, opts TreeOptions) string {
	var out strings.Builder
	out.WriteString(text.Line(root) + "\n")
	room, hidden := cmp.Or(opts.MaxFiles, 100), 0
	var draw func(files []string, indent string, levels int)
	draw = func(files []string, indent string, levels int) {
		for len(files) > 0 && room != 0 {
			name, _, isFolder := strings.Cut(files[0], "/")
			var inside []string
			for ; isFolder && len(files) > 0 && strings.HasPrefix(files[0], name+"/"); files = files[1:] {
				inside = append(inside, files[0][len(name)+1:])
			}
			if !isFolder {
				files = files[1:]
			}
			branch, trunk := "├── ", "│   "
			if len(files) == 0 {
				branch, trunk = "└── ", "    "
			}
			out.WriteString(indent + branch + text.Line(name))
			switch {
			case !isFolder:
				out.WriteString("\n")
				room--
			case levels == 1:
				fmt.Fprintf(&out, "/ (%s)\n", text.Count(len(inside), "file"))
				room--
			default:
				out.WriteString("/\n")
				draw(inside, indent+trunk, levels-1)
			}
		}
		hidden += len(files)
	}
	draw(files, "", cmp.Or(opts.MaxDepth, 4))
	if hidden > 0 {
		fmt.Fprintf(&out, "… and %s\n", text.Count(hidden, "more file"))
	}
	return out.String()
}
