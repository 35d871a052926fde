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

var conflictMarker = lazy.Regexp(`(?m)^(<{7}|>{7})( |\r?$)`)

// Decode fills value from a document and ignores keys that value lacks. Errors give file and line.
func Decode(name string, data []byte, value any) error {
	return explain(name, data, toml.Unmarshal(data, value))
}

// DecodeOwn is for plugship's own files: an unknown key is an error, and so
// is a format version past newest. A file that states none is version 1.
func DecodeOwn(name string, data []byte, newest int, value any) error {
	var header struct {
		Version int `toml:"version"`
	}
	if err := Decode(name, data, &header); err != nil {
		return err
	}
	if header.Version > newest || header.Version < 0 {
		return fault.New(fault.Invalid, "%s has format version %d, and this plugship reads up to %d; upgrade plugship", name, header.Version, newest)
	}
	return explain(name, data, toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(value))
}

func explain(name string, data []byte, err error) error {
	if err == nil {
		return nil
	}
	if at := conflictMarker().FindIndex(data); at != nil {
		return fault.New(fault.Invalid, "%s:%d: an unresolved merge conflict; keep one side and remove the markers", name, lineAt(data, at[0]))
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fault.New(fault.Invalid, "%s:%d: unknown setting %q; check its spelling", name, line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	if found, _, mistyped := strings.Cut(strings.TrimPrefix(cause, "cannot decode TOML "), " into "); mistyped {
		cause = "this setting cannot be a TOML " + found
	}
	if place, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := place.Position()
		if name = fmt.Sprintf("%s:%d", name, line); bytes.ContainsRune(bytes.Split(data, []byte("\n"))[line-1], '\u00a0') {
			cause += "; the line has a no-break space"
		}
	}
	return fault.New(fault.Invalid, "%s: %s", name, cause)
}

// Place gives NAME:LINE for the last line of the document that quotes value, or else just the name.
func Place(name string, data []byte, value string) string {
	if at := max(bytes.LastIndex(data, []byte(`"`+value+`"`)), bytes.LastIndex(data, []byte(`'`+value+`'`))); at >= 0 {
		return fmt.Sprintf("%s:%d", name, lineAt(data, at))
	}
	return name
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
