package plugin

import (
	"fmt"
	"slices"
	"strings"
)

// A clientCheck finds what one client refuses or skips in a plugin that is written for it. A plugin is not
// blamed for a feature that some other client lacks.
type clientCheck struct {
	client
	plugin   *Plugin
	manifest value // absent for a plugin that has none
	findings Findings
}

func (p *Plugin) checkClients() Findings {
	forClaude, forCodex, forCopilot := p.checkFor(claudeCode), p.checkFor(codex), p.checkFor(copilot)
	// Claude Code needs no manifest, and the usual places are its own.
	if !forClaude.manifest.isAbsent() || p.hasNoManifest() {
		forClaude.checkClaude()
	}
	if !forCodex.manifest.isAbsent() {
		forCodex.checkCodex()
	}
	forCodex.checkCodexMetadata()
	if !forCopilot.manifest.isAbsent() {
		forCopilot.checkCopilot()
	}
	return slices.Concat(forClaude.findings, forCodex.findings, forCopilot.findings)
}

func (p *Plugin) checkFor(client client) *clientCheck {
	c := &clientCheck{client: client, plugin: p}
	c.manifest = c.readFirst(client.manifests...)
	return c
}

// first gives the first of the files that is there, or none.
func (c *clientCheck) first(files ...string) []string {
	at := slices.IndexFunc(files, c.plugin.isFile)
	if at < 0 {
		return nil
	}
	return []string{files[at]}
}

// readFirst parses the first of the files that is there. One that cannot be parsed has a finding of its own.
func (c *clientCheck) readFirst(files ...string) (doc value) {
	for _, file := range c.first(files...) {
		doc, _ = readValue(c.plugin.fsys, file)
	}
	return doc
}

func (p *Plugin) hasNoManifest() bool {
	return !slices.ContainsFunc(slices.Concat(mainManifests, sideManifests), p.isFile)
}

// What a client does about a fault.
const (
	refusesPlugin = "refuses the plugin"
	skipsFile     = "skips the file"
	skipsIt       = "skips it"
)

func (c *clientCheck) report(v value, problem, outcome, fix string) {
	message := fmt.Sprintf("%s, so %s %s", problem, c.name, outcome)
	finding := v.warning(ruleClient, message, fix)
	finding.Clients = []string{strings.ToLower(strings.Fields(c.name)[0])}
	c.findings = append(c.findings, finding)
}

// A shape is a type that a member must have, if it is there.
type shape struct {
	name string
	fits func(value) bool
}

var (
	aString   = shape{"a string", value.isText}
	aBoolean  = shape{"true or false", value.isBool}
	anObject  = shape{"an object", value.isObject}
	aList     = shape{"a list", value.isList}
	aTextList = shape{"a list of strings", func(v value) bool { return v.isList() && v.holdsOnlyText() }}
)

// expect reports each of the members that is there in another shape.
func (c *clientCheck) expect(v value, want shape, outcome string, keys ...string) {
	for _, key := range keys {
		if member := v.get(key); !member.isAbsent() && !want.fits(member) {
			c.report(member, "is not "+want.name, outcome, "write it as "+want.name)
		}
	}
}

// require reports each of the members that is not there.
func (c *clientCheck) require(v value, outcome string, keys ...string) {
	for _, key := range keys {
		if v.get(key).isAbsent() {
			c.report(v, "has no "+key, outcome, fmt.Sprintf("set %q", key))
		}
	}
}

// requireDotSlash reports each path under the keys that does not start with ./ .
func (c *clientCheck) requireDotSlash(manifest value, outcome string, keys ...string) {
	for _, key := range keys {
		for _, item := range manifest.get(key).items() {
			name := item.text()
			if item.isText() && name != "." && !strings.HasPrefix(name, "./") && !strings.Contains(name, "://") {
				c.report(item, "does not start with ./", outcome, "write it as ./"+declaredPath(name))
			}
		}
	}
}

// files parses the usual files that are there and those that the member names. It reports the ones that
// only a forgiving parser takes. One that no parser takes has a finding of its own.
func (c *clientCheck) files(member value, usual ...string) (documents []value) {
	for _, item := range member.items() {
		if item.isText() {
			usual = append(usual, declaredPath(item.text()))
		}
	}
	for _, file := range unique(usual, func(file string) string { return file }) {
		doc, err := readValue(c.plugin.fsys, file)
		if err != nil {
			continue
		}
		documents = append(documents, doc)
		if hasByteOrderMark(c.plugin.fsys, file) {
			c.report(doc, "starts with a byte-order mark", skipsFile, "save it as UTF-8 without the mark")
		} else if !isStrictJSON(c.plugin.fsys, file) {
			c.report(doc, "has a comment or a trailing comma", skipsFile, "remove it")
		}
	}
	return documents
}

// inline gives the objects that a member holds in place of paths.
func inline(member value) []value {
	return slices.DeleteFunc(member.items(), func(item value) bool { return !item.isObject() })
}

// checkHooksFile checks a file in the form that all three clients share.
func (c *clientCheck) checkHooksFile(doc value, checkEntry func(value)) {
	if !doc.has("hooks") && !doc.has("modules") && len(doc.keys()) > 0 {
		c.report(doc, `has no "hooks" around its events`, skipsFile, `write it as {"hooks": { … }}`)
	}
	c.checkEvents(doc.get("hooks"), checkEntry)
}

func (c *clientCheck) checkEvents(events value, checkEntry func(value)) {
	for event, entries := range events.members() {
		// An event that no client knows has a finding of its own.
		isOthers := slices.Contains(allEvents, event) && !slices.Contains(c.events, event)
		switch {
		case event == "hooks":
			c.report(entries, "is one level too deep", skipsIt, "put the events in its place")
		case isOthers:
			c.report(entries, "is another client's event", skipsIt, eventFix(event, c.events))
		default:
			c.expect(events, aList, skipsIt, event)
			for _, entry := range entries.items() {
				checkEntry(entry)
			}
		}
	}
}

// checkGroup checks a matcher with its list of handlers.
func (c *clientCheck) checkGroup(group value) {
	if !group.get("hooks").isList() {
		c.report(group, `has no list of "hooks"`, skipsIt, `write it as {"hooks": [ … ]}`)
	}
	c.expect(group, aString, skipsIt, "matcher")
	for _, handler := range group.get("hooks").items() {
		c.checkHandler(handler)
	}
}

// handlerFields are what each type of hook needs.
var handlerFields = map[string][]string{
	"command":  {"command"},
	"http":     {"url"},
	"prompt":   {"prompt"},
	"agent":    {"prompt"},
	"mcp_tool": {"server", "tool"},
}

func (c *clientCheck) checkHandler(handler value) {
	kind := handler.get("type").text()
	const outcome = "skips it, and may skip other hooks too"
	// Copilot needs no type, and has several fields for a command, any of which will do.
	if c.name == copilot.name && (kind == "" || kind == "command") {
		return
	}
	if !slices.Contains(c.handlers, kind) {
		c.report(handler, fmt.Sprintf("has the type %q", kind), outcome, "use one of "+strings.Join(c.handlers, ", "))
		return
	}
	c.require(handler, outcome, handlerFields[kind]...)
	c.expect(handler, aString, outcome, handlerFields[kind]...)
	c.expect(handler, aNumber, outcome, "timeout")
}

var aNumber = shape{"a number", func(v value) bool { return v.isScalar() && !v.isText() && !v.isBool() }}

// checkEvent reports a hook whose event no client has, which is usually a misspelling.
func checkEvent(a Activity) Findings {
	if a.Event == "" || slices.Contains(allEvents, a.Event) {
		return nil
	}
	return a.finding(Warning, ruleHookEvent, "is not an event of any known client, so its hooks never run",
		eventFix(a.Event, allEvents))
}

func eventFix(event string, known []string) string {
	at := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, event) })
	if at < 0 {
		return "use an event that the client has"
	}
	return "write " + known[at]
}

// serversOf gives the servers in a document, which may have a wrapper around them.
func serversOf(doc value, wrapper string) (servers []value) {
	if doc.has(wrapper) {
		doc = doc.get(wrapper)
	}
	for key, server := range doc.members() {
		if !isComment(key) {
			servers = append(servers, server)
		}
	}
	return servers
}
