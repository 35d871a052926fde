// Package tomlfile reads and edits the TOML files that people write, keeping their comments.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
)

// conflictMarker matches the lines that git writes around a merge conflict.
var conflictMarker = lazy.Regexp(`(?m)^(<{7}|>{7})( |\r?$)`)

// Decode fills value from a document and ignores keys that value lacks. Errors give file and line.
func Decode(name string, data []byte, value any) error {
	return explain(name, data, toml.Unmarshal(data, value))
}

// DecodeOwn is for plugship's own files: an unknown key is an error, and so
// is a format version past newest. A file that states none is version 1.
func DecodeOwn(name string, data []byte, newest int, value any) error {
	// The version is read first, so that the new keys of a later format are not reported as misspellings.
	var header struct {
		Version int `toml:"version"`
	}
	if err := Decode(name, data, &header); err != nil {
		return err
	}
	if header.Version > newest || header.Version < 0 {
		return fault.New(fault.Invalid, "%s has format version %d, and this plugship reads up to %d; upgrade plugship",
			name, header.Version, newest)
	}
	decoder := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields()
	return explain(name, data, decoder.Decode(value))
}

// explain rewrites an error of the TOML decoder for the person who wrote the file.
func explain(name string, data []byte, err error) error {
	if err == nil {
		return nil
	}
	if at := conflictMarker().FindIndex(data); at != nil {
		return fault.New(fault.Invalid, "%s:%d: an unresolved merge conflict; keep one side and remove the markers",
			name, lineAt(data, at[0]))
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		key := strings.Join(first.Key(), ".")
		return fault.New(fault.Invalid, "%s:%d: unknown setting %q; check its spelling", name, line, key)
	}
	cause := describeCause(err)
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fault.New(fault.Invalid, "%s: %s", name, cause)
	}
	line, _ := decodeErr.Position()
	// A no-break space comes with text that is pasted from a web page, and looks like any other space.
	lines := bytes.Split(data, []byte("\n"))
	if bytes.ContainsRune(lines[line-1], '\u00a0') {
		cause += "; the line has a no-break space"
	}
	return fault.New(fault.Invalid, "%s:%d: %s", name, line, cause)
}

// describeCause gives the decoder's message without the names of Go types. It has to read the
// message's text, because the decoder exports no type or field that marks a value of the wrong type.
func describeCause(err error) string {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	if types, isMismatch := strings.CutPrefix(cause, "cannot decode TOML "); isMismatch {
		tomlType, _, _ := strings.Cut(types, " into ")
		return "this setting cannot be a TOML " + tomlType
	}
	return cause
}

// Place gives NAME:LINE for the last line of the document that quotes value, or else just the name.
func Place(name string, data []byte, value string) string {
	doubleQuoted := bytes.LastIndex(data, []byte(`"`+value+`"`))
	singleQuoted := bytes.LastIndex(data, []byte(`'`+value+`'`))
	at := max(doubleQuoted, singleQuoted)
	if at < 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, lineAt(data, at))
}

// lineAt gives the number of the line that holds an offset. The first line is 1.
func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
