package tomlfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A Document is valid TOML that is edited in place. Comments, order and line endings are kept.
type Document []byte

// An expression is a key with its value, or a table's header.
//
// An edit shifts the offsets of everything after it, so several expressions are always edited from last to first.
type expression struct {
	key        string // dotted, and in lower case, because the decoder matches fields in any case
	header     bool
	start, end int // offsets in the document, without a comment that follows on the line
}

// expressions gives every expression of the document, in order.
func (d Document) expressions() []expression {
	var all []expression
	var parser unstable.Parser
	parser.Reset(d)
	for parser.NextExpression() {
		all = append(all, d.newExpression(parser.Expression()))
	}
	return all
}

func (d Document) newExpression(node *unstable.Node) expression {
	var parts []string
	var lastPart unstable.Range
	for keys := node.Key(); keys.Next(); {
		part := keys.Node()
		parts = append(parts, strings.ToLower(string(part.Data)))
		lastPart = part.Raw
	}
	key := strings.Join(parts, ".")
	if node.Kind == unstable.KeyValue {
		return expression{key: key, start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
	}
	// The parser gives no range for a header, so it is taken from the start of the line to past the brackets.
	afterKey := d[lastPart.Offset+lastPart.Length:]
	afterBrackets := bytes.TrimLeft(afterKey, " \t]")
	return expression{
		key:    key,
		header: true,
		start:  d.lineStart(int(lastPart.Offset)),
		end:    len(d) - len(afterBrackets),
	}
}

// lineStart gives the offset at which the line that holds at begins.
func (d Document) lineStart(at int) int { return bytes.LastIndexByte(d[:at], '\n') + 1 }

// lineEnd gives the offset just past the line that holds at, with its line feed.
func (d Document) lineEnd(at int) int {
	if n := bytes.IndexByte(d[at:], '\n'); n >= 0 {
		return at + n + 1
	}
	return len(d)
}

// splice gives a copy with added in place of d[start:end]. The added text takes the document's line endings.
func (d Document) splice(start, end int, added []byte) Document {
	if bytes.Contains(d, []byte("\r\n")) {
		added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(d[:start], added, d[end:])
}

// insertLines adds lines at an offset from lineEnd. If the line before lacks its line feed, it gets one.
func (d Document) insertLines(at int, lines []byte) Document {
	if at > 0 && d[at-1] != '\n' {
		lines = append([]byte("\n"), lines...)
	}
	return d.splice(at, at, lines)
}

// removeLines takes out the whole lines of the expressions. A header takes the blank line above it along.
func (d Document) removeLines(expressions []expression) Document {
	for _, e := range slices.Backward(expressions) {
		start := d.lineStart(e.start)
		if e.header && start > 0 {
			lineAbove := d.lineStart(start - 1)
			isBlank := len(bytes.TrimSpace(d[lineAbove:start])) == 0
			if isBlank {
				start = lineAbove
			}
		}
		d = d.splice(start, d.lineEnd(e.end), nil)
	}
	return d
}

// removeKeepingComments takes out the expressions. A comment that follows one stays, on a line of its own.
func (d Document) removeKeepingComments(expressions []expression) Document {
	for _, e := range slices.Backward(expressions) {
		end := d.lineEnd(e.end)
		if comment := bytes.IndexByte(d[e.end:end], '#'); comment >= 0 {
			end = e.end + comment
		}
		d = d.splice(d.lineStart(e.start), end, nil)
	}
	return d
}
