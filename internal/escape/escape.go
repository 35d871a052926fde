// Package escape keeps text from elsewhere from acting on a terminal or a CI runner, and from hiding from a reader.
package escape

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line writes each control character, invisible character and byte that is not UTF-8 as a Go escape sequence.
func Line(s string) string { return replaceUnseen(s, "", goEscape) }

// Block is [Line] for text whose line feeds and tabs are meant.
func Block(s string) string { return replaceUnseen(s, "\n\t", goEscape) }

// Log is [Block] for whole lines on their way out. It also breaks up what the runners of GitHub
// and Azure take for a command: :: at the start of a line, and ##[ or ##vso[ anywhere.
func Log(s string) string {
	var out strings.Builder
	for line := range strings.Lines(breakBrackets(Block(s), `\x5b`)) {
		content := strings.TrimLeftFunc(line, unicode.IsSpace)
		if strings.HasPrefix(content, "::") {
			indent := line[:len(line)-len(content)]
			line = indent + `\x3a` + content[1:]
		}
		out.WriteString(line)
	}
	return out.String()
}

// Annotation is [Log] for one line that is meant as a command, and must not hold a second one.
func Annotation(s string) string { return breakBrackets(Line(s), `\x5b`) }

// JSON is [Log] for an encoded document, which still decodes to the same values.
func JSON(document string) string {
	return breakBrackets(replaceUnseen(document, "\n", jsonEscape), `\u005b`)
}

// breakBrackets replaces the bracket of each ##[ and ##vso[.
func breakBrackets(s, bracket string) string {
	if !strings.Contains(s, "##") {
		return s
	}
	var out strings.Builder
	for part := range strings.SplitAfterSeq(s, "[") {
		ending := strings.ToLower(part[max(0, len(part)-len("##vso[")):])
		if strings.HasSuffix(ending, "##[") || ending == "##vso[" {
			part = strings.TrimSuffix(part, "[") + bracket
		}
		out.WriteString(part)
	}
	return out.String()
}

// replaceUnseen replaces each character that cannot be seen, except those in keep.
func replaceUnseen(s, keep string, escape func(character string) string) string {
	var out strings.Builder
	done := 0
	for at, character := range Unseen(s, keep) {
		out.WriteString(s[done:at])
		out.WriteString(escape(character))
		done = at + len(character)
	}
	if done == 0 {
		return s
	}
	return out.String() + s[done:]
}

func goEscape(character string) string {
	return strings.Trim(strconv.QuoteToASCII(character), `"`)
}

func jsonEscape(character string) (escaped string) {
	r, _ := utf8.DecodeRuneInString(character)
	for _, unit := range utf16.AppendRune(nil, r) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}
