package plugin

import (
	"crypto/sha256"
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
	RunsMonitor        ActivityKind = "monitor"      // a command that runs for the whole session
	RunsStatusLine     ActivityKind = "status-line"  // a command whose output the client displays
	RunsInlineShell    ActivityKind = "inline-shell" // shell in a skill or command, run before the model reads it
	RunsModule         ActivityKind = "module"       // JavaScript that the client loads
	RunsWorkflow       ActivityKind = "workflow"     // a script that drives agents
	AddsProgram        ActivityKind = "program"      // a program that joins the agent's PATH
	InstallsPackages   ActivityKind = "packages"     // what the client installs from a lock file
	InstallsPlugin     ActivityKind = "dependency"   // another plugin
	UsesConnector      ActivityKind = "app"          // a connector that the client's vendor hosts
	UsesRemoteAgent    ActivityKind = "remote-agent"
	UsesNetwork        ActivityKind = "network"    // an address that the manifest itself names
	GrantsPermission   ActivityKind = "permission" // leave to run or connect without asking

	// NotUnderstood is something malformed or unknown in a client's files. It may be anything.
	NotUnderstood ActivityKind = "not-understood"
)

// An Activity is something that a client runs, downloads or connects to, on a plugin's behalf.
// It never holds the value of a variable or of a header, and credentials in it are hidden.
type Activity struct {
	Kind      ActivityKind `json:"kind"`
	Name      string       `json:"name"`              // such as the server, the hook's event or the skill
	File      string       `json:"file"`              // where it is declared
	Event     string       `json:"event,omitempty"`   // on which a hook fires
	Matcher   string       `json:"matcher,omitempty"` // which narrows the event, usually to some tools
	Command   string       `json:"command,omitempty"`
	Cwd       string       `json:"cwd,omitempty"`       // where the command starts, if that is declared
	Address   string       `json:"address,omitempty"`   // without user name or query
	Detail    string       `json:"detail,omitempty"`    // what it does, where no command or address says it
	Downloads string       `json:"downloads,omitempty"` // the program, such as npx, that fetches code when it runs
	Settings  []string     `json:"settings"`            // the names of its variables or headers

	uses        []fileUse // the files that its command names
	declaration declaration
	files       []string // File, and the others that declare the very same
}

// A declaration is all that decides what an activity does, so that a change to what is not shown is still seen.
type declaration struct {
	sum          [sha256.Size]byte
	placeholders []string // the names in each ${NAME}
}

var optionPlaceholder = lazy.Regexp(`\$\{([\w.]+)\}`)

func declare(text string) declaration {
	d := declaration{sum: sha256.Sum256([]byte(text))}
	if !strings.Contains(text, "${") {
		return d
	}
	for _, match := range optionPlaceholder().FindAllStringSubmatch(text, -1) {
		d.placeholders = append(d.placeholders, match[1])
	}
	slices.Sort(d.placeholders)
	d.placeholders = slices.Compact(d.placeholders)
	return d
}

// and is the declaration together with something else that has a say in it.
func (d declaration) and(text string) declaration {
	d.sum = sha256.Sum256(append(d.sum[:], text...))
	return d
}

// Activities lists everything that the plugin declares to run, download or connect to, for any client.
// It is collected as the most permissive client would, whether or not the plugin is valid, and whatever
// is malformed or unknown is among them as [NotUnderstood]. What a skill's instructions lead an agent
// to do is not.
func (p *Plugin) Activities() ([]Activity, error) {
	s, err := p.fullSurvey()
	if err != nil {
		return nil, err
	}
	// The list is never nil, so that JSON shows [] and not null.
	return append([]Activity{}, s.activities...), nil
}

// NeedsNetwork reports whether the activity connects or downloads, which no signature on the plugin covers.
func (a Activity) NeedsNetwork() bool {
	return a.Address != "" || a.Downloads != "" || a.Kind == UsesConnector
}

func (a Activity) isServer() bool { return a.Kind == RunsServer || a.Kind == RunsLanguageServer }

// String describes the activity on one line, with control characters escaped.
func (a Activity) String() string {
	if a.Kind == NotUnderstood {
		place := strings.TrimSuffix(a.File+": "+a.Name, ": ")
		return text.Line("not understood: " + place + " " + a.Detail)
	}
	words := []string{string(a.Kind), a.Name}
	if a.Command != "" {
		words = append(words, "runs", a.Command)
	}
	if a.Address != "" {
		words = append(words, "connects to", a.Address)
	}
	words = append(words, a.Detail)
	if a.Cwd != "" {
		words = append(words, "(in "+a.Cwd+")")
	}
	if a.Matcher != "" {
		words = append(words, "(matches "+a.Matcher+")")
	}
	if a.Downloads != "" {
		words = append(words, "("+a.Downloads+" downloads at run time)")
	}
	if len(a.Settings) > 0 {
		words = append(words, "(sets "+strings.Join(a.Settings, ", ")+")")
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return text.Line(strings.Join(words, " "))
}

var (
	// privateURLParts matches the user information, query and fragment of an address. It is a pattern
	// because addresses may hold placeholders, which net/url refuses. What comes before an @ stays if it
	// has a backslash or a placeholder, since either can make it the host.
	privateURLParts = lazy.Regexp(`(?s)(//)(?:[^/\\?#$]|\$+[^/\\?#${])*\$*@|[?#].*`)

	// downloader matches a command that fetches code when it runs, and captures its name.
	downloader = lazy.Regexp(`(?:^|[\s/\\;|&("'` + "`" + `])` +
		`(npx|bunx|pnpx|uvx|pipx|dnx|jbang|curl|wget|Invoke-WebRequest|iwr|(?:pnpm|yarn) dlx|` +
		`(?:npm|pnpm|yarn|bun|pip3?|cargo|gem|brew|go) (?:install|add|exec|ci|i|x)|uv sync|` +
		`(?:uv tool|uv|docker|podman|deno|go|nix) run|(?:docker|podman|git) pull|git clone)` +
		`(?:\.cmd|\.exe)?(?:\s|$)`)
)

// running is the activity with a command, and with what that is known to download.
func (a Activity) running(command string) Activity {
	a.Command = command
	if match := downloader().FindStringSubmatch(command); match != nil {
		a.Downloads = match[1]
	}
	return a
}

// connectingTo is the activity with the part of an address that may be shown.
func (a Activity) connectingTo(address string) Activity {
	a.Address = privateURLParts().ReplaceAllString(address, "$1")
	return a
}

// doing is the activity with a description in words.
func (a Activity) doing(detail string) Activity {
	a.Detail = detail
	return a
}
