// Package project reads and writes a team's two files: plugship.toml, which
// lists the plugins that are wanted, and plugship.lock, which pins each to a digest.
// It fetches and verifies nothing.
package project

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
)

// The files of a project.
const (
	SettingsFile = "plugship.toml"
	LockFile     = "plugship.lock"
	TrustFile    = "plugship-trust.toml"
)

const formatVersion = 1

// A Project is the content of plugship.toml. Edits keep a person's comments and order.
type Project struct {
	Dir     string   `toml:"-"`
	Version int      `toml:"version"`
	Clients []string `toml:"clients"`
	Plugins []Entry  `toml:"plugin"`

	saved, document tomlfile.Document
}

// An Entry is one wanted plugin.
type Entry struct {
	Reference     string   `toml:"reference"`
	Name          string   `toml:"name,omitempty"` // which plugin is expected, where the repository does not say
	AllowUnsigned bool     `toml:"allow_unsigned,omitempty"`
	Signers       []Signer `toml:"signer,omitempty"` // any one suffices
}

// A Signer is someone to trust, written as in a trust policy.
type Signer struct {
	Key             string `toml:"key,omitempty,multiline"`
	KeyFile         string `toml:"key_file,omitempty"`
	Identity        string `toml:"identity,omitempty"`
	IdentityPattern string `toml:"identity_pattern,omitempty"`
	Issuer          string `toml:"issuer,omitempty"`
	GitHub          string `toml:"github,omitempty"`
}

// Find gives the nearest folder, from dir upwards, that has a project's file. It is empty if there is none.
func Find(dir string) string {
	for dir, _ = portable.Resolve(dir); ; dir = filepath.Dir(dir) {
		for _, name := range []string{SettingsFile, LockFile, TrustFile} {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && ownedByUs(info, dir) {
				return dir
			}
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Contain refuses a file of the project in dir that a link leads out of it, or that is no plain file.
// A checkout can hold any link, and must not choose what is read or overwritten.
func Contain(dir, name string) error {
	root, err := portable.Resolve(dir)
	if err != nil {
		return err
	}
	path, err := portable.Resolve(text.From(dir, name))
	if info, absent := os.Stat(path); err != nil || !portable.Inside(root, path) || absent == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return fault.New(fault.Invalid, "%s leads out of the project, or is no plain file; replace it with one", text.From(dir, name))
	}
	return nil
}

// Open reads the project in dir. One that does not exist yet is empty.
func Open(dir string) (*Project, error) {
	p := &Project{Dir: dir}
	data, err := text.ReadFile(p.Path())
	if p.saved = data; errors.Is(err, fs.ErrNotExist) {
		data = fmt.Appendf(nil, "# The agent plugins of this project. Run plugship sync to get them.\nversion = %d\n", formatVersion)
	} else if err != nil {
		return nil, err
	}
	return p, p.adopt(data, nil)
}

// Path is the place of plugship.toml.
func (p *Project) Path() string { return filepath.Join(p.Dir, SettingsFile) }

// Exists reports whether plugship.toml is on disk.
func (p *Project) Exists() bool { return p.saved != nil }

// Place gives FILE:LINE for a quoted value of plugship.toml.
func (p *Project) Place(value string) string { return tomlfile.Place(p.Path(), p.document, value) }

// adopt takes an edited document, if it is valid.
func (p *Project) adopt(document tomlfile.Document, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", p.Path(), err)
	}
	next := Project{Dir: p.Dir, saved: p.saved, document: document}
	if err := tomlfile.DecodeOwn(p.Path(), document, formatVersion, &next); err != nil {
		return err
	}
	for i, client := range next.Clients {
		next.Clients[i] = strings.ToLower(strings.TrimSpace(client))
	}
	for i := range next.Plugins {
		if next.Plugins[i].Reference = strings.TrimSpace(next.Plugins[i].Reference); next.Plugins[i].Reference == "" {
			return fault.New(fault.Invalid, "%s: plugin %d has no reference", p.Path(), i+1)
		}
	}
	*p = next
	return nil
}

// Append adds plugins at the end.
func (p *Project) Append(entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return p.adopt(tomlfile.Append(p.document, "plugin", entries...))
}

// Replace changes the plugin at an index.
func (p *Project) Replace(index int, e Entry) error {
	return p.adopt(tomlfile.Replace(p.document, "plugin", index, e))
}

// Remove takes out the plugin at an index.
func (p *Project) Remove(index int) error {
	return p.adopt(tomlfile.Remove(p.document, "plugin", index))
}

// AddClient adds a client to deploy to.
func (p *Project) AddClient(name string) error {
	if name = strings.ToLower(strings.TrimSpace(name)); slices.Contains(p.Clients, name) {
		return nil
	}
	return p.adopt(tomlfile.Set(p.document, "clients", append(slices.Clone(p.Clients), name)))
}

// Save writes plugship.toml, if it has changed.
func (p *Project) Save() error {
	if bytes.Equal(p.saved, p.document) {
		return nil
	}
	p.saved = p.document
	atomicfile.Sweep(p.Dir)
	return atomicfile.WriteFile(p.Path(), p.document, atomicfile.Options{})
}
