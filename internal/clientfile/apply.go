package clientfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/plugship/plugship/internal/fault"
)

// A Change sets a member of a top-level table, or of the top level itself if Table is "".
// A nil Value removes the member. In TOML a Value is an object, and its new values are strings or booleans.
type Change struct {
	Table, Name string
	Value       json.RawMessage
}

// A tableEdit is all that changes in one table.
type tableEdit struct {
	table         string
	changes       []Change // one for each member that differs, in the caller's order
	before, after members
}

// emptiesTable reports whether the table itself should go.
func (e tableEdit) emptiesTable() bool { return e.table != "" && len(e.after) == 0 }

// Apply makes all the changes in memory, or none of them. Of several changes to one member, the last counts.
// A table that it empties goes too, unless that is a JSON object which still holds a comment.
// It passes over the text once for each table, however many members change.
func (d *Document) Apply(changes []Change) error {
	tables, byTable, err := d.group(changes)
	if err != nil {
		return err
	}
	next := *d
	for _, table := range tables {
		if err := next.applyToTable(table, byTable[table]); err != nil {
			return err
		}
	}
	// A file that was absent or blank is not written just to hold a pair of braces.
	if isBlank(next.saved) && next.IsEmpty() {
		next.text = next.saved
	}
	*d = next
	return nil
}

// group checks the changes, and sorts them into their tables, which it lists in order of appearance.
func (d *Document) group(changes []Change) (tables []string, byTable map[string][]Change, err error) {
	byTable = map[string][]Change{}
	for _, change := range changes {
		isJSON := json.Valid(change.Value) && utf8.Valid(change.Value)
		if change.Value != nil && !isJSON {
			return nil, nil, fault.Errorf("%s: the new value of %q is not JSON", d.path, change.Name)
		}
		if byTable[change.Table] == nil {
			tables = append(tables, change.Table)
		}
		byTable[change.Table] = append(byTable[change.Table], change)
	}
	// Tables are edited one by one, which would lose the order between a table's changes and its replacement.
	for _, change := range byTable[""] {
		if change.Name != "" && byTable[change.Name] != nil {
			return nil, nil, fault.Errorf("%s: cannot change %q both whole and in part", d.path, change.Name)
		}
	}
	return tables, byTable, nil
}

func (d *Document) applyToTable(table string, changes []Change) error {
	before := d.Table(table)
	hasOtherType := before == nil && d.top[table] != nil
	if hasOtherType {
		problem := fault.New(fault.Invalid, "%s: %q is not a table of names and values", d.path, table)
		return fault.Advise(problem, "correct it, or remove it")
	}
	edit := newTableEdit(table, before, changes)
	if len(edit.changes) == 0 {
		return nil
	}
	text, err := d.editText(edit)
	if err != nil {
		return fault.Errorf("%s is left as it is: %w", d.path, err)
	}
	top, err := d.format.decode(d.path, text)
	if err != nil || !edit.explains(d.top, top) {
		problem := errors.New("its layout does not allow an edit that changes nothing else")
		return fault.Errorf("%s is left as it is: %w\n  write each member of %q out in full, and try again",
			d.path, problem, table)
	}
	d.text = text
	d.top = top
	return nil
}

// editText lends the text a final line break, so that no format has to treat the last line apart.
func (d *Document) editText(edit tableEdit) ([]byte, error) {
	endsInLineBreak := len(d.text) == 0 || bytes.HasSuffix(d.text, []byte("\n"))
	if endsInLineBreak {
		return d.format.edit(d.text, edit)
	}
	lineBreak := []byte(lineBreakOf(d.text))
	text, err := d.format.edit(slices.Concat(d.text, lineBreak), edit)
	return bytes.TrimSuffix(text, lineBreak), err
}

// newTableEdit drops the changes that are overruled, or that ask for what is there already.
func newTableEdit(table string, before members, changes []Change) tableEdit {
	edit := tableEdit{table: table, before: before, after: members{}}
	maps.Copy(edit.after, before)
	last := map[string]int{}
	for i, change := range changes {
		last[change.Name] = i
	}
	for i, change := range changes {
		isOverruled := last[change.Name] != i
		if isOverruled || sameValue(before[change.Name], change.Value) {
			continue
		}
		edit.changes = append(edit.changes, change)
		edit.after[change.Name] = change.Value
		if change.Value == nil {
			delete(edit.after, change.Name)
		}
	}
	return edit
}

// explains reports whether the edit, and nothing else, makes the difference between two top levels.
func (e tableEdit) explains(oldTop, newTop members) bool {
	if e.table == "" {
		return sameMembers(newTop, e.after)
	}
	oldRest := maps.Clone(oldTop)
	newRest := maps.Clone(newTop)
	delete(oldRest, e.table)
	delete(newRest, e.table)
	return sameMembers(oldRest, newRest) && sameMembers(membersOf(newTop[e.table]), e.after)
}
