package plugin

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// A hook is a command or an address that a client uses on some event.
type hook struct {
	kind        ActivityKind
	event, file string
	words       []string // a command, split as a shell would
	command     string
	url         string
}

// readHooks takes every command and address under each event. Clients nest
// them differently, and none may go unseen, so the shape is left open.
func (s *parts) readHooks(kind ActivityKind, doc object) {
	if doc.startsWith("hooks", '{') {
		doc = doc.child("hooks")
	}
	s.findings = append(s.findings, doc.findings.asWarnings()...)
	for _, event := range doc.keys() {
		var handlers any
		if json.Unmarshal(doc.members[event], &handlers) == nil {
			s.hooks = append(s.hooks, findHooks(hook{kind: kind, event: event, file: doc.file}, handlers)...)
		}
	}
}

// hooks finds those that a skill's frontmatter declares.
func (s *Skill) hooks() (found []hook) {
	var events map[string]any
	if node := s.header().fields["hooks"]; node.Decode(&events) == nil {
		for _, event := range slices.Sorted(maps.Keys(events)) {
			found = append(found, findHooks(hook{kind: RunsHook, event: event, file: s.file()}, events[event])...)
		}
	}
	return found
}

func findHooks(at hook, value any) (found []hook) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = append(found, findHooks(at, item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			h := at
			switch line, _ := value[key].(string); {
			case key == "env" || key == "headers":
			case line != "" && key == "url":
				h.url = line
				found = append(found, h)
			case line != "" && (key == "command" || key == "bash" || key == "powershell"):
				h.command, h.words = line, shellWords(line)
				args, _ := value["args"].([]any)
				for _, arg := range args {
					if arg, ok := arg.(string); ok {
						h.command, h.words = h.command+" "+arg, append(h.words, arg)
					}
				}
				found = append(found, h)
			default:
				found = append(found, findHooks(at, value[key])...)
			}
		}
	}
	return found
}

var (
	shellWord = lazy.Regexp(`(>+\s*)?(?:[^\s"';|&<>()\\]|\\.|"[^"]*"|'[^']*')+`)
	unquote   = strings.NewReplacer(`"`, "", `'`, "", `\ `, " ")
)

// shellWords splits a command line, without the files that it redirects output to.
func shellWords(line string) (words []string) {
	for _, match := range shellWord().FindAllStringSubmatch(line, -1) {
		if match[1] == "" {
			words = append(words, unquote.Replace(match[0]))
		}
	}
	return words
}
