package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/plugin"
)

// Staged is the folder that holds a plugin inside a source distribution or a container image.
const Staged = ".agent-plugin"

// A source is a plugin's folder and how to choose from it.
type source struct {
	root    string
	minimal bool // whether only chosen paths ship

	// The paths of both sets are slash-separated, from the root.
	chosen        map[string]bool // what ships whatever the ignore rules say
	chosenParents map[string]bool // the folders above those, which the walk must enter even if they are ignored
}

func newSource(root string) *source {
	return &source{
		root:          root,
		chosen:        map[string]bool{},
		chosenParents: map[string]bool{},
	}
}

// pyproject is the part of a pyproject.toml that says where its plugin is.
type pyproject struct {
	Tool struct {
		AgentPlugins *struct {
			Root    string   `toml:"root"`
			Include []string `toml:"include"`
		} `toml:"agent-plugins"`
	} `toml:"tool"`
}

// Root gives the folder of the plugin that [Build] would plan for dir.
func Root(dir string) (string, error) {
	src, err := findSource(dir, Options{})
	if err != nil {
		return "", err
	}
	return src.root, nil
}

func findSource(dir string, opts Options) (*source, error) {
	// What a source distribution has staged is a finished plan, so all of it ships.
	if staged, err := plugin.Open(filepath.Join(dir, Staged)); err == nil {
		src := newSource(staged.Root)
		src.choose(".")
		return src, nil
	}
	project, err := readPyproject(filepath.Join(dir, "pyproject.toml"))
	if err != nil {
		return nil, err
	}
	if settings := project.Tool.AgentPlugins; settings != nil {
		dir = text.From(dir, settings.Root)
		opts.Minimal = true
		opts.Include = slices.Concat(settings.Include, opts.Include)
	}
	p, err := plugin.Open(dir)
	if err != nil {
		return nil, err
	}
	src := newSource(p.Root)
	if opts.Minimal {
		src.minimal = true
		src.chooseMinimum(p)
	}
	for _, pattern := range opts.Include {
		if err := src.include(pattern); err != nil {
			return nil, err
		}
	}
	return src, nil
}

// readPyproject gives the zero value for a file that is absent or says nothing of a plugin.
func readPyproject(file string) (pyproject, error) {
	if !isRegularFile(file) {
		return pyproject{}, nil
	}
	data, err := text.ReadFile(file)
	if err != nil {
		return pyproject{}, err
	}
	// A pyproject.toml that only belongs to a bundled server is just a file to ship, and need not parse.
	if !bytes.Contains(data, []byte("agent-plugins")) {
		return pyproject{}, nil
	}
	var project pyproject
	err = tomlfile.Decode(file, data, &project)
	return project, err
}

func isRegularFile(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular()
}

func (s *source) chooseMinimum(p *plugin.Plugin) {
	s.choose("skills")
	s.choose("mcp.json")
	m, err := p.Manifest()
	if err == nil && m.File != "" {
		s.choose(m.File)
	}
	// A broken manifest is chosen too, so that the plan reports its fault and not its absence.
	if invalid, ok := errors.AsType[*plugin.ValidationError](err); ok {
		s.choose(invalid.Findings[0].File)
	}
}

func (s *source) choose(name string) {
	s.chosen[name] = true
	for name != "." {
		name = path.Dir(name)
		s.chosenParents[name] = true
	}
}

// include chooses what a glob pattern matches. A pattern that matches nothing is an error.
func (s *source) include(pattern string) error {
	clean := path.Clean(filepath.ToSlash(pattern))
	staysInRoot := fs.ValidPath(clean) && !filepath.IsAbs(pattern)
	if pattern == "" || !staysInRoot {
		return fault.New(fault.Invalid,
			"include pattern %q leaves the plugin's root, %s; write it from there, with no ..", pattern, s.root)
	}
	matches, err := doublestar.Glob(os.DirFS(s.root), clean, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return fmt.Errorf("include pattern %q: %w", pattern, err)
	}
	matches = slices.DeleteFunc(matches, isGitMetadata)
	if len(matches) == 0 {
		return fault.New(fault.Invalid,
			"include pattern %q matches nothing that can ship in %s; correct or remove it", pattern, s.root)
	}
	for _, match := range matches {
		s.choose(match)
	}
	return nil
}
