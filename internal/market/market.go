// Package market reads the marketplace files of Claude Code, Codex, Copilot and Cursor, and writes plugship's own.
//
// A marketplace is untrusted. Reading one runs nothing, and an entry's source is checked before anyone is given it.
package market

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// File is the one place at which Claude Code, Codex and Copilot all read a marketplace.
const File = ".claude-plugin/marketplace.json"

// Files are all the places, in the order in which they define a plugin that several of them list.
var Files = []string{
	File,
	".agents/plugins/marketplace.json",
	".github/plugin/marketplace.json",
	".plugin/marketplace.json",
	".cursor-plugin/marketplace.json",
}

// A Marketplace is a list of plugins. As JSON it is in the form that is written to [File].
type Marketplace struct {
	Name    string  `json:"name"`
	Owner   Owner   `json:"owner"`
	Entries []Entry `json:"plugins"`
}

// An Owner is who keeps a marketplace. Claude Code and Copilot need one.
type Owner struct {
	Name string `json:"name"`
}

// An Entry is one plugin of a marketplace.
type Entry struct {
	Name        string                     `json:"name"`
	Source      Source                     `json:"source"`
	Version     string                     `json:"version,omitempty"`
	Strict      *bool                      `json:"strict,omitempty"`
	Description string                     `json:"description,omitempty"`
	Skills      []string                   `json:"skills,omitempty"`
	Servers     map[string]json.RawMessage `json:"mcpServers,omitempty"`

	// File is where the entry was read. [Read] leaves Skills and Servers among the fields.
	File string `json:"-"`
	// Err says why the entry cannot be used. For a file that cannot be read there is one entry, with no name.
	Err error `json:"-"`

	fields map[string]json.RawMessage
}

// ErrNone is the error for a folder that has no marketplace.
var ErrNone = errors.New("there is no marketplace")

// Read gives one marketplace for all the files at the top of fsys. The fault of one entry or file is in that entry.
func Read(fsys fs.FS) (*Marketplace, error) {
	var m *Marketplace
	for _, file := range Files {
		// A link that leaves the folder is there, and cannot be read.
		if _, err := fs.Stat(fsys, file); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if m == nil {
			m = new(Marketplace)
		}
		entries, err := readFile(fsys, file)
		if err != nil {
			entries = []Entry{{File: file, Err: fault.New(fault.Invalid, "%s: %w", file, err)}}
		}
		m.addUnlisted(entries)
	}
	if m == nil {
		return nil, ErrNone
	}
	return m, nil
}

// addUnlisted leaves out what an earlier file has, under the same name or as the whole of the same folder.
func (m *Marketplace) addUnlisted(entries []Entry) {
	names, folders := map[string]bool{}, map[string]bool{}
	for _, e := range m.Entries {
		names[e.key()] = e.Name != ""
		folders[e.Source.Path] = folders[e.Source.Path] || e.Source.IsLocal()
	}
	for _, e := range entries {
		isWholeFolder := e.Source.IsLocal() && len(e.partFields()) == 0
		repeatsFolder := isWholeFolder && folders[e.Source.Path]
		isListed := names[e.key()] || repeatsFolder
		if !isListed {
			m.Entries = append(m.Entries, e)
		}
	}
}

// key is the same for names that would be one repository.
func (e Entry) key() string { return strings.ToLower(e.Name) }

func readFile(fsys fs.FS, file string) ([]Entry, error) {
	data, err := text.ReadFS(fsys, file)
	if err != nil {
		return nil, err
	}
	var doc struct {
		Metadata json.RawMessage   `json:"metadata"`
		Plugins  []json.RawMessage `json:"plugins"`
	}
	err = json.Unmarshal(data, &doc)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(string(data[:syntax.Offset]), "\n")
		return nil, fmt.Errorf("line %d is not JSON: %w", line, err)
	}
	if err != nil || doc.Plugins == nil {
		return nil, errors.New(`it is not an object with a list of "plugins"`)
	}
	var metadata struct{ PluginRoot string }
	// Metadata of another shape names no root.
	_ = json.Unmarshal(doc.Metadata, &metadata)

	entries := make([]Entry, len(doc.Plugins))
	counts := map[string]int{}
	for i, raw := range doc.Plugins {
		entries[i] = readEntry(raw, metadata.PluginRoot)
		counts[entries[i].key()]++
	}
	for i := range entries {
		e := &entries[i]
		e.File = file
		if count := counts[e.key()]; e.Name != "" && count > 1 {
			e.Err = fmt.Errorf("%d entries have that name, so none of them is taken", count)
		}
		if e.Err != nil {
			e.Err = fault.New(fault.Invalid, "%s: entry %d, %.100q: %w", file, i+1, e.Name, e.Err)
		}
	}
	return entries, nil
}

func readEntry(raw json.RawMessage, pluginRoot string) (e Entry) {
	if json.Unmarshal(raw, &e.fields) != nil {
		return Entry{Err: errors.New("it is not an object")}
	}
	// A field of another type counts as absent.
	_ = json.Unmarshal(e.fields["name"], &e.Name)
	_ = json.Unmarshal(e.fields["version"], &e.Version)
	_ = json.Unmarshal(e.fields["strict"], &e.Strict)
	if e.Name == "" {
		return Entry{Err: errors.New("it has no name")}
	}
	e.Source, e.Err = readSource(e.fields["source"], pluginRoot)
	return e
}

// ListsTop reports an entry for the plugin of that name at the top of the marketplace. Its source
// is that folder, or an address, which may be that of the marketplace's own repository.
func (m *Marketplace) ListsTop(name string) bool {
	return slices.ContainsFunc(m.Entries, func(e Entry) bool {
		if e.Source.IsLocal() {
			return e.Source.Path == "."
		}
		return strings.EqualFold(e.Name, name)
	})
}
