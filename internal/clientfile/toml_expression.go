package clientfile

import (
	"bytes"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// An expression is a key with its value, or a table's header.
type expression struct {
	path       []string // the whole key, from the top level
	depth      int      // how many parts of path are given by the header in force
	isHeader   bool
	start, end int          // offsets in the text, without a comment that follows on the line
	valueStart int          // for a key with its value
	children   []expression // the keys of an inline table, with paths from that table
}

// expressionsOf gives every expression of a valid text, in order.
func expressionsOf(text []byte) []expression {
	var all []expression
	var header []string
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			all = append(all, newKeyValue(text, header, node))
			continue
		}
		e := newHeader(text, node)
		header = e.path
		all = append(all, e)
	}
	return all
}

func newHeader(text []byte, node *unstable.Node) expression {
	path, keyEnd := keyOf(node)
	// The parser gives no range for a header, so it is taken from the start of the line to past the brackets.
	afterBrackets := bytes.TrimLeft(text[keyEnd:], " \t]")
	return expression{
		path:     path,
		depth:    len(path),
		isHeader: true,
		start:    lineStart(text, keyEnd),
		end:      len(text) - len(afterBrackets),
	}
}

func newKeyValue(text []byte, header []string, node *unstable.Node) expression {
	key, keyEnd := keyOf(node)
	fromValue := bytes.TrimLeft(text[keyEnd:], " \t=")
	e := expression{
		path:       slices.Concat(header, key),
		depth:      len(header),
		start:      int(node.Raw.Offset),
		end:        int(node.Raw.Offset + node.Raw.Length),
		valueStart: len(text) - len(fromValue),
	}
	if node.Value().Kind == unstable.InlineTable {
		for children := node.Value().Children(); children.Next(); {
			e.children = append(e.children, newKeyValue(text, nil, children.Node()))
		}
	}
	return e
}

// keyOf gives the parts of a node's key, and the offset just past it.
func keyOf(node *unstable.Node) (parts []string, end int) {
	for keys := node.Key(); keys.Next(); {
		part := keys.Node()
		parts = append(parts, string(part.Data))
		end = int(part.Raw.Offset + part.Raw.Length)
	}
	return parts, end
}
