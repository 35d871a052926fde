package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// A Layout is one convention for a plugin folder.
type Layout string

// The layouts, in the order in which they name a folder that holds several.
const (
	AgentPlugins Layout = "agent-plugins"
	Agentix      Layout = "agentix"
	ClientLayout Layout = "client"
	SkillsOnly   Layout = "skills"
)

// The schemas of Agent Plugins 1.0.0.
const (
	ManifestSchema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
	MCPSchema      = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"
)

const (
	rootManifest    = "plugin.json"
	agentixFolder   = ".agentix-plugin"
	agentixManifest = agentixFolder + "/plugin.json"
)

var manifestFiles = []string{rootManifest, agentixManifest, ".claude-plugin/plugin.json", ".codex-plugin/plugin.json", ".cursor-plugin/plugin.json"}

// IsManifest reports whether a slash-separated path from a plugin's root is that of a manifest.
func IsManifest(path string) bool { return slices.Contains(manifestFiles, path) }

// A Manifest is what a plugin says about itself.
type Manifest struct {
	Layout      Layout   `json:"layout"`
	File        string   `json:"file"` // from the plugin's root; empty for a folder of skills
	Name        string   `json:"name"` // empty for skills that declare none; see [Plugin.Name]
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Author      Author   `json:"author"`
	Homepage    string   `json:"homepage"`
	Repository  string   `json:"repository"`
	License     string   `json:"license"`
	Keywords    []string `json:"keywords"`

	// Extensions holds each client's own data, unread, by namespace.
	Extensions map[string]json.RawMessage `json:"-"`
	// Issues are the faults that do not stop the plugin from loading.
	Issues Findings `json:"-"`

	doc object
}

// An Author is who made a plugin.
type Author struct {
	Name  string `json:"name"`
	Email string `json:"email"`
	URL   string `json:"url"`
}

// Manifest gives the manifest that names the plugin. A fatal fault in it is a [*ValidationError].
func (p *Plugin) Manifest() (*Manifest, error) {
	all, err := p.manifests()
	if err != nil {
		return nil, err
	}
	if err := all[0].Issues.Err(false); err != nil {
		return nil, err
	}
	return all[0], nil
}

// Manifests gives every manifest that loads, the one that names the plugin first.
func (p *Plugin) Manifests() ([]*Manifest, error) {
	if _, err := p.Manifest(); err != nil {
		return nil, err
	}
	all, err := p.manifests()
	return slices.DeleteFunc(slices.Clone(all), func(m *Manifest) bool { return m.Issues.Err(false) != nil }), err
}

// Name gives the plugin's own name, or that of its folder if it declares none.
func (p *Plugin) Name() (string, error) {
	m, err := p.Manifest()
	if err != nil {
		return "", err
	}
	return cmp.Or(m.Name, filepath.Base(p.Root)), nil
}

func (p *Plugin) hasMarker() bool {
	return p.isFile(skillFile) || slices.ContainsFunc(manifestFiles, p.isPresent)
}

func (p *Plugin) notAPlugin() error {
	return fault.New(ErrNotFound, "%s is not a plugin: it has no plugin.json, no .claude-plugin/plugin.json or the like, no SKILL.md and no skills/*/SKILL.md\n  to start one: plugship init %s; to find those inside it: plugship list %[2]s",
		text.Line(p.Root), text.Word(p.Root))
}

// readManifests gives at least one manifest. Fatal faults stay in their Issues.
func (p *Plugin) readManifests() ([]*Manifest, error) {
	var all, last []*Manifest
	for _, file := range manifestFiles {
		if !p.isPresent(file) {
			continue
		}
		m := readManifest(readObject(p.fsys, file, "manifest"))
		if file == rootManifest && m.Layout == ClientLayout {
			last = append(last, m)
		} else {
			all = append(all, m)
		}
	}
	if all = append(all, last...); len(all) > 0 {
		return all, nil
	}
	if p.isFile(skillFile) {
		return []*Manifest{p.newSkill(".").asManifest()}, nil
	}
	if len(p.skillsIn("skills")) > 0 {
		return []*Manifest{{Layout: SkillsOnly}}, nil
	}
	return nil, p.notAPlugin()
}

func readManifest(doc object) *Manifest {
	m := &Manifest{Layout: ClientLayout, File: doc.file, doc: doc}
	switch {
	case doc.file == agentixManifest:
		m.Layout = Agentix
	case doc.file == rootManifest && (doc.has("$schema") || doc.members == nil):
		m.Layout = AgentPlugins
	}
	switch {
	case doc.members == nil:
	case m.Layout == AgentPlugins:
		m.readStrictly()
	default:
		m.readLeniently()
	}
	m.Issues = *doc.findings
	return m
}

func (m *Manifest) readMetadata(doc object) {
	m.Description, m.Homepage, m.License = doc.text("description"), doc.text("homepage"), doc.text("license")
	m.Keywords = doc.list("keywords")
}

func readAuthor(author object) Author {
	return Author{author.text("name"), author.text("email"), author.text("url")}
}

var portableName = lazy.Regexp(`^[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?$`)

// ValidName reports whether Agent Plugins 1.0.0 allows a plugin of that name.
func ValidName(name string) bool {
	return portableName().MatchString(name) && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

const nameRule = "use 1 to 64 of a-z, 0-9, - and ., with a letter or digit at each end and no -- or .."

// readStrictly follows section 5 of Agent Plugins 1.0.0.
func (m *Manifest) readStrictly() {
	doc := m.doc
	if !checkSchema(doc, ManifestSchema) {
		return
	}
	doc.only(Warning, "$schema", "name", "version", "description", "author", "homepage", "repository", "license", "keywords", "extensions")
	if m.Name = doc.required("name"); m.Name != "" && !ValidName(m.Name) {
		doc.report(Error, "name", fmt.Sprintf("%q is not a valid name", m.Name), nameRule)
	}
	m.Version, m.Repository = doc.text("version"), doc.text("repository")
	m.readMetadata(doc)
	author := doc.child("author")
	author.only(Error, "name", "email", "url")
	m.Author = readAuthor(author)
	if doc.startsWith("extensions", '{') {
		m.Extensions = doc.child("extensions").members
	} else if doc.has("extensions") {
		doc.report(Warning, "extensions", "is not an object, and is ignored", "write it as an object keyed by namespace")
	}
}

func checkSchema(doc object, want string) bool {
	schema := doc.required("$schema")
	if schema != "" && schema != want {
		doc.report(Error, "$schema", fmt.Sprintf("%q is not a supported schema version", schema), "use "+want)
	}
	return schema == want
}

// readLeniently reads the manifests of Agentix and of clients, in which unknown fields pass.
func (m *Manifest) readLeniently() {
	doc := m.doc
	if m.Name = doc.required("name"); strings.ContainsAny(m.Name, `/\`) || text.Line(m.Name) != m.Name {
		doc.report(Error, "name", fmt.Sprintf("%q has a slash or a control character", m.Name), nameRule)
	} else if m.Name != "" && !ValidName(m.Name) {
		doc.report(Warning, "name", fmt.Sprintf("%q is not a name that every client and registry takes", m.Name), nameRule)
	}
	// A number keeps its spelling: 1.10 is not 1.1.
	var version json.Number
	if doc.startsWith("version", '"') {
		m.Version = doc.text("version")
	} else if doc.decode("version", &version, "a string") {
		m.Version = version.String()
	}

	optional := doc.apart("manifest")
	m.readMetadata(optional)
	if optional.startsWith("repository", '{') {
		m.Repository = optional.child("repository").text("url")
	} else {
		m.Repository = optional.text("repository")
	}
	if optional.startsWith("author", '"') {
		m.Author.Name = optional.text("author")
	} else {
		m.Author = readAuthor(optional.child("author"))
	}
	*doc.findings = append(*doc.findings, optional.findings.asWarnings()...)
	if m.Layout == Agentix {
		m.readAgentixFields()
	}
}
