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
	"strings"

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
	minimal bool            // nothing ships unless it is chosen
	chosen  map[string]bool // true for what ships whatever the ignore rules say; false for its parents
}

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
	// What a source distribution has staged is a finished plan.
	if staged, err := plugin.Open(filepath.Join(dir, Staged)); err == nil {
		return &source{root: staged.Root, chosen: map[string]bool{".": true}}, nil
	}
	project, err := readPyproject(filepath.Join(dir, "pyproject.toml"))
	if err != nil {
		return nil, err
	}
	if settings := project.Tool.AgentPlugins; settings != nil {
		dir = text.From(dir, settings.Root)
		opts.Minimal, opts.Include = true, slices.Concat(settings.Include, opts.Include)
	}
	p, err := plugin.Open(dir)
	if err != nil {
		return nil, err
	}
	src := &source{root: p.Root, minimal: opts.Minimal, chosen: map[string]bool{}}
	if opts.Minimal {
		src.chooseMinimum(p)
	}
	for _, pattern := range opts.Include {
		if err := src.include(pattern); err != nil {
			return nil, err
		}
	}
	return src, nil
}

func readPyproject(file string) (project pyproject, err error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return project, nil //nolint:nilerr // Most plugins are not Python projects.
	}
	data, err := text.ReadFile(file)
	// One that only belongs to a bundled server is just a file to ship.
	if err != nil || !bytes.Contains(data, []byte("agent-plugins")) {
		return project, err
	}
	return project, tomlfile.Decode(file, data, &project)
}

func (s *source) chooseMinimum(p *plugin.Plugin) {
	s.choose("skills")
	s.choose("mcp.json")
	if m, err := p.Manifest(); err == nil && m.File != "" {
		s.choose(m.File)
	} else if invalid, ok := errors.AsType[*plugin.ValidationError](err); ok {
		s.choose(invalid.Findings[0].File)
	}
}

func (s *source) choose(name string) {
	s.chosen[name] = true
	for name != "." {
		name = path.Dir(name)
		s.chosen[name] = s.chosen[name] || false
	}
}

func (s *source) include(pattern string) error {
	clean := path.Clean(filepath.ToSlash(pattern))
	if !fs.ValidPath(clean) || filepath.IsAbs(pattern) || pattern == "" {
		return fault.New(fault.Invalid, "include pattern %q leaves the plugin's root, %s; write it from there, with no ..", pattern, s.root)
	}
	matches, err := doublestar.Glob(os.DirFS(s.root), clean, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return fmt.Errorf("include pattern %q: %w", pattern, err)
	}
	matches = slices.DeleteFunc(matches, func(match string) bool { return slices.Contains(strings.Split(match, "/"), ".git") })
	if len(matches) == 0 {
		return fault.New(fault.Invalid, "include pattern %q matches nothing that can ship in %s; correct or remove it", pattern, s.root)
	}
	for _, match := range matches {
		s.choose(match)
	}
	return nil
}
