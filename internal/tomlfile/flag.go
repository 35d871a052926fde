package tomlfile

import (
	"fmt"
	"slices"
	"strings"
)

// SetFlag sets a boolean key of the table [parent."name"]. The name must be one that needs no escaping.
func SetFlag(d Document, parent, name, key string, value bool) Document {
	line := fmt.Sprintf("%s = %t", key, value)
	table := d.table(parent, name)
	if table == nil {
		// A blank line sets the new table apart.
		if len(d) > 0 {
			d = d.insertLines(len(d), []byte("\n"))
		}
		newTable := fmt.Appendf(nil, "[%s.%q]\n%s\n", parent, name, line)
		return d.insertLines(len(d), newTable)
	}
	for _, e := range table {
		if e.key == key {
			return d.splice(e.start, e.end, []byte(line))
		}
	}
	header := table[0]
	return d.insertLines(d.lineEnd(header.end), []byte(line+"\n"))
}

// RemoveFlag takes a key out of the table [parent."name"], and the table too if that leaves it empty.
func RemoveFlag(d Document, parent, name, key string) Document {
	table := d.table(parent, name)
	isOtherKey := func(e expression) bool { return !e.header && e.key != key }
	if !slices.ContainsFunc(table, isOtherKey) {
		return d.removeLines(table)
	}
	flag := slices.DeleteFunc(table, func(e expression) bool { return e.key != key })
	return d.removeLines(flag)
}

// table gives the header and the keys of the table [parent."name"], or nil if there is none.
func (d Document) table(parent, name string) []expression {
	key := strings.ToLower(parent + "." + name)
	var found []expression
	inside := false
	for _, e := range d.expressions() {
		if e.header {
			inside = e.key == key
		}
		if inside {
			found = append(found, e)
		}
	}
	return found
}
