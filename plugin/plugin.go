// Package plugin says what a plugin folder means: its layout, manifest, skills,
// MCP servers and hooks. It reads Agent Plugins 1.0.0, Agentix, the layouts of
// Claude Code, Codex, Copilot, Cursor and Gemini CLI, and bare skills.
//
// There are two readings. [Plugin.Skills] and [Plugin.MCP] give what a host should load, by the
// rules of the layout that names the plugin. [Plugin.Components] and [Plugin.Activities] give
// all that any client might load and do, whether or not it is valid.
//
// A folder, a plan and a pulled plugin all give the same [Plugin]. The package
// runs nothing and opens no connection.
package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
)

// The kinds of error, for [errors.Is].
var (
	ErrNotFound = fault.NotFound // no such plugin, skill, server or file
	ErrInvalid  = fault.Invalid  // a document breaks its format; see [ValidationError]
	ErrTampered = fault.Tampered // a file differs from its recorded hash; see [IntegrityError]
)

// A Plugin is a read-only view of one plugin. Documents are read on first use
// and kept. It is safe for concurrent use.
type Plugin struct {
	// Root is the absolute folder, with links resolved.
	Root string

	survey     func() (*survey, error) // has every component
	fullSurvey func() (*survey, error) // has every activity too

	fsys      fs.FS
	files     func() ([]string, error)
	manifests func() ([]*Manifest, error)
	skills    func() ([]*Skill, error)
	mcp       func() (*MCP, error)
}

// New views the plugin in fsys, whose place on disk is root. It reads nothing.
func New(fsys fs.FS, root string) *Plugin {
	p := &Plugin{Root: root, fsys: fsys}
	p.files = sync.OnceValues(func() ([]string, error) { return listFiles(fsys, ".") })
	p.manifests = sync.OnceValues(p.readManifests)
	p.skills = sync.OnceValues(p.findSkills)
	p.mcp = sync.OnceValues(p.readMCP)
	p.survey = sync.OnceValues(p.surveyFolder)
	p.fullSurvey = sync.OnceValues(p.surveyAll)
	return p
}

// Open views the plugin in a folder. Links that leave the folder cannot be read.
// It checks only that a plugin is there; [Load] also checks that it is fit to run.
func Open(dir string) (*Plugin, error) {
	root, err := portable.Resolve(dir)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(ErrNotFound, "there is no folder %s", dir)
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fault.New(ErrNotFound, "%s is a file; name the plugin's folder", dir)
	}
	p := New(folder(root), root)
	isPlugin := p.hasMarker() || len(p.skillsIn("skills")) > 0
	if !isPlugin {
		return nil, p.notAPlugin()
	}
	return p, nil
}

// Select views only the given slash-separated files of the folder root, which is absolute and resolved.
func Select(root string, files []string) *Plugin { return New(folder(root), root).Only(files) }

// Only views just those of the plugin's files.
func (p *Plugin) Only(files []string) *Plugin {
	files = slices.Sorted(slices.Values(files))
	view := New(selection{folder: p.fsys, files: files}, p.Root)
	view.files = func() ([]string, error) { return files, nil }
	return view
}

// FS gives the plugin's files.
func (p *Plugin) FS() fs.FS { return p.fsys }

// Files lists the plugin's files, sorted, as slash-separated paths from its root.
func (p *Plugin) Files() ([]string, error) {
	files, err := p.files()
	return slices.Clone(files), err
}

// Path gives the place on disk of a slash-separated path in the plugin.
func (p *Plugin) Path(name string) string { return filepath.Join(p.Root, filepath.FromSlash(name)) }

// String draws the plugin's tree within the default bounds.
func (p *Plugin) String() string {
	tree, err := p.Tree(TreeOptions{})
	if err != nil {
		return p.Root
	}
	return tree
}

func (p *Plugin) isFile(name string) bool {
	info, err := fs.Stat(p.fsys, name)
	return err == nil && info.Mode().IsRegular()
}

func (p *Plugin) isFolder(name string) bool {
	info, err := fs.Stat(p.fsys, name)
	return err == nil && info.IsDir()
}

// isPresent also holds for what is there but cannot be used, such as a link that leaves the plugin.
func (p *Plugin) isPresent(name string) bool {
	_, err := fs.Stat(p.fsys, name)
	return err == nil || errors.Is(err, errOutside)
}
