package clientfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/tomlfile"
)

// tomlFormat is TOML in which the members that change are tables.
type tomlFormat struct{}

func (tomlFormat) decode(path string, text []byte) (members, error) {
	top := map[string]any{}
	if err := tomlfile.Decode(path, text, &top); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(fitForJSON(top))
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s: %w", path, err)
	}
	return membersOf(encoded), nil
}

// fitForJSON turns the numbers that JSON lacks into strings, in place.
func fitForJSON(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = fitForJSON(member)
		}
	case []any:
		for i, element := range value {
			value[i] = fitForJSON(element)
		}
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return fmt.Sprint(value)
		}
	}
	return value
}

var bareKey = lazy.Regexp(`^[A-Za-z0-9_-]+$`)

// tomlKey writes a dotted key.
func tomlKey(parts ...string) string {
	written := make([]string, len(parts))
	for i, part := range parts {
		written[i] = part
		if !bareKey().MatchString(part) {
			written[i] = tomlString(part)
		}
	}
	return strings.Join(written, ".")
}

// tomlString uses JSON's escapes, which TOML shares. Only TOML forbids a bare DEL.
func tomlString(s string) string {
	return string(bytes.ReplaceAll(hujson.String(s), []byte("\x7f"), []byte(`\u007f`)))
}

// tomlValue writes a string or a boolean, and reports whether the value is one.
func tomlValue(value json.RawMessage) (string, bool) {
	switch value := decodeValue(value).(type) {
	case string:
		return tomlString(value), true
	case bool:
		return fmt.Sprint(value), true
	}
	return "", false
}
