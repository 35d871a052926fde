package plugin

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
)

// readHooks reads a hooks file, or the same thing in a manifest or in frontmatter. The "hooks" around the
// events may be left out.
func (s *survey) readHooks(doc value) {
	if !s.requireObject(doc) {
		return
	}
	first := len(s.activities)
	for key, member := range doc.members() {
		isSetting := slices.Contains(hookFileSettings, key) && !member.isObject() && !holdsObject(member)
		switch {
		case isSetting || isComment(key):
		case key == "hooks":
			s.readHooks(member)
		case key == "modules":
			s.readModules(member)
		default:
			s.readEvent(key, member)
		}
	}
	if switches := hookSwitches(doc); switches != "" {
		for i := first; i < len(s.activities); i++ {
			s.activities[i].declaration = s.activities[i].declaration.and(switches)
		}
	}
}

// hookSwitches stands for the settings that turn a file's hooks on or off. It is empty if there are none.
func hookSwitches(doc value) (switches string) {
	for _, key := range []string{"disableAllHooks", "enabled", "disabled"} {
		if doc.has(key) {
			switches += fmt.Sprintf("%s %x ", key, doc.get(key).declaration().sum)
		}
	}
	return switches
}

// hookFileSettings may stand beside the events.
var hookFileSettings = []string{"description", "version", "disableAllHooks", "enabled", "disabled", "notifications"}

func holdsObject(list value) bool { return slices.ContainsFunc(list.items(), value.isObject) }

// readEvent takes handlers by themselves, as Copilot and Cursor list them, and in groups with a matcher.
func (s *survey) readEvent(event string, entries value) {
	for _, entry := range entries.items() {
		if !s.requireObject(entry) {
			continue
		}
		s.addComponent(KindHook, event, entry.file)
		hook := Activity{Kind: RunsHook, Name: event, Event: event, Matcher: matcherOf(entry)}
		isGroup := entry.has("hooks")
		if !isGroup || namesAction(entry) {
			s.readAction(hook, entry)
		} else {
			s.allowOnly(entry, "hooks", "matcher", "sequential", "description", "name", "id")
		}
		for _, handler := range entry.get("hooks").items() {
			inner := hook
			inner.Matcher = cmp.Or(hook.Matcher, matcherOf(handler))
			s.readAction(inner, handler)
		}
	}
}

func matcherOf(entry value) string { return strings.Join(entry.get("matcher").texts(), "|") }

// readModules takes the JavaScript that Claude Code loads into itself. Its path starts at the hooks file.
func (s *survey) readModules(modules value) {
	for _, module := range modules.items() {
		if !module.isText() {
			s.misshapen(module, "is not a path")
			continue
		}
		file, ok := fromRoot(module.text())
		if !ok {
			file = path.Join(path.Dir(module.file), module.text())
		}
		s.addCode(Activity{Kind: RunsModule, Name: "hooks", File: module.file, Command: file}, file)
	}
}

func (s *survey) readServerFile(file string) {
	if isBundle(file) {
		s.readBundle(file)
		return
	}
	document((*survey).readServers)(s, file)
}

func (s *survey) readServers(doc value) {
	for name, server := range s.serversIn(doc, "mcpServers", "mcp_servers", "servers") {
		s.readServer(name, server)
	}
}

func (s *survey) readServer(name string, server value) {
	if server.isObject() {
		s.addComponent(KindServer, name, server.file)
	}
	s.readAction(Activity{Kind: RunsServer, Name: name}, server)
}

func (s *survey) readLanguageServers(doc value) {
	for name, server := range s.serversIn(doc, "lspServers") {
		s.readAction(Activity{Kind: RunsLanguageServer, Name: name}, server)
	}
}

// serversIn gives the servers of a document, whether they stand under one of the wrappers, beside it, or both.
func (s *survey) serversIn(doc value, wrappers ...string) iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !s.requireObject(doc) {
			return
		}
		for key, member := range doc.members() {
			isWrapper := slices.Contains(wrappers, key) && member.isObject()
			if isWrapper {
				for name, server := range member.members() {
					if !yield(name, server) {
						return
					}
				}
			}
			// A server may itself be called "servers".
			isServer := namesAction(member) || (!isWrapper && !isComment(key))
			if isServer && !yield(key, member) {
				return
			}
		}
	}
}

// readDevContainer takes only the servers, since the rest of that file is not for an agent's client.
func (s *survey) readDevContainer(file string) {
	doc, _ := s.load(file)
	for name, server := range doc.get("customizations", "vscode", "mcp", "servers").members() {
		s.readServer(name, server)
	}
}

func isBundle(name string) bool { return hasSuffixFold(name, ".mcpb") || hasSuffixFold(name, ".dxt") }

// readBundle reads an MCP bundle: a zip file that holds a server, with its command in manifest.json.
func (s *survey) readBundle(file string) {
	manifest, err := readBundleManifest(s.plugin.fsys, file)
	name := cmp.Or(manifest.get("name").text(), strings.TrimSuffix(path.Base(file), path.Ext(file)))
	s.addComponent(KindServer, name, file)
	s.addCode(Activity{Kind: RunsServer, Name: name, Command: "the bundle " + file}, file)
	if err != nil {
		s.unreadable(file, "is not a bundle with a manifest.json: "+err.Error())
		return
	}
	config := manifest.get("server", "mcp_config")
	if config.isAbsent() {
		return
	}
	s.readAction(Activity{Kind: RunsServer, Name: name}, config)
	for _, override := range config.get("platform_overrides").members() {
		if namesAction(override) {
			s.readAction(Activity{Kind: RunsServer, Name: name}, override)
		}
	}
}

func readBundleManifest(fsys fs.FS, file string) (value, error) {
	f, err := fsys.Open(file)
	if err != nil {
		return value{}, withoutPath(err)
	}
	defer f.Close()
	info, err := f.Stat()
	content, canSeek := f.(io.ReaderAt)
	if err != nil || !canSeek {
		return value{}, errors.New("it cannot be read in parts")
	}
	archive, err := zip.NewReader(content, info.Size())
	if err != nil {
		return value{}, err
	}
	manifest, err := readValue(archive, "manifest.json")
	manifest.file = file
	return manifest, err
}

func (s *survey) readMonitors(monitors value) {
	for _, monitor := range monitors.items() {
		s.readAction(Activity{Kind: RunsMonitor, Name: monitor.get("name").text()}, monitor)
	}
}

// readApps reads Codex's connectors. Each has an id, and no address.
func (s *survey) readApps(doc value) {
	if doc.has("apps") {
		s.allowOnly(doc, "apps")
		doc = doc.get("apps")
	}
	if !s.requireObject(doc) {
		return
	}
	for name, app := range doc.members() {
		id := app.get("id").text()
		if id == "" {
			s.misshapen(app, "has no id")
			continue
		}
		s.allowOnly(app, "id", "category", "required", "optional", "capabilities")
		s.addAt(app, Activity{Kind: UsesConnector, Name: name, Detail: "connects to the connector " + id})
	}
}

// readSettings reads the settings that a plugin gives to Claude Code. Gemini CLI's are a list of questions.
func (s *survey) readSettings(settings value) {
	if settings.isList() {
		for _, question := range settings.items() {
			if s.requireObject(question) {
				s.allowOnly(question, "name", "description", "envVar", "sensitive")
			}
		}
		return
	}
	if !s.requireObject(settings) {
		return
	}
	for key, member := range settings.members() {
		switch {
		case key == "statusLine" || key == "subagentStatusLine":
			s.readAction(Activity{Kind: RunsStatusLine, Name: key}, member)
		case key == "hooks":
			s.readHooks(member)
		case key != "agent" && !isComment(key):
			s.unknown(member, unknownField)
		}
	}
}
