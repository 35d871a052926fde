// Package project keeps a team's two files and brings a checkout into line with them. plugship.toml
// lists the plugins that are wanted, and plugship.lock pins each to a digest and its signers.
//
// A [Workspace] moves the bytes, and [Reconcile] makes the decisions.
package project

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/verify"
)

const formatVersion = 1

// A Project is the content of plugship.toml. Edits keep a person's comments and order.
type Project struct {
	Dir     string   `toml:"-"`
	Version int      `toml:"version"`
	Clients []string `toml:"clients"`
	Plugins []Entry  `toml:"plugin"`
	// Rules stand in for the signers of the entries that name none. They are loaded.
	Rules []verify.Rule `toml:"rule"`

	saved, document tomlfile.Document
}

// An Entry is one wanted plugin.
type Entry struct {
	Reference string `toml:"reference"`
	// Name is the plugin that is expected, where the repository does not say.
	Name          string          `toml:"name,omitempty"`
	AllowUnsigned bool            `toml:"allow_unsigned,omitempty"`
	Signers       []verify.Signer `toml:"signer,omitempty"` // any one suffices
	// Clients take the place of the project's, for this plugin. It is nil if the entry does not say.
	Clients *[]string `toml:"clients,omitempty"`
}

// Open reads the project in dir. One that does not exist yet is empty.
func Open(dir string) (*Project, error) {
	p := &Project{Dir: dir}
	data, err := text.ReadFile(p.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		data = fmt.Appendf(nil, "%s\nversion = %d\n", newFileComment, formatVersion)
	case err != nil:
		return nil, err
	default:
		p.saved = data
	}
	return p, p.adopt(data, nil)
}

const newFileComment = "# The agent plugins of this project. Run plugship sync to get them."

// Path is the place of plugship.toml.
func (p *Project) Path() string { return filepath.Join(p.Dir, settings.ProjectFile) }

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
	normaliseClients(next.Clients)
	for i := range next.Plugins {
		if clients := next.Plugins[i].Clients; clients != nil {
			normaliseClients(*clients)
		}
		next.Plugins[i].Reference = strings.TrimSpace(next.Plugins[i].Reference)
		if next.Plugins[i].Reference == "" {
			return fault.New(fault.Invalid, "%s: plugin %d has no reference", p.Path(), i+1)
		}
	}
	if next.Rules, err = settings.LoadEntryRules(p.Dir, document, next.Rules); err != nil {
		return err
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

// SetReference changes what the plugin at an index asks for.
func (p *Project) SetReference(index int, reference string) error {
	return p.adopt(tomlfile.SetIn(p.document, "plugin", index, "reference", reference))
}

// Remove takes out the plugin at an index.
func (p *Project) Remove(index int) error {
	return p.adopt(tomlfile.Remove(p.document, "plugin", index))
}

// AddClient adds a client to deploy to.
func (p *Project) AddClient(name string) error {
	name = strings.ToLower(strings.TrimSpace(name))
	if slices.Contains(p.Clients, name) {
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
	return atomicfile.WriteFile(p.Path(), p.document, atomicfile.Options{InTurn: true})
}
