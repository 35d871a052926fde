// Package clientfile edits the settings of other programs as a guest: whatever it is not
// asked to change keeps its value, its place and its form.
package clientfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
)

var byteOrderMark = []byte("\ufeff")

// A Document is a settings file: TOML if its name ends in .toml, and otherwise JSON,
// which may have comments and trailing commas.
type Document struct {
	path   string
	format format
	mark   []byte  // the file's byte-order mark, if it has one
	saved  []byte  // the text on the disk, without the mark
	text   []byte  // the same, with the changes so far
	top    members // the top level of text
}

// members are the members of an object or table, as standard JSON.
type members = map[string]json.RawMessage

// A format is a syntax of settings files.
type format interface {
	// decode gives the top level of a text.
	decode(path string, text []byte) (members, error)
	// edit gives a copy of a text that decodes and ends in a line break, with one table changed.
	edit(text []byte, edit tableEdit) ([]byte, error)
}

// Read gives the document at path. An absent or blank file, or a dangling link, is an empty document.
func Read(path string) (*Document, error) {
	data, err := readRegular(path)
	if err != nil {
		return nil, err
	}
	text, hasMark := bytes.CutPrefix(data, byteOrderMark)
	d := &Document{path: path, format: jsonFormat{}, saved: text, text: text}
	if hasMark {
		d.mark = byteOrderMark
	}
	if filepath.Ext(path) == ".toml" {
		d.format = tomlFormat{}
	}
	d.top, err = d.format.decode(path, text)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func readRegular(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Opening a pipe would wait for ever, and a device may have no end.
	if !info.Mode().IsRegular() {
		return nil, fault.New(fault.Invalid, "%s is not a regular file", path)
	}
	return os.ReadFile(path)
}

// Table gives the members of a top-level object or table as standard JSON, or nil if there is no such table.
// The name "" stands for the top level itself. TOML's dates, inf and nan become strings.
func (d *Document) Table(name string) map[string]json.RawMessage {
	if name != "" {
		return membersOf(d.top[name])
	}
	top := members{}
	for key, value := range d.top {
		top[key] = bytes.Clone(value)
	}
	return top
}

// IsStrict reports whether the document is JSON with no comment, trailing comma or byte-order mark.
// A blank one counts, since what is added to it is strict.
func (d *Document) IsStrict() bool {
	_, isJSON := d.format.(jsonFormat)
	isStandard := isBlank(d.text) || json.Valid(d.text)
	return isJSON && isStandard && d.mark == nil
}

// IsEmpty reports whether nothing is left: no member and no comment.
func (d *Document) IsEmpty() bool { return isEmpty(d.text) }

func isEmpty(text []byte) bool {
	return isBlank(bytes.Trim(text, whitespace+"{}"))
}

// Save replaces the file atomically and flushes it. It writes nothing if nothing changed.
// The caller holds a lock, from before [Read], that keeps plugship's other writers of the file out.
func (d *Document) Save() error {
	if bytes.Equal(d.text, d.saved) {
		return nil
	}
	data := slices.Concat(d.mark, d.text)
	if err := atomicfile.WriteFile(d.path, data, atomicfile.Options{Guest: true}); err != nil {
		return fault.Errorf("cannot write %s: %w", d.path, err)
	}
	d.saved = d.text
	return nil
}
