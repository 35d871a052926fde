package plugin

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plugship/plugship/internal/lazy"
)

// readInstructions reads the text of a skill, a command or an agent.
func (s *survey) readInstructions(c Component) {
	hasInstructions := c.Kind == KindSkill || c.Kind == KindCommand || c.Kind == KindAgent
	if !hasInstructions {
		return
	}
	for _, content := range s.inline[c] {
		s.readMarkdown(c, content)
	}
	if s.inline[c] != nil {
		return
	}
	if hasSuffixFold(c.File, ".toml") {
		s.readGeminiCommand(c)
		return
	}
	source, err := readLoosely(s.plugin.fsys, c.File)
	if err != nil {
		s.unreadable(c.File, err.Error())
		return
	}
	s.readMarkdown(c, source)
	if c.Kind == KindSkill {
		s.readSkillFolder(path.Dir(c.File))
	}
}

func (s *survey) readMarkdown(c Component, source string) {
	s.readFrontmatter(c, source)
	s.readMentions(source)
	if c.Kind == KindAgent {
		return
	}
	for _, command := range inlineShell(source) {
		s.addInlineShell(c, command)
	}
}

var mention = lazy.Regexp(`PLUGIN_ROOT\}?"?/([\w./@+-]*\w)`)

func (s *survey) readMentions(source string) {
	// The plain search spares most texts the pattern.
	if !strings.Contains(source, "PLUGIN_ROOT") {
		return
	}
	for _, match := range mention().FindAllStringSubmatch(source, -1) {
		if s.afford(match[1]) {
			s.mentioned = append(s.mentioned, fileUse{path: path.Clean(match[1])})
		}
	}
}

func (s *survey) addInlineShell(c Component, command string) {
	skillDir := "${PLUGIN_ROOT}/" + path.Dir(c.File)
	fromSkill := strings.NewReplacer("${CLAUDE_SKILL_DIR}", skillDir, "$CLAUDE_SKILL_DIR", skillDir)
	a := Activity{Kind: RunsInlineShell, Name: c.Name, File: c.File, declaration: declare(command)}
	s.add(a.runningShell(fromSkill.Replace(command)).running(command))
}

// inlineShell finds what Claude Code runs as it loads a text: !`COMMAND` after white space, and a block that
// opens with ```!. Each opening counts, even inside another, so that no reading of the text hides one.
func inlineShell(source string) (commands []string) {
	for at := range len(source) {
		if source[at] != '!' {
			continue
		}
		before, after := source[:at], source[at+1:]
		previous, _ := utf8.DecodeLastRuneInString(before)
		startsWord := before == "" || unicode.IsSpace(previous) || previous == '\ufeff'

		var command string
		var isClosed bool
		switch {
		case strings.HasSuffix(before, "```"):
			command, _, isClosed = strings.Cut(after, "```")
		case startsWord && strings.HasPrefix(after, "`"):
			command, _, isClosed = strings.Cut(after[1:], "`")
		}
		command = strings.TrimSpace(strings.ReplaceAll(command, "\r\n", "\n"))
		if isClosed && command != "" {
			commands = append(commands, command)
		}
	}
	return commands
}

// readInlineCommands reads the commands that Claude Code's manifest holds by name.
func (s *survey) readInlineCommands(commands value) {
	for name, command := range commands.members() {
		if !s.requireObject(command) {
			continue
		}
		s.allowOnly(command, "source", "content", "description", "argumentHint", "model", "allowedTools")
		s.readGrant(name, command.get("allowedTools"))
		// One file is the command of that name. A folder gives its commands their own names.
		readSource := func(s *survey, source string) {
			if s.isFile(source) {
				s.addComponent(KindCommand, name, source)
			} else {
				s.visit(place{name: "commands", read: (*survey).readCommands}, source)
			}
		}
		s.readMember(place{name: command.field, read: readSource}, command.get("source"), ".")
		if content := command.get("content"); !content.isAbsent() {
			c := Component{Kind: KindCommand, Name: name, File: command.file}
			s.addComponent(c.Kind, c.Name, c.File)
			s.inline[c] = append(s.inline[c], content.text())
		}
	}
}

// readGeminiCommand finds each !{COMMAND} in a prompt. Braces nest.
func (s *survey) readGeminiCommand(c Component) {
	doc, _ := s.load(c.File)
	s.allowOnly(doc, "prompt", "description", "name")
	rest := doc.get("prompt").text()
	for {
		_, opened, found := strings.Cut(rest, "!{")
		if !found {
			return
		}
		end := closingBrace(opened)
		if end < 0 {
			s.misshapen(doc.get("prompt"), "has a !{ that is not closed")
			return
		}
		s.addInlineShell(c, strings.TrimSpace(opened[:end]))
		rest = opened[end:]
	}
}

// closingBrace gives the index of the first } that closes no { of the text, or -1.
func closingBrace(text string) int {
	depth := 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth == 0:
			return i
		case r == '}':
			depth--
		}
	}
	return -1
}

// readSkillFolder reads what clients take from beside a SKILL.md.
func (s *survey) readSkillFolder(dir string) {
	for _, file := range s.filesSpelt(path.Join(dir, "agents/openai.yaml")) {
		// Codex offers to add these servers to the user's own configuration.
		doc, _ := s.load(file)
		s.allowOnly(doc, "interface", "policy", "dependencies")
		s.allowOnly(doc.get("dependencies"), "tools")
		for _, tool := range doc.get("dependencies", "tools").items() {
			if namesAction(tool) {
				s.readAction(Activity{Kind: RunsServer, Name: tool.get("value").text()}, tool)
			}
		}
	}
	if dir == "." {
		return
	}
	for _, file := range s.filesSpelt(path.Join(dir, "mcp.json")) {
		s.readServerFile(file)
	}
	for _, file := range s.filesSpelt(path.Join(dir, claudeManifest)) {
		s.addCode(Activity{Kind: NotUnderstood, Detail: "makes the skill a plugin of its own for Claude Code"}, file)
	}
}

const withoutAsking = "may use, without asking: "

// actingTool matches the tools that run a command or open a connection.
var actingTool = lazy.Regexp(`(?i)bash|shell|terminal|exec|monitor|fetch|web|mcp|(?:^|[\s,])\*(?:$|[\s,])`)

// readGrant takes the tools that a client lets the agent use unasked while a skill or command is active.
func (s *survey) readGrant(name string, tools value) {
	if !tools.holdsOnlyText() {
		s.unknown(tools, "is not a list of tools")
	}
	list := strings.Join(tools.texts(), ", ")
	if list != "" && actingTool().MatchString(list) {
		s.addAt(tools, Activity{Kind: GrantsPermission, Name: name, Detail: withoutAsking + list})
	}
}
