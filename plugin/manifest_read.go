package plugin

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plugship/plugship/internal/text"
)

// readManifests gives at least one manifest. Fatal faults stay in their Issues.
func (p *Plugin) readManifests() ([]*Manifest, error) {
	var all, last []*Manifest
	for _, file := range manifestFiles {
		if !p.isPresent(file) {
			continue
		}
		m := readManifest(readObject(p.fsys, file, "manifest"))
		// A plugin.json without $schema is in a client's format, and ranks below every other manifest.
		if file == rootManifest && m.Layout == ClientLayout {
			last = append(last, m)
		} else {
			all = append(all, m)
		}
	}
	all = append(all, last...)
	if len(all) > 0 {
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
	if !checkSchema(doc, ManifestSchema) {
		return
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
