package clientfile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A tomlEditor collects edits by their offsets in the original text, and makes them all in one pass.
type tomlEditor struct {
	text      []byte
	splices   []splice
	newTables []string
}

// A splice puts other text in place of a range. Ranges never overlap, since each lies in its own expression's lines.
type splice struct {
	start, end int
	text       string
}

func (tomlFormat) edit(text []byte, edit tableEdit) ([]byte, error) {
	var table []string
	if edit.table != "" {
		table = []string{edit.table}
	}
	editor := &tomlEditor{text: text}
	byMember := map[string][]expression{}
	for _, e := range expressionsOf(text) {
		isOutside := edit.table != "" && e.path[0] != edit.table
		switch {
		case isOutside:
		case len(e.path) > len(table):
			name := e.path[len(table)]
			byMember[name] = append(byMember[name], e)
		case edit.emptiesTable():
			editor.remove(e)
		case !e.isHeader:
			key := tomlKey(table...)
			return nil, fmt.Errorf("%s is an inline table; write its members as [%s.NAME] tables", key, key)
		}
	}
	for _, change := range edit.changes {
		expressions := byMember[change.Name]
		if change.Value == nil {
			editor.remove(expressions...)
			continue
		}
		path := slices.Concat(table, []string{change.Name})
		member, err := newTOMLMember(path, expressions, edit.before[change.Name], change.Value)
		if err != nil {
			return nil, err
		}
		if err := editor.set(member); err != nil {
			return nil, err
		}
	}
	return editor.result(), nil
}

func (t *tomlEditor) replace(start, end int, text string) {
	t.splices = append(t.splices, splice{start: start, end: end, text: text})
}

// remove takes out the lines of expressions. A comment that follows one stays, on a line of its own.
func (t *tomlEditor) remove(expressions ...expression) {
	for _, e := range expressions {
		start := lineStart(t.text, e.start)
		end := lineEnd(t.text, e.end)
		if comment := bytes.IndexByte(t.text[e.end:end], '#'); comment >= 0 {
			t.replace(e.start, e.end+comment, "")
			continue
		}
		// A header takes along the blank line that sets it apart.
		if e.isHeader && start > 0 {
			lineAbove := lineStart(t.text, start-1)
			if isBlank(t.text[lineAbove:start]) {
				start = lineAbove
			}
		}
		t.replace(start, end, "")
	}
}

func (t *tomlEditor) result() []byte {
	slices.SortStableFunc(t.splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	lineBreaks := strings.NewReplacer("\n", lineBreakOf(t.text))
	var out []byte
	done := 0
	for _, s := range t.splices {
		out = append(out, t.text[done:s.start]...)
		out = append(out, lineBreaks.Replace(s.text)...)
		done = s.end
	}
	out = append(out, t.text[done:]...)
	for _, table := range t.newTables {
		// A blank line sets the new table apart.
		if len(out) > 0 {
			table = "\n" + table
		}
		out = append(out, lineBreaks.Replace(table)...)
	}
	return out
}
