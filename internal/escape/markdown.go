package escape

import "strings"

// Code writes text as a code span of Markdown, in which no markup, HTML, mention or link takes effect.
// The span is not for a table's cell, which a | would end.
func Code(s string) string {
	s = Line(s)
	// A span ends at a run of as many backticks as opened it, so the fence is longer than any run within.
	longest, run := 0, 0
	for _, character := range s {
		run++
		if character != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	if longest > 0 || s == "" {
		s = " " + s + " "
	}
	return fence + s + fence
}
