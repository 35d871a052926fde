package plugin

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/text"
)

// checkHiddenCharacters warns of each document in which an agent or a client reads what a person cannot see.
func (p *Plugin) checkHiddenCharacters() (findings Findings) {
	// Files that cannot be listed or read have findings of their own, if they matter.
	files, _ := p.files()
	for _, file := range files {
		if !isReadByAgents(file) {
			continue
		}
		data, err := text.ReadFS(p.fsys, file)
		if err != nil {
			continue
		}
		if finding, found := hiddenIn(string(data)); found {
			finding.File = file
			findings = append(findings, finding)
		}
	}
	return findings
}

// isReadByAgents holds for Markdown, manifests and configuration, and for the plain text of a skill.
func isReadByAgents(file string) bool {
	folders := strings.Split(path.Dir(file), "/")
	if slices.Contains(folders, "node_modules") || slices.Contains(folders, "site-packages") {
		return false
	}
	switch strings.ToLower(path.Ext(file)) {
	case ".md", ".mdc", ".mdx", ".markdown", ".json", ".jsonc", ".yaml", ".yml", ".toml":
		return true
	case ".txt":
		return slices.Contains(folders, "skills")
	}
	return false
}

// hiddenIn gives one finding for all the hidden characters of a document, at the line of the first.
func hiddenIn(document string) (Finding, bool) {
	count, firstAt, first := 0, 0, ""
	for at, character := range escape.Unseen(document, "\n\r\t\f") {
		if isOrdinarySpelling(document[:at], character, document[at+len(character):]) {
			continue
		}
		if count == 0 {
			firstAt, first = at, character
		}
		count++
	}
	return Finding{
		Level: Warning,
		Rule:  "hidden-characters",
		Line:  1 + strings.Count(document[:firstAt], "\n"),
		Message: fmt.Sprintf("holds %s that an agent reads and a person does not see, starting with %s",
			text.Count(count, "character"), escape.Line(first)),
		Fix: "remove them, and save the file as UTF-8",
	}, count > 0
}

// isOrdinarySpelling holds for a direction mark beside right-to-left text, and for a zero-width
// space in a script that parts its words with one. Output still shows both as escapes.
func isOrdinarySpelling(before, character, after string) bool {
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, " .,:;!?()"))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, " ("))
	isBeside := func(scripts ...*unicode.RangeTable) bool {
		return unicode.In(previous, scripts...) || unicode.In(next, scripts...)
	}
	switch character {
	case "\u200e", "\u200f", "\u061c":
		return isBeside(unicode.Arabic, unicode.Hebrew)
	case "\u200b":
		return isBeside(unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	}
	return false
}
