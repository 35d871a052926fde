package clientfile

import "bytes"

const whitespace = " \t\r\n"

func isBlank(text []byte) bool { return len(bytes.Trim(text, whitespace)) == 0 }

func hasLineBreak(text []byte) bool { return bytes.Contains(text, []byte("\n")) }

// lineBreakOf gives the line break that new lines of a text should have, which is that of its first line.
func lineBreakOf(text []byte) string {
	firstLine := text[:lineEnd(text, 0)]
	if bytes.HasSuffix(firstLine, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// lineStart gives the offset at which the line that holds at begins.
func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd gives the offset just past the line that holds at, with its line feed.
func lineEnd(text []byte, at int) int {
	if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n + 1
	}
	return len(text)
}

// indentAt gives the indentation of the line that holds at.
func indentAt(text []byte, at int) string {
	line := text[lineStart(text, at):]
	content := bytes.TrimLeft(line, " \t")
	return string(line[:len(line)-len(content)])
}
