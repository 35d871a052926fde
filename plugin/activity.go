package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// An ActivityKind says how a plugin acts.
type ActivityKind string

// The kinds of activity.
const (
	RunsHook           ActivityKind = "hook"
	RunsServer         ActivityKind = "mcp-server"
	RunsLanguageServer ActivityKind = "lsp-server"
)

// An Activity is something that a client runs, or connects to, on a plugin's
// behalf. It never holds the value of a variable or of a header.
type Activity struct {
	Kind      ActivityKind `json:"kind"`
	Name      string       `json:"name"` // the server, or the hook's event
	File      string       `json:"file"` // where it is declared
	Command   string       `json:"command,omitempty"`
	Address   string       `json:"address,omitempty"`   // without user name or query
	Downloads string       `json:"downloads,omitempty"` // the program, such as npx, that fetches code when it runs
	Settings  []string     `json:"settings"`            // the names of its variables or headers

	words  []string // the program and its arguments
	cwd    string
	hidden string // the values that are not shown, so that a change to them is still seen
}

// NeedsNetwork reports whether the activity connects or downloads, which no signature on the plugin covers.
func (a Activity) NeedsNetwork() bool { return a.Address != "" || a.Downloads != "" }

// String describes the activity on one line, with control characters escaped.
func (a Activity) String() string {
	line := fmt.Sprintf("%s %s runs %s", a.Kind, a.Name, a.Command)
	if a.Address != "" {
		line = fmt.Sprintf("%s %s connects to %s", a.Kind, a.Name, a.Address)
	}
	if a.Downloads != "" {
		line += " (" + a.Downloads + " downloads at run time)"
	}
	if len(a.Settings) > 0 {
		line += " (sets " + strings.Join(a.Settings, ", ") + ")"
	}
	return text.Line(line)
}

// Activities lists everything that the plugin declares to run or connect, in any
// of its layouts. What a skill's instructions lead an agent to do is not among them.
func (p *Plugin) Activities() ([]Activity, error) {
	all, err := p.allParts()
	return activitiesOf(all), err
}

func activitiesOf(all []*parts) []Activity {
	activities := []Activity{}
	for _, parts := range all {
		activities = append(activities, parts.activities()...)
	}
	return unique(activities, func(a Activity) string { return a.String() + a.hidden })
}

func (s *parts) activities() (activities []Activity) {
	for _, h := range s.allHooks() {
		activities = append(activities, h.activity())
	}
	for _, server := range s.mcp.Servers {
		activities = append(activities, serverActivity(server))
	}
	return activities
}

// allHooks gathers the hooks of hook documents, of skills' frontmatter and of Agentix's Python files.
func (s *parts) allHooks() []hook {
	hooks := slices.Clone(s.hooks)
	for _, skill := range s.skills {
		hooks = append(hooks, skill.hooks()...)
	}
	for _, c := range s.files {
		if c.Kind != KindHook {
			continue
		}
		// The words name the file as an argument, since Python loads it and it need not be executable.
		hooks = append(hooks, hook{
			kind:    RunsHook,
			event:   c.Name,
			file:    s.manifest.File,
			command: c.File,
			words:   []string{"python", "./" + c.File},
		})
	}
	return hooks
}

func (h hook) activity() Activity {
	a := Activity{Kind: h.kind, Name: h.event, File: h.file, Command: h.command, words: h.words}
	return a.withDetails(h.url, nil)
}

func serverActivity(server Server) Activity {
	entry := server.Entry()
	a := Activity{Kind: RunsServer, Name: entry.Name, File: entry.File}
	switch server := server.(type) {
	case StdioServer:
		a.words = append([]string{server.Command}, server.Args...)
		a.cwd = server.Cwd
		a.Command = strings.Join(a.words, " ")
		return a.withDetails("", server.Env)
	case StreamableHTTPServer:
		return a.withDetails(server.URL, server.Headers)
	case SSEServer:
		return a.withDetails(server.URL, server.Headers)
	}
	return a
}

var (
	// privateURLParts matches the user information, query and fragment of an address.
	// It is a pattern because addresses may hold placeholders, which net/url refuses.
	privateURLParts = lazy.Regexp(`(//)[^/?#]*@|[?#].*`)

	// downloader matches a command that fetches code when it runs, and captures its name.
	downloader = lazy.Regexp(`(?:^|[\s/\\;|&("'])` +
		`(npx|bunx|pnpx|uvx|pipx|curl|wget|(?:pnpm|yarn) dlx|(?:npm|pnpm|bun|pip3?) (?:install|exec|ci|i|x)|` +
		`(?:uv tool|uv|docker|podman|deno|go) run|git clone)` +
		`(?:\.cmd|\.exe)?(?:\s|$)`)
)

// withDetails completes an activity with its address, its variables or headers, and what it downloads.
func (a Activity) withDetails(address string, settings map[string]string) Activity {
	a.Address = privateURLParts().ReplaceAllString(address, "$1")
	// The list is never nil, so that JSON shows [] and not null.
	a.Settings = append([]string{}, slices.Sorted(maps.Keys(settings))...)
	a.hidden = fmt.Sprintf("%q %q %q %q", address, a.words, a.cwd, settings)
	if match := downloader().FindStringSubmatch(a.Command); match != nil {
		a.Downloads = match[1]
	}
	return a
}

// rootPlaceholder matches a leading ${PLUGIN_ROOT}, under any client's prefix and with or without braces.
var rootPlaceholder = lazy.Regexp(`^\$\{?(?:[A-Z]+_)?PLUGIN_ROOT\}?`)

// declaredFile gives the path in the plugin that a word of the command names, if it names one.
func (a Activity) declaredFile(index int) (string, bool) {
	word := a.words[index]
	dir := "."
	isArgument := index > 0
	switch {
	case rootPlaceholder().MatchString(word):
		word = rootPlaceholder().ReplaceAllString(word, ".")
	case isArgument:
		// The program is found from the plugin's root, but its arguments from its working folder.
		dir = cmp.Or(rootPlaceholder().ReplaceAllString(a.cwd, "."), ".")
	}
	file := path.Join(dir, word)
	isPath := strings.HasPrefix(word, "./")
	// Another placeholder, a glob or Go's ./... leaves the file unknown.
	isPattern := strings.ContainsAny(file, "$*?") || strings.HasSuffix(file, "...")
	return file, isPath && !isPattern
}
