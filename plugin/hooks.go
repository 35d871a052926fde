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
	kind    ActivityKind
	event   string
	file    string
	words   []string // a command, split as a shell would
	command string
	url     string
}

// readHooks takes every command and address under each event. Clients nest
// them differently, and none may go unseen, so the shape is left open.
func (s *parts) readHooks(kind ActivityKind, doc object) {
	if doc.isObject("hooks") {
		doc = doc.child("hooks")
	}
	s.findings = append(s.findings, doc.findings.asWarnings()...)
	for _, event := range doc.keys() {
		var handlers any
		if err := json.Unmarshal(doc.members[event], &handlers); err != nil {
			continue
		}
		base := hook{kind: kind, event: event, file: doc.file}
		s.hooks = append(s.hooks, findHooks(base, handlers)...)
	}
}

// hooks finds those that a skill's frontmatter declares.
func (s *Skill) hooks() (found []hook) {
	node := s.header().fields["hooks"]
	var events map[string]any
	if err := node.Decode(&events); err != nil {
		return nil
	}
	for _, event := range slices.Sorted(maps.Keys(events)) {
		base := hook{kind: RunsHook, event: event, file: s.file()}
		found = append(found, findHooks(base, events[event])...)
	}
	return found
}

// findHooks searches a JSON or YAML value at any depth. Each hook takes its kind, event and file from base.
func findHooks(base hook, value any) (found []hook) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			found = append(found, findHooks(base, item)...)
		}
	case map[string]any:
		found = findHooksInObject(base, value)
	}
	return found
}

func findHooksInObject(base hook, members map[string]any) (found []hook) {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		// A variable or a header may be called "url" or "command" without being a hook.
		if key == "env" || key == "headers" {
			continue
		}
		line, _ := members[key].(string)
		if line == "" {
			found = append(found, findHooks(base, members[key])...)
			continue
		}
		switch key {
		case "url":
			found = append(found, base.withURL(line))
		case "command", "bash", "powershell":
			args, _ := members["args"].([]any)
			found = append(found, base.withCommand(line, args))
		}
	}
	return found
}

func (h hook) withURL(url string) hook {
	h.url = url
	return h
}

// withCommand splits the command line into words. Each of args is one word as it stands.
func (h hook) withCommand(line string, args []any) hook {
	h.command = line
	h.words = shellWords(line)
	for _, arg := range args {
		if word, ok := arg.(string); ok {
			h.command += " " + word
			h.words = append(h.words, word)
		}
	}
	return h
}

var (
	// shellWord matches one word with its quotes, and captures a > or >> before it.
	shellWord = lazy.Regexp(`(>+\s*)?(?:[^\s"';|&<>()\\]|\\.|"[^"]*"|'[^']*')+`)
	unquote   = strings.NewReplacer(`"`, "", `'`, "", `\ `, " ")
)

// shellWords splits a command line, without the files that it redirects output to.
func shellWords(line string) (words []string) {
	for _, match := range shellWord().FindAllStringSubmatch(line, -1) {
		isRedirection := match[1] != ""
		if !isRedirection {
			words = append(words, unquote.Replace(match[0]))
		}
	}
	return words
}
