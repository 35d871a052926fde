package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/git"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/plugin"
)

// Staged is the folder that holds a plugin inside a source distribution or a container image.
const Staged = ".agent-plugin"

// A source is a plugin's folder and how to choose from it.
type source struct {
	dir  string // as it was named
	root string // absolute, with links resolved
	top  *node
	fsys fs.FS // what include patterns are matched against

	pulled    *pulledTree // nil unless the folder is in a cache
	isDefined bool        // whether an entry of a marketplace gives the manifest
	isStaged  bool
	isPython  bool     // whether Python's packaging says what ships, which knows no ignore files
	patterns  []string // what the Python project includes

	minimal  bool   // whether the plan starts from the minimum, and not from the whole folder
	minimum  choice // what a minimal plan starts from
	needed   choice // what a client's layout adds to that, under the usual ignore rules
	included choice // what ships whatever the ignore rules say
}

// A choice is some paths of a plugin, slash-separated from its root.
type choice struct {
	paths   map[string]bool
	parents map[string]bool // the folders above those, which the walk must enter to reach them
}

func newChoice() choice { return choice{paths: map[string]bool{}, parents: map[string]bool{}} }

func (c choice) add(name string) {
	c.paths[name] = true
	for name != "." {
		name = path.Dir(name)
		c.parents[name] = true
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
	src, err := locate(dir)
	if err != nil {
		return "", err
	}
	p, err := plugin.Open(src.dir)
	if err != nil {
		return "", err
	}
	return p.Root, nil
}

// Folder gives the place at which [Build] would look for the plugin of dir, and reads nothing there.
func Folder(dir string) (string, error) {
	src, err := locate(dir)
	if err != nil {
		return "", err
	}
	return portable.Resolve(src.dir)
}

func newSource(dir string) *source {
	return &source{dir: dir, minimum: newChoice(), needed: newChoice(), included: newChoice()}
}

// locate finds the plugin's folder, which is dir unless that is a Python project.
func locate(dir string) (*source, error) {
	src := newSource(dir)
	var err error
	src.pulled, err = readPulledTree(dir)
	if err != nil {
		return nil, err
	}
	if src.pulled != nil {
		return src, nil
	}
	staged := filepath.Join(dir, Staged)
	if _, err := plugin.Open(staged); err == nil {
		src.dir = staged
		src.isStaged = true
		return src, nil
	}
	project, err := readPyproject(filepath.Join(dir, "pyproject.toml"))
	if err != nil {
		return nil, err
	}
	if settings := project.Tool.AgentPlugins; settings != nil {
		src.dir = text.From(dir, settings.Root)
		src.isPython = true
		src.patterns = settings.Include
	}
	return src, nil
}

func findSource(dir string, opts Options, repos *repositories) (*source, error) {
	src, err := locate(dir)
	if err != nil {
		return nil, err
	}
	// A Python project has its plugin, and that one's manifest, further down.
	hasPluginBelow := (src.isPython || src.isStaged) && !opts.listing.NamesParts
	if opts.listing.Manifest != nil && !hasPluginBelow {
		return definedSource(dir, opts, repos)
	}
	p, err := src.open(repos)
	if err != nil {
		return nil, err
	}
	src.minimal = opts.Minimal || src.isPython || src.isStaged
	// What a source distribution has staged is a finished plan, so all of it ships.
	if src.isStaged {
		src.minimum.add(".")
		return src, nil
	}
	if src.minimal {
		if err := src.chooseMinimum(p); err != nil {
			return nil, err
		}
	}
	for _, pattern := range slices.Concat(src.patterns, opts.Include) {
		if err := src.include(pattern); err != nil {
			return nil, err
		}
	}
	return src, nil
}

// definedSource is a folder that need not be a plugin by itself. Its entry says which parts ship.
func definedSource(dir string, opts Options, repos *repositories) (*source, error) {
	src := newSource(dir)
	src.isDefined = true
	if _, err := src.open(repos); err != nil && (src.top == nil || !errors.Is(err, plugin.ErrNotFound)) {
		return nil, err
	}
	for _, pattern := range opts.Include {
		if err := src.include(pattern); err != nil {
			return nil, err
		}
	}
	return src, nil
}

// open finds the root, and gives the plugin that it holds before anything is left out.
func (s *source) open(repos *repositories) (*plugin.Plugin, error) {
	onDisk, openErr := plugin.Open(s.dir)
	root, err := portable.Resolve(s.dir)
	if err != nil || !isFolder(root) {
		return nil, openErr
	}
	s.root = root
	if s.isStaged || s.pulled != nil {
		s.top, err = plainRoot(root)
	} else {
		s.top, err = findRoot(root, repos)
	}
	if err != nil {
		return nil, err
	}
	if s.top.repo == nil {
		s.fsys = os.DirFS(root)
		return onDisk, openErr
	}
	// The disk may lack what makes the folder a plugin, or have it behind a link that is text.
	s.fsys = checkoutFS{root: s.top, repos: repos}
	p := plugin.New(s.fsys, root)
	if openErr == nil {
		return p, nil
	}
	if _, err := p.Manifest(); errors.Is(err, plugin.ErrNotFound) {
		return nil, cmp.Or(s.unfetchedSkills(), openErr)
	}
	return p, nil
}

// unfetchedSkills gives an error that names each submodule which may hold the folder's skills and was not fetched.
func (s *source) unfetchedSkills() error {
	var found plugin.Findings
	for _, entry := range under(s.top.repo.index, s.top.inRepo) {
		name := strings.TrimPrefix(entry.path, s.top.inRepo+"/")
		mayHoldSkills := entry.mode == modeSubmodule && strings.HasPrefix(name+"/", "skills/")
		if mayHoldSkills && !git.IsTop(filepath.Join(s.root, name)) {
			found = append(found, unfetchedSubmodule().finding(name))
		}
	}
	if err := found.Err(false); err != nil {
		return fmt.Errorf("%s: %w", s.dir, err)
	}
	return nil
}

func isFolder(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.IsDir()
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

func (s *source) chooseMinimum(p *plugin.Plugin) error {
	s.minimum.add("skills")
	s.minimum.add("mcp.json")
	m, err := p.Manifest()
	// A broken manifest is chosen too, so that the plan reports its fault and not its absence.
	if invalid, ok := errors.AsType[*plugin.ValidationError](err); ok {
		s.minimum.add(invalid.Findings[0].File)
		return nil
	}
	if err != nil {
		return err
	}
	if m.File != "" {
		s.minimum.add(m.File)
	}
	// Agent Plugins 1.0.0 has no other parts, and its minimum is the one that Python's packaging defines.
	if m.SchemaVersion == "1.0.0" {
		return nil
	}
	needed, err := p.NeededPaths()
	for _, name := range needed {
		s.needed.add(name)
	}
	return err
}

// include chooses what a glob pattern matches. A pattern that matches nothing is an error.
func (s *source) include(pattern string) error {
	clean := path.Clean(filepath.ToSlash(pattern))
	staysInRoot := fs.ValidPath(clean) && !filepath.IsAbs(pattern)
	if pattern == "" || !staysInRoot {
		return fault.New(fault.Invalid,
			"include pattern %q leaves the plugin's root, %s; write it from there, with no ..", pattern, s.root)
	}
	matches, err := doublestar.Glob(s.fsys, clean, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return fmt.Errorf("include pattern %q: %w", pattern, err)
	}
	matches = slices.DeleteFunc(matches, isGitMetadata)
	if len(matches) == 0 {
		return fault.New(fault.Invalid,
			"include pattern %q matches nothing that can ship in %s; correct or remove it", pattern, s.root)
	}
	for _, match := range matches {
		s.included.add(match)
	}
	return nil
}
