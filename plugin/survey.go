package plugin

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"path"
	"slices"

	"github.com/plugship/plugship/internal/secret"
)

// A survey is what any client could make of a plugin. It goes by the table in places.go, and takes the
// union of what the clients do: a manifest's paths add to the usual ones, and a fault hides nothing else.
// No rule of validation has a say in it.
type survey struct {
	plugin *Plugin
	files  []string // all of the plugin's, sorted

	components []Component
	activities []Activity
	manifests  []string
	children   map[string]map[string][]string // see childrenOf
	budget     int                            // what is left of maxSurveySize
	globs      int                            // how many have been matched
	used       map[string]bool                // the files that a client reads
	visited    map[visit]bool                 // so that a path which is named many times is read once
	inline     map[Component][]string         // the texts of each command that stands in a manifest
	defaults   map[string][]option            // of the options that a user may set, by placeholder

	// mentioned are the files that instructions name by a placeholder for the plugin's root.
	mentioned []fileUse
	// misspelt are the skills that load only where the disk ignores letter case.
	misspelt []Component

	malformed Findings // what is there and cannot be understood
	missing   Findings // what a manifest names and the plugin lacks
}

// A visit is a path, read as one row of the table.
type visit struct {
	row  string
	path string
}

// surveyFolder reads the manifests and configuration files. That gives every component.
func (p *Plugin) surveyFolder() (*survey, error) {
	if _, err := p.manifests(); err != nil {
		return nil, err
	}
	files, err := p.files()
	if err != nil {
		return nil, err
	}
	s := &survey{
		plugin:   p,
		files:    files,
		used:     map[string]bool{},
		visited:  map[visit]bool{},
		budget:   maxSurveySize,
		children: map[string]map[string][]string{},
		inline:   map[Component][]string{},
		defaults: map[string][]option{},
	}
	s.readUsualPlaces(".")
	s.readManifests()
	s.readClientFolders()
	s.dropSkippedServers()
	s.components = unique(s.components, Component.identity)
	return s, nil
}

// dropSkippedServers keeps a server that Agent Plugins has every client skip from being a component.
// It stays an activity, since a client may not be as strict as it should.
func (s *survey) dropSkippedServers() {
	if !s.plugin.isAgentPlugin() {
		return
	}
	loads := map[string]bool{}
	if config, err := s.plugin.MCP(); err == nil {
		for _, server := range config.Servers {
			loads[server.Entry().Name] = true
		}
	}
	isSkipped := func(c Component) bool { return c.Kind == KindServer && c.File == "mcp.json" && !loads[c.Name] }
	s.components = slices.DeleteFunc(s.components, isSkipped)
}

// surveyAll also reads the text of each skill, command and agent. That gives every activity.
func (p *Plugin) surveyAll() (*survey, error) {
	first, err := p.survey()
	if err != nil {
		return nil, err
	}
	// Another goroutine may be reading the first survey, so all that grows here is copied.
	s := *first
	s.components = slices.Clone(s.components)
	s.activities = slices.Clone(s.activities)
	s.malformed = slices.Clone(s.malformed)
	s.used = maps.Clone(s.used)
	s.children = maps.Clone(s.children)
	read := map[visit]bool{}
	for _, c := range slices.Concat(first.components, first.misspelt) {
		// A manifest can hold many commands, and any other file is read once, however many names it has.
		once := visit{row: string(c.Kind), path: c.File}
		if !read[once] || s.inline[c] != nil {
			read[once] = true
			s.readInstructions(c)
		}
	}
	s.finish()
	return &s, nil
}

// finish makes the activities fit to show, and lists once each that several files declare.
func (s *survey) finish() {
	type identity struct {
		description string
		sum         [sha256.Size]byte
	}
	position := map[identity]int{}
	var finished []Activity
	for _, a := range s.activities {
		a = redacted(s.withDefaults(a))
		id := identity{a.String(), a.declaration.sum}
		at, isKnown := position[id]
		if !isKnown {
			at = len(finished)
			position[id] = at
			finished = append(finished, a)
		}
		finished[at].files = append(finished[at].files, a.File)
	}
	if s.budget < 0 {
		tooMuch := Activity{Kind: NotUnderstood, File: ".", Detail: "declares more than can be listed"}
		tooMuch.uses = []fileUse{{path: ".", isWhole: true}}
		finished = append(finished, redacted(tooMuch))
	}
	s.activities = finished
}

// A long name or matcher can stand for many things, so a small plugin could make a huge survey.
// This bounds its text, with a little more for each item.
const (
	maxSurveySize = 32 << 20
	itemSize      = 256
)

// afford takes one item with that text from the budget, and reports whether there was enough.
func (s *survey) afford(texts ...string) bool {
	s.budget -= itemSize
	for _, text := range texts {
		s.budget -= len(text) + 1
	}
	return s.budget >= 0
}

func redacted(a Activity) Activity {
	a.Command = secret.Redact(a.Command)
	a.Address = secret.Redact(a.Address)
	a.Detail = secret.Redact(a.Detail)
	// The list is never nil, so that JSON shows [] and not null.
	a.Settings = append([]string{}, a.Settings...)
	return a
}

// readUsualPlaces reads what clients load from a folder without being told to.
func (s *survey) readUsualPlaces(dir string) {
	for _, row := range places() {
		if row.onlyWith != "" && !s.isFile(row.onlyWith) {
			continue
		}
		for _, usual := range row.usual {
			for _, name := range s.spellings(path.Join(dir, usual)) {
				s.visit(row, name)
			}
		}
	}
}

func (s *survey) visit(row place, name string) {
	v := visit{row: row.name, path: name}
	if s.visited[v] {
		return
	}
	s.visited[v] = true
	row.read(s, name)
}

// document makes a reader of files from a reader of their content.
func document(read func(*survey, value)) func(*survey, string) {
	return func(s *survey, file string) {
		if doc, ok := s.load(file); ok {
			read(s, doc)
		}
	}
}

// load parses a document, or records that it is not understood.
func (s *survey) load(file string) (value, bool) {
	s.used[file] = true
	doc, err := readValue(s.plugin.fsys, file)
	if err != nil {
		s.unreadable(file, err.Error())
	}
	return doc, err == nil
}

func (s *survey) add(a Activity) {
	if s.budget < 0 {
		return
	}
	s.budget -= len(a.uses) + len(a.declaration.placeholders)
	if s.afford(append([]string{a.Name, a.Matcher, a.Command, a.Cwd, a.Address, a.Detail}, a.Settings...)...) {
		s.activities = append(s.activities, a)
	}
}

// addAt adds an activity that one value declares.
func (s *survey) addAt(v value, a Activity) {
	a.File = v.file
	a.declaration = v.declaration()
	s.add(a)
}

// addCode adds an activity that is a file of code.
func (s *survey) addCode(a Activity, file string) {
	a.File = cmp.Or(a.File, file)
	a.uses = []fileUse{{path: file, certainty: perhaps}}
	s.used[file] = true
	s.add(a)
}

func (s *survey) addComponent(kind Kind, name, file string) {
	if s.afford(name) {
		s.components = append(s.components, Component{Kind: kind, Name: name, File: file})
		s.used[file] = true
	}
}

// unknown records a value that may well be valid for some client, but whose meaning is not known here.
func (s *survey) unknown(v value, reason string) {
	s.addAt(v, Activity{Kind: NotUnderstood, Name: v.field, Detail: reason})
}

// misshapen records a value that is in no form that a known client takes.
func (s *survey) misshapen(v value, reason string) {
	s.unknown(v, reason)
	if s.budget >= 0 {
		s.malformed = append(s.malformed, v.warning(ruleMalformed, reason, "correct it, or remove it"))
	}
}

// unreadable records a whole file that cannot be parsed. A change to its content counts as a change to what runs.
func (s *survey) unreadable(file, reason string) {
	s.addCode(Activity{Kind: NotUnderstood, Detail: reason}, file)
	s.malformed = append(s.malformed, value{file: file}.warning(ruleMalformed, reason, "correct it, or remove it"))
}

// requireObject reports whether v is an object, and records it if not.
func (s *survey) requireObject(v value) bool {
	if !v.isObject() {
		s.misshapen(v, "is not an object")
	}
	return v.isObject()
}

const unknownField = "is not a field that plugship knows"

// allowOnly records each member of v that is not one of known.
func (s *survey) allowOnly(v value, known ...string) {
	for key, member := range v.members() {
		if !slices.Contains(known, key) && !isComment(key) {
			s.unknown(member, unknownField)
		}
	}
}

// isComment knows the keys under which people put remarks in JSON, and the one that names its schema.
func isComment(key string) bool {
	return key == "$schema" || key == "$comment" || key == "_comment" || key == "//"
}
