package clientfile

import (
	"bytes"
	"encoding/json"

	"github.com/tailscale/hujson"
)

// A layout says how the members at one depth of a JSON text are written.
type layout struct {
	lineBreak string
	step      string // the indentation that each depth adds
	indent    string
	isInline  bool   // whether members share a line
	space     string // what follows a colon, and a comma within a line
}

// topLayout gives the layout of the line on which the top level starts.
func topLayout(top *hujson.Object, lineBreak string) layout {
	l := layout{lineBreak: lineBreak, step: "  ", space: " "}
	for _, member := range top.Members {
		if indent, startsLine := indentAfter(member.Name.BeforeExtra); startsLine {
			l.step = indent
			break
		}
	}
	return l
}

// inside gives the layout for new members of an object, which follows that of its last member.
func (l layout) inside(object *hujson.Object) layout {
	l.indent += l.step
	if len(object.Members) > 0 {
		last := &object.Members[len(object.Members)-1]
		l = l.at(last)
		if len(last.Value.BeforeExtra) == 0 {
			l.space = ""
		}
	} else if !isBlank(object.AfterExtra) {
		l.isInline = true
	}
	// What stands before a brace on a line of its own may end in a line comment, which would swallow a member.
	if _, braceStartsLine := indentAfter(object.AfterExtra); braceStartsLine {
		l.isInline = false
	}
	return l
}

// at gives the layout of a member that is there.
func (l layout) at(member *hujson.ObjectMember) layout {
	indent, startsLine := indentAfter(member.Name.BeforeExtra)
	l.isInline = !startsLine
	if startsLine {
		l.indent = indent
	}
	return l
}

// render writes a valid value. It is text that is only packed, so it need not be parsed into a tree.
func (l layout) render(value json.RawMessage) hujson.Literal {
	var compact, indented bytes.Buffer
	_ = json.Compact(&compact, value)
	if l.isInline {
		return compact.Bytes()
	}
	_ = json.Indent(&indented, compact.Bytes(), l.indent, l.step)
	return bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte(l.lineBreak))
}

// splitGap divides the text between two tokens. The lead is the whitespace that puts the second
// in its place, from the last line break on, and the rest holds any comments.
func splitGap(gap []byte) (rest, lead []byte) {
	at := len(bytes.TrimRight(gap, whitespace))
	if hasLineBreak(gap[at:]) {
		upToLineFeed := gap[:bytes.LastIndexByte(gap, '\n')]
		at = len(bytes.TrimSuffix(upToLineFeed, []byte("\r")))
	}
	return gap[:at], gap[at:]
}

// indentAfter gives the indentation of the token after a gap, if that token starts a line.
func indentAfter(gap []byte) (indent string, startsLine bool) {
	_, lead := splitGap(gap)
	return string(bytes.TrimLeft(lead, "\r\n")), hasLineBreak(lead)
}
