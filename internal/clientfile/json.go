package clientfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/plugship/plugship/internal/fault"
)

// jsonFormat is JSON with comments and trailing commas.
type jsonFormat struct{}

func (jsonFormat) decode(path string, text []byte) (members, error) {
	// The parser wants a line break after a comment on the last line.
	root, err := parseJSON(slices.Concat(text, []byte("\n")))
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s: %s", path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	root.Minimize()
	top := membersOf(root.Pack())
	if top == nil {
		return nil, fault.New(fault.Invalid, "%s: the top level is not a JSON object", path)
	}
	return top, nil
}

// parseJSON takes a text that has only comments, or nothing, for an empty object.
func parseJSON(text []byte) (hujson.Value, error) {
	if hujson.Extra(text).IsValid() {
		text = slices.Concat(text, []byte("{}"+lineBreakOf(text)))
	}
	return hujson.Parse(text)
}

func (jsonFormat) edit(text []byte, edit tableEdit) ([]byte, error) {
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	top, isObject := root.Value.(*hujson.Object)
	if !isObject {
		return nil, errors.New("the top level is not a JSON object")
	}
	outer := topLayout(top, lineBreakOf(text))
	if edit.table == "" {
		editObject(top, outer, edit.changes)
		return root.Pack(), nil
	}
	if edit.before == nil {
		appendMember(top, outer.inside(top), edit.table, &hujson.Object{})
	}
	member := lastMembers(top)[edit.table]
	// Apply has checked the table's type.
	table := member.Value.Value.(*hujson.Object)
	editObject(table, outer.inside(top).at(member), edit.changes)
	if edit.emptiesTable() && isBlank(table.AfterExtra) {
		removeMembers(top, map[string]bool{edit.table: true})
	}
	return root.Pack(), nil
}

// editObject makes changes, each to another member, in an object that starts on a line of the outer layout.
func editObject(object *hujson.Object, outer layout, changes []Change) {
	inner := outer.inside(object)
	existing := lastMembers(object)
	removed := map[string]bool{}
	var added []Change
	for _, change := range changes {
		member := existing[change.Name]
		switch {
		case change.Value == nil:
			removed[change.Name] = true
		case member == nil:
			added = append(added, change)
		default:
			replaceValue(&member.Value, inner.at(member), change.Value)
		}
	}
	for _, change := range added {
		appendMember(object, inner, change.Name, inner.render(change.Value))
	}
	removeMembers(object, removed)
}

// replaceValue changes an object member by member, so that the user's order and comments inside it stay.
func replaceValue(old *hujson.Value, place layout, value json.RawMessage) {
	object, wasObject := old.Value.(*hujson.Object)
	wanted := membersOf(value)
	if !wasObject || wanted == nil {
		old.Value = place.render(value)
		return
	}
	standard := old.Clone()
	standard.Minimize()
	before := membersOf(standard.Pack())
	var changes []Change
	for _, name := range slices.Concat(namesOf(value), namesOf(standard.Pack())) {
		changes = append(changes, Change{Name: name, Value: wanted[name]})
	}
	editObject(object, place, newTableEdit("", before, changes).changes)
}

// namesOf gives the keys of a valid JSON object in the order in which they are written.
func namesOf(object json.RawMessage) []string {
	parsed, _ := hujson.Parse(bytes.Clone(object))
	var names []string
	for _, member := range parsed.Value.(*hujson.Object).Members {
		names = append(names, nameOf(member))
	}
	return names
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

// lastMembers gives the member that counts for each key.
func lastMembers(object *hujson.Object) map[string]*hujson.ObjectMember {
	last := map[string]*hujson.ObjectMember{}
	for i, member := range object.Members {
		last[nameOf(member)] = &object.Members[i]
	}
	return last
}
