package tomlfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Append adds each value as a new [[table]] at the end.
func Append[T any](d Document, table string, values ...T) (Document, error) {
	added, err := toml.Marshal(map[string][]T{table: values})
	if err != nil {
		return d, err
	}
	// One blank line comes before the new table, however many the document ends with.
	endOfText := len(bytes.TrimRight(d, "\r\n"))
	added = append([]byte("\n\n"), added...)
	return d.splice(endOfText, len(d), added), nil
}

// Remove takes out the index-th [[table]]. Comments on lines of their own stay.
func Remove(d Document, table string, index int) (Document, error) {
	entry, err := d.entry(table, index)
	if err != nil {
		return d, err
	}
	return d.removeLines(entry), nil
}

// Replace puts value in place of the index-th [[table]]. A line whose key stays keeps its comment.
func Replace[T any](d Document, table string, index int, value T) (Document, error) {
	oldEntry, err := d.entry(table, index)
	if err != nil {
		return d, err
	}
	encoded, err := toml.Marshal(map[string][]T{table: {value}})
	if err != nil {
		return d, err
	}
	replacement := Document(encoded)
	newEntry := replacement.expressions()

	// Old and new expressions are paired while their keys agree. Both start with the header, so there is a pair.
	paired := countSameKeys(oldEntry, newEntry)

	// After the pairs, the new lines take the place of the old.
	d = d.removeKeepingComments(oldEntry[paired:])
	oldPairsEnd := d.lineEnd(oldEntry[paired-1].end)
	newPairsEnd := replacement.lineEnd(newEntry[paired-1].end)
	d = d.insertLines(oldPairsEnd, replacement[newPairsEnd:])

	// Within a pair only the key and value change, so the indentation and the comment stay.
	for i, old := range slices.Backward(oldEntry[:paired]) {
		if !old.header {
			d = d.splice(old.start, old.end, replacement[newEntry[i].start:newEntry[i].end])
		}
	}
	return d, nil
}

// SetIn changes the value of a key that the index-th [[table]] has, and leaves every other line as it is.
func SetIn[T any](d Document, table string, index int, key string, value T) (Document, error) {
	entry, err := d.entry(table, index)
	if err != nil {
		return d, err
	}
	line, err := toml.Marshal(map[string]T{key: value})
	if err != nil {
		return d, err
	}
	// The table's own keys lie between its header and that of its first sub-table.
	for _, e := range entry[1:] {
		if e.header {
			break
		}
		if e.key == key {
			return d.splice(e.start, e.end, bytes.TrimSpace(line)), nil
		}
	}
	return d, fmt.Errorf("[[%s]] number %d has no %s", table, index+1, key)
}

// countSameKeys counts the expressions at the start of a and b whose keys agree.
func countSameKeys(a, b []expression) int {
	shorter := min(len(a), len(b))
	for i := range shorter {
		if a[i].key != b[i].key {
			return i
		}
	}
	return shorter
}

// entry gives the expressions of the index-th [[table]], with those of its sub-tables.
func (d Document) entry(table string, index int) ([]expression, error) {
	var found []expression
	current := -1 // the index of the latest [[table]]
	inside := false
	for _, e := range d.expressions() {
		if e.header {
			startsEntry := e.key == table
			if startsEntry {
				current++
			}
			partOfEntry := startsEntry || strings.HasPrefix(e.key, table+".")
			inside = partOfEntry && current == index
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

// Set gives a top-level key a value.
func Set[T any](d Document, key string, value T) (Document, error) {
	line, err := toml.Marshal(map[string]T{key: value})
	if err != nil {
		return d, err
	}
	// A new key goes after the last top-level one. Below a header it would belong to that table.
	insertAt := 0
	for _, e := range d.expressions() {
		if e.header {
			break
		}
		if e.key == key {
			return d.splice(e.start, e.end, bytes.TrimSpace(line)), nil
		}
		insertAt = d.lineEnd(e.end)
	}
	return d.insertLines(insertAt, line), nil
}
