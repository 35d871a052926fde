package plugin

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/plugship/plugship/internal/lazy"
)

var (
	skillFields      = []string{"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
	skillName        = lazy.Regexp(`^[\p{Ll}\p{Lo}\p{Nd}]+(-[\p{Ll}\p{Lo}\p{Nd}]+)*$`)
	copilotSkillName = lazy.Regexp(`^[a-zA-Z0-9][\w.: -]*$`)
	yamlLine         = lazy.Regexp(`line (\d+): `)
)

// These rules do not stop a [Manager] from loading a skill.
const (
	ruleSkillExtraField = "skill-extra-field"
	ruleSkillBOM        = "skill-bom"
	ruleSkillClient     = "skill-client-field"
)

// A textField is the rule for a field of the frontmatter that holds text.
type textField struct {
	key       string
	required  bool
	maxLength int // in characters, or 0 for any length

	// These are the clients that are known to drop a skill for each fault.
	ifEmpty, ifNotText, ifTooLong []string
}

var (
	byCodex   = []string{"Codex"}
	byCopilot = []string{"Copilot"}
	byBoth    = []string{"Codex", "Copilot"}
)

// skillHeader is a skill's parsed frontmatter, with the faults found in it.
type skillHeader struct {
	file     string
	fields   map[string]yaml.Node // nil if the frontmatter cannot be parsed
	findings Findings
}

// Issues checks the skill against the Agent Skills format. Each is a warning,
// and names the clients that are known to drop the skill for it: see [Finding.Clients].
func (s *Skill) Issues() Findings {
	h := s.header()
	if hasByteOrderMark(s.plugin.fsys, s.file()) {
		h.report(ruleSkillBOM, "", "starts with a byte-order mark", "save it as UTF-8 without the mark", byCodex...)
	}
	if h.fields == nil {
		return h.findings
	}
	h.checkName(s)
	h.checkText(textField{
		key:       "description",
		required:  true,
		maxLength: 1024,
		ifEmpty:   byCodex,
		ifNotText: byCopilot,
		ifTooLong: byCopilot,
	})
	h.checkText(textField{key: "compatibility", maxLength: 500})
	h.checkText(textField{key: "license"})
	h.checkAllowedTools()
	h.checkMetadata()
	h.checkClientFields()
	for key := range h.fields {
		if !slices.Contains(skillFields, key) {
			h.report(ruleSkillExtraField, key,
				"is not an Agent Skills field",
				"move it under metadata, unless a client needs it here")
		}
	}
	// The fields come from a map, so only sorting gives the findings a fixed order.
	slices.SortStableFunc(h.findings, func(a, b Finding) int { return strings.Compare(a.Field, b.Field) })
	return h.findings
}

// header parses the frontmatter afresh, so the caller may add findings to the result.
func (s *Skill) header() *skillHeader {
	h := &skillHeader{file: s.file()}
	doc, err := s.Document()
	if invalid, ok := errors.AsType[*ValidationError](err); ok {
		h.findings = invalid.Findings.asWarnings()
		return h
	}
	// The line feed stands for the first ---, so that lines count as in the file.
	source := []byte("\n" + doc.Frontmatter)
	fields := map[string]yaml.Node{}
	if err := yaml.Unmarshal(source, &fields); err != nil {
		line, cause := splitYAMLError(err)
		// Codex repairs missing quotes, but not a repeated key or frontmatter that is no map.
		clients, fix := byCopilot, `quote any value that holds ": " or starts with a bracket`
		if _, ok := errors.AsType[*yaml.TypeError](err); ok {
			clients, fix = byBoth, "write each field once, as KEY: VALUE"
		}
		h.report("skill-yaml", "", "the frontmatter is not valid YAML ("+cause+")", fix, clients...)
		h.findings[0].Line = line
		return h
	}
	// Frontmatter that is null leaves no map, and lacks its fields as empty frontmatter does.
	h.fields = map[string]yaml.Node{}
	maps.Copy(h.fields, fields)
	return h
}

// splitYAMLError gives an error's line number, or 1 if it has none, and its cause on one line.
// It reads the message because the YAML package has no field for either.
func splitYAMLError(err error) (line int, cause string) {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	line = 1
	if match := yamlLine().FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
	}
	words := strings.Fields(yamlLine().ReplaceAllString(message, ""))
	return line, strings.Join(words, " ")
}

// report records a warning at the line of a field, or at the first line if there is no such field.
// Clients are those that drop the skill for it.
func (h *skillHeader) report(rule, key, message, fix string, clients ...string) {
	finding := Finding{
		Level:   Warning,
		Rule:    rule,
		File:    h.file,
		Line:    max(h.fields[key].Line, 1),
		Field:   key,
		Message: message,
		Fix:     fix,
	}
	for _, client := range clients {
		finding.Clients = append(finding.Clients, strings.ToLower(client))
	}
	switch len(clients) {
	case 0:
	case 1:
		finding.Message += ", so " + clients[0] + " drops the skill"
	default:
		finding.Message += ", so " + strings.Join(clients, " and ") + " drop the skill"
	}
	h.findings = append(h.findings, finding)
}

func (h *skillHeader) checkName(s *Skill) {
	name := h.checkText(textField{key: "name", required: true, maxLength: 64, ifNotText: byCopilot, ifTooLong: byBoth})
	if name == "" {
		return
	}
	if !copilotSkillName().MatchString(name) {
		h.report(ruleSkillClient, "name", "has a character that is not an ASCII letter, a digit or one of - _ . :",
			"use lowercase letters and digits, joined by single hyphens", byCopilot...)
	}
	if !skillName().MatchString(name) {
		h.report("skill-name", "name",
			fmt.Sprintf("%q is not a valid skill name", name),
			"use lowercase letters and digits, joined by single hyphens")
		return
	}
	// A skill that is the whole plugin may be unpacked into a folder of any name.
	isWholePlugin := s.Dir == "."
	if !isWholePlugin && name != path.Base(s.Dir) {
		h.report("skill-name", "name",
			fmt.Sprintf("%q differs from its folder, %q", name, path.Base(s.Dir)),
			"rename one of them")
	}
}

func (h *skillHeader) checkMetadata() {
	node, present := h.fields["metadata"]
	if !present {
		return
	}
	var metadata map[string]string
	if err := node.Decode(&metadata); err != nil {
		var clients []string
		if node.Kind == yaml.ScalarNode {
			clients = byCodex
		}
		h.report("skill-metadata", "metadata", "is not a map of strings", "give each key one line of text", clients...)
	}
}

// checkAllowedTools blames no client for a list, which they all take although the format does not.
func (h *skillHeader) checkAllowedTools() {
	field := textField{key: "allowed-tools"}
	if h.fields[field.key].Kind != yaml.SequenceNode {
		field.ifNotText = byCopilot
	}
	h.checkText(field)
}

// checkClientFields checks the fields that clients add to the format.
func (h *skillHeader) checkClientFields() {
	expect := func(key, tag, problem, fix string) {
		if node, present := h.fields[key]; present && node.ShortTag() != tag {
			h.report(ruleSkillClient, key, problem, fix, byCopilot...)
		}
	}
	expect("argument-hint", "!!str", "is not text", "put it in quotes")
	expect("disable-model-invocation", "!!bool", "is not true or false", "write one of those, with no quotes")
	expect("user-invocable", "!!bool", "is not true or false", "write one of those, with no quotes")
}

// checkText reports a field that breaks its rule, and gives the field's value.
func (h *skillHeader) checkText(field textField) string {
	node, present := h.fields[field.key]
	if !present && !field.required {
		return ""
	}
	rule := "skill-" + field.key
	var value string
	if present {
		// Decode would also take a number or a boolean for text.
		isText := node.ShortTag() == "!!str" || node.ShortTag() == "!!null"
		if err := node.Decode(&value); err != nil || !isText {
			// A client that wants the field takes a number for it, but not a list or a map.
			clients := field.ifNotText
			if node.Kind != yaml.ScalarNode {
				clients = slices.Concat(field.ifEmpty, clients)
			}
			h.report(rule, field.key, "is not text", "write it as one string", clients...)
			return ""
		}
	}
	if strings.TrimSpace(value) == "" {
		h.report(rule, field.key, "is missing or empty", "give it a value", field.ifEmpty...)
		return value
	}
	tooLong := field.maxLength > 0 && utf8.RuneCountInString(value) > field.maxLength
	if tooLong {
		message := fmt.Sprintf("is longer than %d characters", field.maxLength)
		h.report(rule, field.key, message, "shorten it", field.ifTooLong...)
	}
	return value
}

// asManifest describes a plugin that is one skill.
func (s *Skill) asManifest() *Manifest {
	h := s.header()
	m := &Manifest{
		Layout:      SkillsOnly,
		File:        s.file(),
		Description: h.fields["description"].Value,
		License:     h.fields["license"].Value,
	}
	if name := h.fields["name"].Value; skillName().MatchString(name) {
		m.Name = name
	}
	var metadata struct{ Version string }
	node := h.fields["metadata"]
	if err := node.Decode(&metadata); err == nil {
		m.Version = metadata.Version
	}
	return m
}
