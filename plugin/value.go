package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/plugship/plugship/internal/text"
)

// A value is a part of a JSON, YAML or TOML document whose shape is not known in advance, with its place.
// Unlike an [object], it reports nothing: asked for the wrong shape, it gives the zero value.
type value struct {
	data  any // nil, a string, a []any, a map[string]any, or another scalar
	file  string
	field string
}

// readValue reads a document in the format that its name says, as the most forgiving client would.
func readValue(fsys fs.FS, file string) (value, error) {
	v := value{file: file}
	source, err := readLoosely(fsys, file)
	if err != nil {
		return v, err
	}
	switch strings.ToLower(path.Ext(file)) {
	case ".yaml", ".yml":
		v.data, err = parseYAML(source)
	case ".toml":
		v.data, err = parseTOML(source)
	default:
		v.data, err = parseJSON([]byte(source))
	}
	return v, err
}

// readLoosely reads a text file. As in Node.js, a byte that is not UTF-8 does not stop the rest from being read.
func readLoosely(fsys fs.FS, file string) (string, error) {
	data, err := text.ReadFS(fsys, file)
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", withoutPath(err))
	}
	return strings.ToValidUTF8(string(data), "\ufffd"), nil
}

// withoutPath gives the cause of an error, for a message that already names the file.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// The parser of JSON with comments recurses without a bound, so it is not given more brackets than this.
const maxBrackets = 10_000

// parseJSON also takes comments and trailing commas, as VS Code does.
func parseJSON(source []byte) (any, error) {
	var data any
	strictErr := json.Unmarshal(source, &data)
	if strictErr == nil {
		return data, nil
	}
	notJSON := fmt.Errorf("is not JSON: %w", strictErr)
	if bytes.Count(source, []byte("["))+bytes.Count(source, []byte("{")) > maxBrackets {
		return nil, notJSON
	}
	// A comment on the last line needs a line feed to end it.
	standard, err := hujson.Standardize(append(source, '\n'))
	if err != nil || json.Unmarshal(standard, &data) != nil {
		return nil, notJSON
	}
	return data, nil
}

func isStrictJSON(fsys fs.FS, file string) bool {
	data, err := text.ReadFS(fsys, file)
	return err == nil && json.Valid(data)
}

// The TOML parser takes quadratic time in the number of keys and tables.
const maxTOMLKeys = 10_000

func parseTOML(source string) (any, error) {
	if strings.Count(source, "=")+strings.Count(source, "[") > maxTOMLKeys {
		return nil, errors.New("has too many keys to be read")
	}
	var data map[string]any
	if err := toml.Unmarshal([]byte(source), &data); err != nil {
		return nil, fmt.Errorf("is not TOML: %w", err)
	}
	return data, nil
}

func (v value) isAbsent() bool { return v.data == nil }

func (v value) isText() bool {
	_, ok := v.data.(string)
	return ok
}

func (v value) isList() bool {
	_, ok := v.data.([]any)
	return ok
}

func (v value) isObject() bool {
	_, ok := v.data.(map[string]any)
	return ok
}

func (v value) isBool() bool {
	_, ok := v.data.(bool)
	return ok
}

func (v value) isScalar() bool { return !v.isAbsent() && !v.isList() && !v.isObject() }

// holdsOnlyText reports a string, a list of them, or nothing.
func (v value) holdsOnlyText() bool {
	return !slices.ContainsFunc(v.items(), func(item value) bool { return !item.isText() })
}

// text gives a scalar as it would be written on a command line.
func (v value) text() string {
	if !v.isScalar() {
		return ""
	}
	return fmt.Sprint(v.data)
}

// has holds for a member that is null too.
func (v value) has(key string) bool {
	members, _ := v.data.(map[string]any)
	_, ok := members[key]
	return ok
}

// get follows keys down through objects.
func (v value) get(keys ...string) value {
	for _, key := range keys {
		members, _ := v.data.(map[string]any)
		// A path is shortened, because deep nesting under long keys would otherwise take quadratic memory.
		field := fmt.Sprintf("%.300s", strings.TrimPrefix(v.field+"."+key, "."))
		v = value{data: members[key], file: v.file, field: field}
	}
	return v
}

// keys are sorted.
func (v value) keys() []string {
	members, _ := v.data.(map[string]any)
	return slices.Sorted(maps.Keys(members))
}

// members gives an object's members by key.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for _, key := range v.keys() {
			if !yield(key, v.get(key)) {
				return
			}
		}
	}
}

// items gives a list's items. Anything else counts as a list of one, since clients often take either.
func (v value) items() []value {
	list, isList := v.data.([]any)
	if !isList && !v.isAbsent() {
		return []value{v}
	}
	items := make([]value, len(list))
	for i, data := range list {
		items[i] = value{data: data, file: v.file, field: fmt.Sprintf("%.300s[%d]", v.field, i)}
	}
	return items
}

// texts gives the text of each item.
func (v value) texts() []string {
	var texts []string
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// declaration stands for the value, but for the members named in except.
func (v value) declaration(except ...string) declaration {
	data := v.data
	if members, isObject := data.(map[string]any); isObject {
		members = maps.Clone(members)
		for _, key := range except {
			delete(members, key)
		}
		data = members
	}
	return declare(fmt.Sprintf("%#v", data))
}

// warning is a finding about the value.
func (v value) warning(rule, message, fix string) Finding {
	return Finding{Level: Warning, Rule: rule, File: v.file, Field: v.field, Message: message, Fix: fix}
}
