package plugin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// readManifests gives at least one manifest. Fatal faults stay in their Issues.
func (p *Plugin) readManifests() ([]*Manifest, error) {
	var main, plain, side, broken []*Manifest
	for _, file := range slices.Concat(mainManifests, sideManifests) {
		if !p.isPresent(file) {
			continue
		}
		m := readManifest(readObject(p.fsys, file, "manifest"))
		switch {
		case file == rootManifest && m.Layout == ClientLayout:
			// A plugin.json without $schema is in a client's format, and ranks below the other main manifests.
			plain = append(plain, m)
		case IsMainManifest(file):
			main = append(main, m)
		case m.hasFatalFault():
			broken = append(broken, m)
		default:
			side = append(side, m)
		}
	}
	all := slices.Concat(main, plain, side)
	// Most clients ignore a side manifest, so a fault in one does not keep a plugin's skills from loading.
	if len(all) == 0 {
		all = p.manifestOfSkills()
	}
	all = append(all, broken...)
	if len(all) == 0 {
		return nil, p.notAPlugin()
	}
	return all, nil
}

// manifestOfSkills gives one manifest that stands for a plugin's skills, or none if it has none.
func (p *Plugin) manifestOfSkills() []*Manifest {
	if p.isFile(skillFile) {
		return []*Manifest{p.newSkill(".").asManifest()}
	}
	if len(p.skillsIn("skills")) > 0 {
		return []*Manifest{{Layout: SkillsOnly}}
	}
	return nil
}

func readManifest(doc object) *Manifest {
	m := &Manifest{Layout: layoutOf(doc), File: doc.file, doc: doc}
	switch {
	case doc.members == nil:
		// The document's findings already say why it cannot be read.
	case m.Layout == AgentPlugins:
		m.readStrictly()
	default:
		m.readLeniently()
	}
	m.Issues = *doc.findings
	return m
}

// layoutOf tells a manifest's layout. A plugin.json that cannot be read counts as an
// Agent Plugin's, so that it ranks first and its fault stops the plugin from loading.
func layoutOf(doc object) Layout {
	if doc.file == agentixManifest {
		return Agentix
	}
	if doc.file != rootManifest {
		return ClientLayout
	}
	isUnreadable := doc.members == nil
	if isUnreadable || doc.has("$schema") {
		return AgentPlugins
	}
	return ClientLayout
}

func (m *Manifest) readMetadata(doc object) {
	m.Description = doc.text("description")
	m.Homepage = doc.text("homepage")
	m.License = doc.text("license")
	m.Keywords = doc.list("keywords")
}

func readAuthor(author object) Author {
	return Author{Name: author.text("name"), Email: author.text("email"), URL: author.text("url")}
}

// readStrictly follows section 5 of Agent Plugins 1.0.0.
func (m *Manifest) readStrictly() {
	doc := m.doc
	m.SchemaVersion = readSchemaVersion(doc)
	if !checkSchema(doc, schemaAt(ManifestSchema, m.SchemaVersion)) {
		return
	}
	if m.SchemaVersion != checkedVersion {
		later := doc
		later.rule = ruleLaterSchema
		later.report(Warning, "$schema",
			"is Agent Plugins "+m.SchemaVersion+", which is checked only as 1.0.0, and which Codex refuses",
			"use "+ManifestSchema+", unless the plugin needs the later version")
	}
	doc.allowOnly(Warning, "$schema", "name", "version", "description", "author",
		"homepage", "repository", "license", "keywords", "extensions")
	m.Name = doc.required("name")
	if m.Name != "" && !ValidName(m.Name) {
		doc.report(Error, "name", fmt.Sprintf("%q is not a valid name", m.Name), nameRule)
	}
	m.Version = doc.text("version")
	m.Repository = doc.text("repository")
	m.readMetadata(doc)
	author := doc.child("author")
	author.allowOnly(Error, "name", "email", "url")
	m.Author = readAuthor(author)
	if doc.isObject("extensions") {
		m.Extensions = doc.child("extensions").members
	} else if doc.has("extensions") {
		doc.report(Warning, "extensions",
			"is not an object, and is ignored",
			"write it as an object keyed by namespace")
	}
}

// checkedVersion is the version of Agent Plugins whose rules are applied.
const checkedVersion = "1.0.0"

var manifestSchema = lazy.Regexp(`^https://agent-plugins\.org/schemas/(1\.\d+\.\d+)/plugin\.schema\.json$`)

// readSchemaVersion takes any 1.x, since a minor version of the specification only adds to it.
// For anything else it gives the version that the manifest ought to have.
func readSchemaVersion(doc object) string {
	schema := doc.silent().text("$schema")
	if schema == ManifestSchema {
		return checkedVersion
	}
	if match := manifestSchema().FindStringSubmatch(schema); match != nil {
		return match[1]
	}
	return checkedVersion
}

// schemaAt gives one of the schemas of 1.0.0 at another version.
func schemaAt(schema, version string) string {
	return strings.Replace(schema, checkedVersion, version, 1)
}

// checkSchema reports whether the document declares the wanted $schema, and records a finding if not.
func checkSchema(doc object, want string) bool {
	schema := doc.required("$schema")
	if schema != "" && schema != want {
		doc.report(Error, "$schema", fmt.Sprintf("%q is not a supported schema version", schema), "use "+want)
	}
	return schema == want
}

// readLeniently reads the manifests of Agentix and of clients, in which unknown fields pass.
func (m *Manifest) readLeniently() {
	m.Name = m.doc.required("name")
	checkLenientName(m.doc, m.Name)
	m.Version = readLenientVersion(m.doc)
	m.readOptionalFields()
	if m.Layout == Agentix {
		m.readAgentixFields()
	}
}

// checkLenientName refuses only a name that is unsafe in a path or on a terminal.
func checkLenientName(doc object, name string) {
	hasSlash := strings.ContainsAny(name, `/\`)
	hasControlCharacter := text.Line(name) != name
	switch {
	case hasSlash || hasControlCharacter:
		doc.report(Error, "name", fmt.Sprintf("%q has a slash or a control character", name), nameRule)
	case name != "" && !ValidName(name):
		message := fmt.Sprintf("%q is not a name that every client and registry takes", name)
		doc.report(Warning, "name", message, nameRule)
	}
}

// readLenientVersion takes a string or a number. A number keeps its spelling: 1.10 is not 1.1.
func readLenientVersion(doc object) string {
	if doc.isString("version") {
		return doc.text("version")
	}
	var version json.Number
	if !doc.decode("version", &version, "a string") {
		return ""
	}
	return version.String()
}

// readOptionalFields reads the fields that only describe the plugin, so their faults are warnings.
func (m *Manifest) readOptionalFields() {
	optional := m.doc.isolated("manifest")
	m.readMetadata(optional)
	if optional.isObject("repository") {
		m.Repository = optional.child("repository").text("url")
	} else {
		m.Repository = optional.text("repository")
	}
	if optional.isString("author") {
		m.Author.Name = optional.text("author")
	} else {
		m.Author = readAuthor(optional.child("author"))
	}
	*m.doc.findings = append(*m.doc.findings, optional.findings.asWarnings()...)
}
