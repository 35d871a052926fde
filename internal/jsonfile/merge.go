package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// Merge sets section.key in another program's settings, or removes it if value is nil.
// Every other member keeps its value and its place. A section that ends up empty goes.
// The caller holds a lock that keeps other writers out.
func Merge(path, section, key string, value json.RawMessage) error {
	data, err := text.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	settings, members, err := parseSettings(data, section)
	if err != nil {
		return fault.Errorf("%s is not plain JSON, so it is left as it is: %w\n  correct it, or take its comments out",
			path, err)
	}
	alreadyRemoved := value == nil && members.get(key) == nil
	if alreadyRemoved {
		return nil
	}
	members = members.with(key, value)
	if len(members) == 0 {
		settings = settings.with(section, nil)
	} else {
		settings = settings.with(section, members.encode())
	}
	var out bytes.Buffer
	if err := json.Indent(&out, settings.encode(), "", "  "); err != nil {
		return err
	}
	out.WriteByte('\n')
	return atomicfile.WriteFile(path, out.Bytes(), atomicfile.Options{})
}

// parseSettings gives the whole document, and the members of one section of it.
func parseSettings(data []byte, section string) (settings, members object, err error) {
	settings, err = parseObject(data)
	if err != nil {
		return nil, nil, err
	}
	members, err = parseObject(settings.get(section))
	return settings, members, err
}

// An object is a JSON object that keeps its members in order, which a map would not.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject reads a JSON object. Blank text and null count as an empty one.
func parseObject(data []byte) (object, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	}
	// This checks the whole text, so the loop below meets only an object's members, whose keys are strings.
	if err := json.Unmarshal(data, new(map[string]json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	// The first token is the opening brace.
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var o object
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		o = append(o, member{key: key.(string), value: value})
	}
	return o, nil
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) get(key string) json.RawMessage {
	if at := o.index(key); at >= 0 {
		return o[at].value
	}
	return nil
}

// with sets a member, in its old place if it has one. A nil value removes the member.
func (o object) with(key string, value json.RawMessage) object {
	if value == nil {
		return slices.DeleteFunc(o, func(m member) bool { return m.key == key })
	}
	if at := o.index(key); at >= 0 {
		o[at].value = value
		return o
	}
	return append(o, member{key: key, value: value})
}

func (o object) encode() []byte {
	var members [][]byte
	for _, m := range o {
		key, _ := json.Marshal(m.key) // A string always encodes.
		members = append(members, slices.Concat(key, []byte(":"), m.value))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
