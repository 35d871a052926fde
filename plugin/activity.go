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

	words  []string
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
	hooks := slices.Clone(s.hooks)
	for _, skill := range s.skills {
		hooks = append(hooks, skill.hooks()...)
	}
	for _, c := range s.files {
		if c.Kind == KindHook {
			hooks = append(hooks, hook{kind: RunsHook, event: c.Name, file: s.manifest.File, command: c.File, words: []string{"python", "./" + c.File}})
		}
	}
	for _, h := range hooks {
		activities = append(activities, Activity{Kind: h.kind, Name: h.event, File: h.file, Command: h.command, words: h.words}.reaching(h.url, nil))
	}
	for _, server := range s.mcp.Servers {
		a := Activity{Kind: RunsServer, Name: server.Entry().Name, File: server.Entry().File}
		switch server := server.(type) {
		case StdioServer:
			a.words, a.cwd = append([]string{server.Command}, server.Args...), server.Cwd
			a.Command = strings.Join(a.words, " ")
			a = a.reaching("", server.Env)
		case StreamableHTTPServer:
			a = a.reaching(server.URL, server.Headers)
		case SSEServer:
			a = a.reaching(server.URL, server.Headers)
		}
		activities = append(activities, a)
	}
	return activities
}

var (
	// Addresses may hold placeholders, which net/url refuses.
	privateURLParts = lazy.Regexp(`(//)[^/?#]*@|[?#].*`)
	downloader      = lazy.Regexp(`(?:^|[\s/\\;|&("'])(npx|bunx|pnpx|uvx|pipx|curl|wget|(?:pnpm|yarn) dlx|(?:npm|pnpm|bun|pip3?) (?:install|exec|ci|i|x)|(?:uv tool|uv|docker|podman|deno|go) run|git clone)(?:\.cmd|\.exe)?(?:\s|$)`)
)

// reaching completes an activity with its address and its variables or headers.
func (a Activity) reaching(address string, settings map[string]string) Activity {
	a.Address = privateURLParts().ReplaceAllString(address, "$1")
	a.Settings = append([]string{}, slices.Sorted(maps.Keys(settings))...)
	a.hidden = fmt.Sprintf("%q %q %q %q", address, a.words, a.cwd, settings)
	if match := downloader().FindStringSubmatch(a.Command); match != nil {
		a.Downloads = match[1]
	}
	return a
}

var rootPlaceholder = lazy.Regexp(`^\$\{?(?:[A-Z]+_)?PLUGIN_ROOT\}?`)

// declaredFile gives the path in the plugin that a word of the command names, if it names one.
func (a Activity) declaredFile(index int) (string, bool) {
	word, from := a.words[index], "."
	if rootPlaceholder().MatchString(word) {
		word = rootPlaceholder().ReplaceAllString(word, ".")
	} else if index > 0 {
		from = cmp.Or(rootPlaceholder().ReplaceAllString(a.cwd, "."), ".")
	}
	file := path.Join(from, word)
	// Another placeholder, a glob or Go's ./... leaves the file unknown.
	return file, strings.HasPrefix(word, "./") && !strings.ContainsAny(file, "$*?") && !strings.HasSuffix(file, "...")
}
