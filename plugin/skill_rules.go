package plugin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/plugship/plugship/internal/lazy"
)

var (
	skillFields = []string{"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
	skillName   = lazy.Regexp(`^[\p{Ll}\p{Lo}\p{Nd}]+(-[\p{Ll}\p{Lo}\p{Nd}]+)*$`)
	yamlLine    = lazy.Regexp(`line (\d+): `)
)

// skillHeader is a skill's parsed frontmatter, with the faults found in it.
type skillHeader struct {
	file     string
	fields   map[string]yaml.Node
	findings Findings
}

// Issues checks the skill against the Agent Skills format. Each is a warning,
// and names the clients that are known to drop the skill for it.
func (s *Skill) Issues() Findings {
	h := s.header()
	if hasByteOrderMark(s.plugin.fsys, s.file()) {
		h.report("skill-bom", "", "starts with a byte-order mark, so Codex drops the skill", "save it as UTF-8 without the mark")
	}
	if h.fields == nil {
		return h.findings
	}
	if name := h.text("name", true, 64, ""); name != "" && !skillName().MatchString(name) {
		h.report("skill-name", "name", fmt.Sprintf("%q is not a valid skill name", name), "use lowercase letters and digits, joined by single hyphens")
	} else if name != "" && name != s.Name && s.Dir != "." {
		h.report("skill-name", "name", fmt.Sprintf("%q differs from its folder, %q", name, s.Name), "rename one of them")
	}
	h.text("description", true, 1024, ", so Copilot drops the skill")
	h.text("compatibility", false, 500, "")
	h.text("license", false, 0, "")
	h.text("allowed-tools", false, 0, "")
	if node, ok := h.fields["metadata"]; ok && node.Decode(new(map[string]string)) != nil {
		h.report("skill-metadata", "metadata", "is not a map of strings", "give each key one line of text")
	}
	for key := range h.fields {
		if !slices.Contains(skillFields, key) {
			h.report(ruleExtraKey, key, "is not an Agent Skills field", "move it under metadata, unless a client needs it here")
		}
	}
	slices.SortStableFunc(h.findings, func(a, b Finding) int { return strings.Compare(a.Field, b.Field) })
	return h.findings
}

const ruleExtraKey = "skill-extra-field"

func (s *Skill) header() *skillHeader {
	h := &skillHeader{file: s.file()}
	doc, err := s.Document()
	if invalid, ok := errors.AsType[*ValidationError](err); ok {
		h.findings = invalid.Findings.asWarnings()
		return h
	}
	// The line feed stands for the first ---, so that lines count as in the file.
	fields := map[string]yaml.Node{}
	if err := yaml.Unmarshal([]byte("\n"+doc.Frontmatter), &fields); err != nil {
		cause := strings.Join(strings.Fields(yamlLine().ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "")), " ")
		h.report("skill-yaml", "", "the frontmatter is not valid YAML ("+cause+"), so Copilot drops the skill", `quote any value that holds ": "`)
		if line := yamlLine().FindStringSubmatch(err.Error()); line != nil {
			h.findings[0].Line, _ = strconv.Atoi(line[1])
		}
		return h
	}
	h.fields = fields
	return h
}

func (h *skillHeader) report(rule, key, message, fix string) {
	h.findings = append(h.findings, Finding{Level: Warning, Rule: rule, File: h.file, Line: max(h.fields[key].Line, 1), Field: key, Message: message, Fix: fix})
}

// text reads and checks a field of at most limit characters, or of any length if that is 0.
func (h *skillHeader) text(key string, required bool, limit int, consequence string) string {
	node, present := h.fields[key]
	var value string
	switch {
	case !present && !required:
	case present && node.Decode(&value) != nil:
		h.report("skill-"+key, key, "is not text", "write it as one string")
	case strings.TrimSpace(value) == "":
		h.report("skill-"+key, key, "is missing or empty", "give it a value")
	case limit > 0 && utf8.RuneCountInString(value) > limit:
		h.report("skill-"+key, key, fmt.Sprintf("is longer than %d characters%s", limit, consequence), "shorten it")
	}
	return value
}

// asManifest describes a plugin that is one skill.
func (s *Skill) asManifest() *Manifest {
	h := s.header()
	m := &Manifest{Layout: SkillsOnly, File: s.file(), Description: h.fields["description"].Value, License: h.fields["license"].Value}
	if name := h.fields["name"].Value; skillName().MatchString(name) {
		m.Name = name
	}
	var metadata struct{ Version string }
	if node := h.fields["metadata"]; node.Decode(&metadata) == nil {
		m.Version = metadata.Version
	}
	return m
}

// head gives the first bytes of a file, undecoded, or fewer if it cannot be read.
func head(fsys fs.FS, file string, size int64) string {
	f, err := fsys.Open(file)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, size))
	return string(data)
}

func hasByteOrderMark(fsys fs.FS, file string) bool {
	return slices.Contains([]string{"\xef\xbb", "\xff\xfe", "\xfe\xff"}, head(fsys, file, 2))
}
