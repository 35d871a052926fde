package clientfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A tomlMember is a table that is to be added or changed.
type tomlMember struct {
	path        []string
	expressions []expression      // those that define it now
	wanted      members           // all the keys that it is to have
	changed     []string          // the keys that are new or get a new value, in the caller's order
	values      map[string]string // their values, as TOML
}

func newTOMLMember(path []string, expressions []expression, old, value json.RawMessage) (tomlMember, error) {
	m := tomlMember{path: path, expressions: expressions, wanted: membersOf(value), values: map[string]string{}}
	if m.wanted == nil {
		return m, fmt.Errorf("the new value of %s is not a table", tomlKey(path...))
	}
	before := membersOf(old)
	if old != nil && before == nil {
		return m, fmt.Errorf("%s is not a table; correct it, or remove it", tomlKey(path...))
	}
	for _, key := range namesOf(value) {
		isRepeated := m.values[key] != ""
		if isRepeated || sameValue(before[key], m.wanted[key]) {
			continue
		}
		written, isFlat := tomlValue(m.wanted[key])
		if !isFlat {
			return m, fmt.Errorf("the new value of %s.%s is not a string or a boolean", tomlKey(path...), tomlKey(key))
		}
		m.changed = append(m.changed, key)
		m.values[key] = written
	}
	return m, nil
}

// compare sorts expressions, whose paths have the member's keys at index keyAt, by what becomes of them.
// It also gives the keys that need an expression of their own.
func (m tomlMember) compare(expressions []expression, keyAt int) (updated, dropped []expression, added []string) {
	isUpdated := map[string]bool{}
	for _, e := range expressions {
		if len(e.path) == keyAt {
			continue
		}
		key := e.path[keyAt]
		isChanged := m.values[key] != ""
		holdsWholeValue := !e.isHeader && len(e.path) == keyAt+1
		switch {
		case isChanged && holdsWholeValue:
			updated = append(updated, e)
			isUpdated[key] = true
		case isChanged || m.wanted[key] == nil:
			dropped = append(dropped, e)
		}
	}
	added = slices.DeleteFunc(slices.Clone(m.changed), func(key string) bool { return isUpdated[key] })
	return updated, dropped, added
}

// set changes only the keys that differ, in the style in which the member is written.
func (t *tomlEditor) set(m tomlMember) error {
	keyAt := len(m.path)
	isInline := len(m.expressions) == 1 && !m.expressions[0].isHeader && len(m.expressions[0].path) == keyAt
	if isInline {
		return t.setInline(m)
	}
	updated, dropped, added := m.compare(m.expressions, keyAt)
	for _, e := range updated {
		t.replace(e.valueStart, e.end, m.values[e.path[keyAt]])
	}
	t.remove(dropped...)

	// New keys follow the last line that is not in a table below the member.
	for _, e := range slices.Backward(m.expressions) {
		if e.depth <= keyAt {
			at := lineEnd(t.text, e.end)
			t.replace(at, at, m.lines(indentAt(t.text, e.start), m.path[e.depth:], added))
			return nil
		}
	}
	needsHeader := len(added) > 0 || len(m.wanted) == 0
	if needsHeader {
		t.newTables = append(t.newTables, "["+tomlKey(m.path...)+"]\n"+m.lines("", nil, added))
	}
	return nil
}

// lines writes keys with their values, each after the dotted prefix.
func (m tomlMember) lines(indent string, prefix, keys []string) string {
	var out strings.Builder
	for _, key := range keys {
		dotted := slices.Concat(prefix, []string{key})
		out.WriteString(indent + tomlKey(dotted...) + " = " + m.values[key] + "\n")
	}
	return out.String()
}

// setInline changes a member that is written as an inline table.
func (t *tomlEditor) setInline(m tomlMember) error {
	table := m.expressions[0]
	updated, dropped, added := m.compare(table.children, 0)
	keepsItsKeys := len(dropped) == 0 && len(added) == 0
	if keepsItsKeys {
		for _, e := range updated {
			t.replace(e.valueStart, e.end, m.values[e.path[0]])
		}
		return nil
	}
	// Such a table may hold comments, which writing it anew would lose.
	if hasLineBreak(t.text[table.start:table.end]) {
		key := tomlKey(m.path...)
		return fmt.Errorf("%s is an inline table of several lines; write it as a [%s] table", key, key)
	}
	var pairs []string
	for _, e := range table.children {
		key := e.path[0]
		isChanged := m.values[key] != ""
		switch {
		case isChanged && len(e.path) == 1:
			pairs = append(pairs, string(t.text[e.start:e.valueStart])+m.values[key])
		case !isChanged && m.wanted[key] != nil:
			pairs = append(pairs, string(t.text[e.start:e.end]))
		}
	}
	for _, key := range added {
		pairs = append(pairs, tomlKey(key)+" = "+m.values[key])
	}
	t.replace(table.valueStart, table.end, "{ "+strings.Join(pairs, ", ")+" }")
	return nil
}
