package tomlfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A Document is valid TOML that is edited in place. Comments, order and line endings are kept.
type Document []byte

// An expression is a key with its value, or a table's header.
type expression struct {
	key        string // dotted
	header     bool
	start, end int // without a comment that follows on the line
}

func (d Document) expressions() (all []expression) {
	var parser unstable.Parser
	for parser.Reset(d); parser.NextExpression(); {
		node := parser.Expression()
		e := expression{header: node.Kind != unstable.KeyValue, start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
		var parts []string
		for key := node.Key(); key.Next(); {
			parts = append(parts, strings.ToLower(string(key.Node().Data)))
			if raw := key.Node().Raw; e.header {
				e.start = d.lineStart(int(raw.Offset))
				e.end = int(raw.Offset + raw.Length)
				e.end = len(d) - len(bytes.TrimLeft(d[e.end:], " \t]"))
			}
		}
		e.key = strings.Join(parts, ".")
		all = append(all, e)
	}
	return all
}

func (d Document) lineStart(at int) int { return bytes.LastIndexByte(d[:at], '\n') + 1 }

func (d Document) lineEnd(at int) int {
	if n := bytes.IndexByte(d[at:], '\n'); n >= 0 {
		return at + n + 1
	}
	return len(d)
}

// entry gives the expressions of the index-th [[table]], with those of its sub-tables.
func (d Document) entry(table string, index int) ([]expression, error) {
	var found []expression
	seen, inside := 0, false
	for _, e := range d.expressions() {
		if e.header && e.key == table {
			inside, seen = seen == index, seen+1
		} else if e.header {
			inside = seen == index+1 && strings.HasPrefix(e.key, table+".")
		}
		if inside {
			found = append(found, e)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("only entries written as [[%s]] can be edited; change this one by hand", table)
	}
	return found, nil
}

func (d Document) splice(start, end int, added []byte) Document {
	if bytes.Contains(d, []byte("\r\n")) {
		added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(d[:start], added, d[end:])
}

// Append adds each value as a new [[table]] at the end.
func Append[T any](d Document, table string, values ...T) (Document, error) {
	added, err := toml.Marshal(map[string][]T{table: values})
	return d.splice(len(bytes.TrimRight(d, "\r\n")), len(d), append([]byte("\n\n"), added...)), err
}

// Remove takes out the index-th [[table]]. Comments on lines of their own stay.
func Remove(d Document, table string, index int) (Document, error) {
	entry, err := d.entry(table, index)
	return d.without(entry), err
}

func (d Document) without(expressions []expression) Document {
	for _, e := range slices.Backward(expressions) {
		start := d.lineStart(e.start)
		if e.header && start > 0 && len(bytes.TrimSpace(d[d.lineStart(start-1):start])) == 0 {
			start = d.lineStart(start - 1)
		}
		d = d.splice(start, d.lineEnd(e.end), nil)
	}
	return d
}

// Replace puts value in place of the index-th [[table]]. A line whose key stays keeps its comment.
func Replace[T any](d Document, table string, index int, value T) (Document, error) {
	entry, err := d.entry(table, index)
	if err != nil {
		return d, err
	}
	var replacement Document
	if replacement, err = toml.Marshal(map[string][]T{table: {value}}); err != nil {
		return d, err
	}
	// Old and new lines are paired while their keys agree; the rest of the old gives way to the rest of the new.
	fresh, paired := replacement.expressions(), 0
	for paired < min(len(entry), len(fresh)) && entry[paired].key == fresh[paired].key {
		paired++
	}
	for _, e := range slices.Backward(entry[paired:]) {
		if start := d.lineStart(e.start); bytes.ContainsRune(d[e.end:d.lineEnd(e.end)], '#') {
			d = d.splice(start, e.end+bytes.IndexByte(d[e.end:], '#'), nil)
		} else {
			d = d.splice(start, d.lineEnd(e.end), nil)
		}
	}
	d = d.insertLines(d.lineEnd(entry[paired-1].end), replacement[replacement.lineEnd(fresh[paired-1].end):])
	for i, e := range slices.Backward(entry[:paired]) {
		if !e.header {
			d = d.splice(e.start, e.end, replacement[fresh[i].start:fresh[i].end])
		}
	}
	return d, nil
}

func (d Document) insertLines(at int, lines []byte) Document {
	if at > 0 && d[at-1] != '\n' {
		lines = append([]byte("\n"), lines...)
	}
	return d.splice(at, at, lines)
}

// Set gives a top-level key a value.
func Set[T any](d Document, key string, value T) (Document, error) {
	line, err := toml.Marshal(map[string]T{key: value})
	at := 0
	for _, e := range d.expressions() {
		if e.header {
			break
		} else if e.key == key {
			return d.splice(e.start, e.end, bytes.TrimSpace(line)), err
		}
		at = d.lineEnd(e.end)
	}
	return d.insertLines(at, line), err
}

// table gives the header and the keys of the table [parent."name"].
func (d Document) table(parent, name string) (found []expression) {
	inside := false
	for _, e := range d.expressions() {
		if e.header {
			inside = e.key == strings.ToLower(parent+"."+name)
		}
		if inside {
			found = append(found, e)
		}
	}
	return found
}

// SetFlag gives a key of the table [parent."name"] a truth value. The name needs no escaping.
func SetFlag(d Document, parent, name, key string, value bool) Document {
	line, table := fmt.Sprintf("%s = %t", key, value), d.table(parent, name)
	if table == nil {
		if len(d) > 0 {
			d = d.insertLines(len(d), []byte("\n"))
		}
		return d.insertLines(len(d), fmt.Appendf(nil, "[%s.%q]\n%s\n", parent, name, line))
	} else if at := slices.IndexFunc(table, func(e expression) bool { return e.key == key }); at >= 0 {
		return d.splice(table[at].start, table[at].end, []byte(line))
	}
	return d.insertLines(d.lineEnd(table[0].end), []byte(line+"\n"))
}

// RemoveFlag takes a key out of the table [parent."name"], and the table too if that leaves it empty.
func RemoveFlag(d Document, parent, name, key string) Document {
	table := d.table(parent, name)
	if others := slices.DeleteFunc(slices.Clone(table), func(e expression) bool { return e.header || e.key == key }); len(others) > 0 {
		table = slices.DeleteFunc(table, func(e expression) bool { return e.key != key })
	}
	return d.without(table)
}
