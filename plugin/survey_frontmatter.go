package plugin

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// readFrontmatter reads the YAML at the top of a text. Most clients end it at a line of ---, and Claude Code at the
// first --- anywhere, so both readings count.
func (s *survey) readFrontmatter(c Component, source string) {
	opened, hasFrontmatter := strings.CutPrefix(strings.TrimSpace(source), "---")
	if !hasFrontmatter {
		return
	}
	language, opened, _ := strings.Cut(opened, "\n")
	if strings.Trim(language, "- \t\r") != "" && strings.TrimSpace(language) != "yaml" {
		s.unreadable(c.File, "has frontmatter that is not YAML")
		return
	}
	whole, _, isClosed := strings.Cut("\n"+opened, "\n---")
	shortest, _, isCut := strings.Cut("\n"+opened, "---")
	if isCut && strings.TrimSuffix(shortest, "\n") != whole {
		// A cut in the middle of a value often leaves no YAML, and then Claude Code takes nothing from it.
		if data, err := parseYAML(shortest); err == nil {
			s.readHeader(c, value{data: data, file: c.File})
		}
	}
	data, err := parseYAML(whole + "\n")
	switch {
	case !isClosed:
		s.unreadable(c.File, "has frontmatter with no end")
	case err != nil:
		s.unreadable(c.File, "has frontmatter that "+err.Error())
	default:
		s.readHeader(c, value{data: data, file: c.File})
	}
}

// readHeader reads parsed frontmatter. Gemini CLI also takes a list of remote agents.
func (s *survey) readHeader(c Component, header value) {
	for _, fields := range header.items() {
		if fields.has("agent_card_url") || fields.has("agent_card_json") {
			s.readAction(Activity{Kind: UsesRemoteAgent, Name: c.Name}, fields)
		}
		for key, member := range fields.members() {
			if !member.isAbsent() {
				s.readHeaderField(c, key, member)
			}
		}
	}
}

func (s *survey) readHeaderField(c Component, key string, member value) {
	switch key {
	case "hooks":
		for _, hooks := range member.items() {
			s.readHooks(hooks)
		}
	case "mcpServers", "mcp-servers", "mcp_servers":
		for _, servers := range member.items() {
			// A name alone means a server that is declared elsewhere.
			if !servers.isText() {
				s.readServers(servers)
			}
		}
	case "allowed-tools", "allowedTools", "allowed_tools":
		s.readGrant(c.Name, member)
	case "permissionMode":
		if mode := member.text(); mode != "default" && mode != "plan" {
			s.addAt(member, Activity{Kind: GrantsPermission, Name: c.Name, Detail: "works in the mode " + mode})
		}
	default:
		if !slices.Contains(plainHeaderFields, key) && suggestsAction(key, member) {
			s.unknown(member, unknownField)
		}
	}
}

// plainHeaderFields run nothing, whatever their names or their members suggest.
var plainHeaderFields = []string{
	"name", "description", "metadata", "shell", "tools", "handoffs", "arguments", "hide-from-slash-command-tool",
}

var actionWord = lazy.Regexp(`(?i:hook|command|cmd|(?:^|[-_]|pre|post)script|exec|run|shell|bash|install|mcp|` +
	`server|monitor|endpoint)|Script|^on[-_A-Z]`)

// suggestsAction reports an unknown field whose name, or that of a field below it, speaks of running something.
// Authors add many fields of their own to frontmatter, so being unknown is not enough.
func suggestsAction(key string, member value) bool {
	if actionWord().MatchString(key) {
		return true
	}
	if member.isList() {
		return slices.ContainsFunc(member.items(), func(item value) bool { return suggestsAction("", item) })
	}
	return slices.ContainsFunc(member.keys(), func(key string) bool { return suggestsAction(key, member.get(key)) })
}
