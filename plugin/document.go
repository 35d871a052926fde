package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plugship/plugship/internal/text"
)

// An object is a JSON object that is read member by member, so that each fault
// is reported with its field and names match by exact letter case.
type object struct {
	members  map[string]json.RawMessage
	file     string
	field    string // the path to this object within the file
	rule     string
	findings *Findings
}

// readText reads a document, which must be UTF-8 or carry a byte-order mark.
func readText(fsys fs.FS, file, rule string) ([]byte, *Finding) {
	data, err := text.ReadFS(fsys, file)
	if err != nil {
		return nil, &Finding{
			Level:   Error,
			Rule:    rule,
			File:    file,
			Message: "cannot be read: " + withoutPath(err).Error(),
			Fix:     "make it a readable text file inside the plugin",
		}
	}
	if !utf8.Valid(data) {
		lines := bytes.Split(data, []byte("\n"))
		firstInvalid := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) })
		return nil, &Finding{
			Level:   Error,
			Rule:    rule,
			File:    file,
			Line:    firstInvalid + 1,
			Message: "is not UTF-8",
			Fix:     "save it as UTF-8",
		}
	}
	return data, nil
}

// readObject reads a file that holds one JSON object. If it does not, members is nil and findings says why.
func readObject(fsys fs.FS, file, rule string) object {
	o := object{file: file, rule: rule, findings: new(Findings)}
	data, unreadable := readText(fsys, file, rule)
	if unreadable != nil {
		*o.findings = Findings{*unreadable}
		return o
	}
	err := json.Unmarshal(data, &o.members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// The offset includes the offending byte, which may itself be a line feed.
		before := data[:max(syntax.Offset-1, 0)]
		*o.findings = Findings{{
			Level:   Error,
			Rule:    "json",
			File:    file,
			Line:    1 + bytes.Count(before, []byte("\n")),
			Message: "is not JSON: " + err.Error(),
			Fix:     "correct the syntax",
		}}
		return o
	}
	if o.members == nil {
		o.report(Error, "", "does not hold a JSON object", "write it as { … }")
	}
	return o
}

// path gives the dotted path of a member within the file.
func (o object) path(key string) string { return strings.Trim(o.field+"."+key, ".") }

// report records a finding about a member, or about the object itself if key is empty.
func (o object) report(level Level, key, message, fix string) {
	*o.findings = append(*o.findings, Finding{
		Level:   level,
		Rule:    o.rule,
		File:    o.file,
		Field:   o.path(key),
		Message: message,
		Fix:     fix,
	})
}

func (o object) keys() []string { return slices.Sorted(maps.Keys(o.members)) }

func (o object) has(key string) bool { return o.members[key] != nil }

func (o object) isString(key string) bool { return o.startsWith(key, '"') }
func (o object) isList(key string) bool   { return o.startsWith(key, '[') }
func (o object) isObject(key string) bool { return o.startsWith(key, '{') }
func (o object) isFalse(key string) bool  { return o.startsWith(key, 'f') }
func (o object) isNull(key string) bool   { return o.startsWith(key, 'n') }

// startsWith tells a member's JSON type by its first byte.
func (o object) startsWith(key string, first byte) bool {
	return o.has(key) && o.members[key][0] == first
}

// decode fills value from a member, if there is one, and reports a member of another type.
func (o object) decode(key string, value any, want string) bool {
	if !o.has(key) {
		return false
	}
	// Unmarshal accepts null for every type, so null needs a check of its own.
	if o.isNull(key) || json.Unmarshal(o.members[key], value) != nil {
		o.report(Error, key, "has the wrong type", "write it as "+want)
		return false
	}
	return true
}

func (o object) text(key string) (value string) {
	o.decode(key, &value, "a string")
	return value
}

// required reads a string that must not be empty. A member of another type is reported only once.
func (o object) required(key string) string {
	before := len(*o.findings)
	value := o.text(key)
	alreadyReported := len(*o.findings) > before
	if value == "" && !alreadyReported {
		o.report(Error, key, "is missing or empty", fmt.Sprintf("set %q", key))
	}
	return value
}

func (o object) list(key string) (values []string) {
	// The items are pointers, so that null can be told from an empty string.
	var items []*string
	if !o.decode(key, &items, "a list of strings") {
		return nil
	}
	for _, item := range items {
		if item == nil {
			o.report(Error, key, "holds null", "write it as a list of strings")
			return nil
		}
		values = append(values, *item)
	}
	return values
}

// items gives a member as a document of its own for each item of its list, or for itself if it is no list.
func (o object) items(key string) (items []object) {
	var values []json.RawMessage
	if o.isList(key) {
		o.decode(key, &values, "a list")
	} else if o.has(key) {
		values = append(values, o.members[key])
	}
	for _, value := range values {
		item := o.isolated(o.rule)
		item.members = map[string]json.RawMessage{key: value}
		items = append(items, item)
	}
	return items
}

// child reads a member that is an object. Its faults go to the findings of its parent.
func (o object) child(key string) object {
	child := object{file: o.file, field: o.path(key), rule: o.rule, findings: o.findings}
	o.decode(key, &child.members, "an object")
	return child
}

// table reads an object of strings.
func (o object) table(key string) map[string]string {
	child := o.child(key)
	values := map[string]string{}
	for _, name := range child.keys() {
		values[name] = child.text(name)
	}
	return values
}

// allowOnly reports each member that is not one of known.
func (o object) allowOnly(level Level, known ...string) {
	for _, key := range o.keys() {
		if !slices.Contains(known, key) {
			o.report(level, key, "is not a known field", "use only "+strings.Join(known, ", "))
		}
	}
}

// isolated is the same object with findings of its own, so that its faults stay within it.
func (o object) isolated(rule string) object {
	o.rule = rule
	o.findings = new(Findings)
	return o
}

// silent is the same object for a read whose faults are dropped.
func (o object) silent() object { return o.isolated("") }
