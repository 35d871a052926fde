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
	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
)

// Personal is the content of plugship.local.toml: what one person adds to a project, and does not commit.
type Personal struct {
	Version int      `toml:"version"`
	Clients []string `toml:"clients"`

	path            string
	saved, document tomlfile.Document
}

func readPersonal(dir string) (*Personal, error) {
	p := &Personal{path: filepath.Join(dir, settings.PersonalFile)}
	data, err := text.ReadFile(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	p.saved, p.document = data, data
	if err := tomlfile.DecodeOwn(p.path, data, formatVersion, p); err != nil {
		return nil, err
	}
	normaliseClients(p.Clients)
	for _, client := range p.Clients {
		if err := deploy.CheckClient(client); err != nil {
			return nil, fault.New(fault.Invalid, "%s: %w", tomlfile.Place(p.path, data, client), err)
		}
	}
	return p, nil
}

func (p *Personal) addClient(name string) (err error) {
	if slices.Contains(p.Clients, name) {
		return nil
	}
	if p.document == nil {
		p.document = fmt.Appendf(nil, "# Your own clients for this project. Do not commit it.\nversion = %d\n",
			formatVersion)
	}
	p.Clients = append(p.Clients, name)
	p.document, err = tomlfile.Set(p.document, "clients", p.Clients)
	return err
}

func (p *Personal) save() error {
	if bytes.Equal(p.saved, p.document) {
		return nil
	}
	p.saved = p.document
	return atomicfile.WriteFile(p.path, p.document, atomicfile.Options{InTurn: true})
}

func normaliseClients(names []string) {
	for i, name := range names {
		names[i] = strings.ToLower(strings.TrimSpace(name))
	}
}

// allClients lists every client that plugship.toml names.
func (p *Project) allClients() []string {
	all := slices.Clone(p.Clients)
	for _, entry := range p.Plugins {
		if entry.Clients != nil {
			all = append(all, *entry.Clients...)
		}
	}
	return all
}

// clientsOf gives a plugin's clients. M is nil for a linked plugin that the project does not list.
func (w *Workspace) clientsOf(m *Member) []string {
	if m != nil && m.Clients != nil {
		return *m.Clients
	}
	return slices.Concat(w.project.Clients, w.personal.Clients)
}

// A ClientChoice is the clients that an add names, and whom they are for. By default that is the whole project.
type ClientChoice struct {
	Names    []string
	Only     bool // they are for just the plugins that are added, in place of the project's
	Personal bool // they are for this person alone
}

func (c ClientChoice) check(addsPlugins bool) error {
	for _, name := range c.Names {
		if err := deploy.CheckClient(name); err != nil {
			return fault.New(fault.Usage, "%w", err)
		}
	}
	switch {
	case (c.Only || c.Personal) && len(c.Names) == 0:
		return fault.New(fault.Usage, "--only and --personal say whom --client is for, so name a client")
	case c.Only && c.Personal:
		return fault.New(fault.Usage, "--only is written to %s, so it cannot be personal", settings.ProjectFile)
	case c.Only && !addsPlugins:
		return fault.New(fault.Usage, "--only is for the plugins that are added, so name one")
	}
	return nil
}

// addClients records a choice. Added has the references, as they are written in the file, that it came with.
func (w *Workspace) addClients(choice ClientChoice, added map[string]bool) error {
	choice.Names = slices.Clone(choice.Names)
	normaliseClients(choice.Names)
	if err := choice.check(len(added) > 0); err != nil {
		return err
	}
	if choice.Only {
		return w.project.setClients(added, choice.Names)
	}
	add := w.project.AddClient
	if choice.Personal {
		add = w.personal.addClient
	}
	for _, name := range choice.Names {
		if err := add(name); err != nil {
			return err
		}
	}
	return nil
}

func (p *Project) setClients(references map[string]bool, clients []string) error {
	for i, entry := range p.Plugins {
		if !references[entry.Reference] {
			continue
		}
		entry.Clients = &clients
		if err := p.Replace(i, entry); err != nil {
			return err
		}
	}
	return nil
}
