package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/plugship/plugship/internal/atomicfile"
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
	settings, err := parseObject(data)
	var inner object
	if err == nil {
		inner, err = parseObject(settings.get(section))
	}
	if err != nil {
		return fmt.Errorf("%s is not plain JSON, so it is left as it is: %w\n  correct it, or take its comments out", path, err)
	} else if value == nil && inner.get(key) == nil {
		return nil
	}
	if inner = inner.with(key, value); len(inner) == 0 {
		settings = settings.with(section, nil)
	} else {
		settings = settings.with(section, inner.encode())
	}
	var out bytes.Buffer
	if err := json.Indent(&out, settings.encode(), "", "  "); err != nil {
		return err
	}
	return atomicfile.WriteFile(path, append(out.Bytes(), '\n'), atomicfile.Options{})
}

// An object keeps its members in order.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

func parseObject(data []byte) (o object, err error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	} else if err := json.Unmarshal(data, new(map[string]json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for _, err = decoder.Token(); err == nil && decoder.More(); {
		key, _ := decoder.Token()
		o = append(o, member{key: key.(string)})
		err = decoder.Decode(&o[len(o)-1].value)
	}
	return o, err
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

func (o object) with(key string, value json.RawMessage) object {
	if value == nil {
		return slices.DeleteFunc(o, func(m member) bool { return m.key == key })
	} else if at := o.index(key); at >= 0 {
		return slices.Replace(o, at, at+1, member{key, value})
	}
	return append(o, member{key, value})
}

func (o object) encode() []byte {
	var members [][]byte
	for _, m := range o {
		key, _ := json.Marshal(m.key)
		members = append(members, slices.Concat(key, []byte(":"), m.value))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
