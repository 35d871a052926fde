package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/plugin"
)

// A dialect is how one client writes an MCP server.
type dialect struct {
	// local starts a program. Variables names those of the user's that it needs.
	local func(command []string, variables []string) serverEntry
	// remote connects to an address.
	remote func(url string, headers map[string]string, isSSE bool) serverEntry

	// expands lists the text at which the client fills in something of the user's, in any part of an entry.
	expands []string
	// variable writes the placeholder for a variable, and is nil if the client has none.
	variable func(name string) string
}

// A serverEntry has the fields of every dialect.
type serverEntry struct {
	Type string `json:"type,omitempty"`
	// Command is a string, or for OpenCode a list that holds the arguments too.
	Command     json.RawMessage   `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	EnvVars     []string          `json:"env_vars,omitempty"`
	Cwd         string            `json:"cwd,omitempty"`
	URL         string            `json:"url,omitempty"`
	HTTPURL     string            `json:"httpUrl,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	HTTPHeaders map[string]string `json:"http_headers,omitempty"`
}

func commandEntry(command, _ []string) serverEntry {
	return serverEntry{Command: encode(command[0]), Args: command[1:]}
}

// typedRemote is for the clients that tell the two transports by a type.
func typedRemote(streamable string) func(string, map[string]string, bool) serverEntry {
	return func(url string, headers map[string]string, isSSE bool) serverEntry {
		if isSSE {
			return serverEntry{Type: "sse", URL: url, Headers: headers}
		}
		return serverEntry{Type: streamable, URL: url, Headers: headers}
	}
}

func shellVariable(name string) string { return "${" + name + "}" }

var (
	claudeServers = dialect{
		local:    commandEntry,
		remote:   typedRemote("http"),
		expands:  []string{"${"},
		variable: shellVariable,
	}
	clineServers = dialect{local: commandEntry, remote: typedRemote("streamableHttp")}
	codexServers = dialect{
		local: func(command, variables []string) serverEntry {
			// Codex gives a server only the variables that its entry names.
			entry := commandEntry(command, nil)
			entry.EnvVars = variables
			return entry
		},
		remote: func(url string, headers map[string]string, _ bool) serverEntry {
			return serverEntry{URL: url, HTTPHeaders: headers}
		},
	}
	geminiServers = dialect{
		local: func(command, variables []string) serverEntry {
			// Gemini CLI keeps a variable that looks like a secret from a server, unless its entry names it.
			entry := commandEntry(command, nil)
			entry.Env = map[string]string{}
			for _, name := range variables {
				entry.Env[name] = shellVariable(name)
			}
			return entry
		},
		remote: func(url string, headers map[string]string, isSSE bool) serverEntry {
			if isSSE {
				return serverEntry{Type: "sse", URL: url, Headers: headers}
			}
			return serverEntry{HTTPURL: url, Headers: headers}
		},
		expands:  []string{"$"},
		variable: shellVariable,
	}
	openCodeServers = dialect{
		local: func(command, _ []string) serverEntry { return serverEntry{Type: "local", Command: encode(command)} },
		remote: func(url string, headers map[string]string, _ bool) serverEntry {
			return serverEntry{Type: "remote", URL: url, Headers: headers}
		},
		expands:  []string{"{env:", "{file:"},
		variable: func(name string) string { return "{env:" + name + "}" },
	}
)

// servers lists those of the layout that names the plugin.
func (w *wanting) servers() []plugin.Server {
	config, err := w.plugin.View.MCP()
	if err != nil {
		return nil
	}
	return config.Servers
}

// A starter writes the entry that starts a program.
type starter func(plugin.StdioServer) (_ serverEntry, isFaithful bool)

// restateServers writes the plugin's servers for a client, which starts them through the launcher.
func (w *wanting) restateServers(d dialect) map[string]json.RawMessage {
	return w.restateServersWith(d, func(server plugin.StdioServer) (serverEntry, bool) {
		return w.startByLauncher(d, server)
	})
}

// restateServersWith leaves out a server that the client would misread.
func (w *wanting) restateServersWith(d dialect, start starter) map[string]json.RawMessage {
	entries := map[string]json.RawMessage{}
	for _, server := range w.servers() {
		entry, isFaithful := w.restateServer(d, server, start)
		name := server.Entry().Name
		if !isFaithful || containsAny(name, d.expands...) {
			w.withhold(server, "it would not read a placeholder, or text that looks like one, as the plugin means it")
			continue
		}
		entries[name] = encode(entry)
		w.loadsServer(name)
	}
	return entries
}

func (w *wanting) restateServer(d dialect, server plugin.Server, start starter) (_ serverEntry, isFaithful bool) {
	switch server := server.(type) {
	case plugin.StreamableHTTPServer:
		return w.restateRemote(d, server.Endpoint, false)
	case plugin.SSEServer:
		return w.restateRemote(d, server.Endpoint, true)
	case plugin.StdioServer:
		return start(server)
	}
	return serverEntry{}, false
}

func (w *wanting) startByLauncher(d dialect, server plugin.StdioServer) (_ serverEntry, isFaithful bool) {
	// The launcher checks policy and the files, and supplies the working folder and the placeholders.
	root := cmp.Or(w.plugin.Link, w.wholeCopy())
	command := []string{w.launcher, "mcp", "run", "--data-dir", w.plugin.DataDir, "--", root, server.Entry().Name}
	return d.local(command, w.variablesOf(server)), !containsAny(strings.Join(command, " "), d.expands...)
}

func (w *wanting) restateRemote(d dialect, remote plugin.Endpoint, isSSE bool) (_ serverEntry, isFaithful bool) {
	url, isFaithful := w.restateText(d, remote.URL)
	headers := map[string]string{}
	for name, value := range remote.Headers {
		restated, isHeaderFaithful := w.restateText(d, value)
		headers[name] = restated
		isFaithful = isFaithful && isHeaderFaithful && !containsAny(name, d.expands...)
	}
	return d.remote(url, headers, isSSE), isFaithful
}

var (
	plainVariable = lazy.Regexp(`\$\{([A-Za-z_]\w*)\}`)
	anyVariable   = lazy.Regexp(`\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}`)
	versionFolder = lazy.Regexp(`^[A-Za-z0-9][\w.+-]{0,127}$`)
)

// restateText writes an address or a header for a client. In an Agent Plugin it is all plain text, which must
// not make the client send the user's variables. In the other layouts ${NAME} is meant to be filled in.
func (w *wanting) restateText(d dialect, text string) (_ string, isFaithful bool) {
	if !w.hasVariables() || !strings.Contains(text, "${") {
		return text, !containsAny(text, d.expands...)
	}
	plain := plainVariable().ReplaceAllString(text, " ")
	// A variable that is empty would join the text on its two sides, which could then be a placeholder.
	mayOpenPlaceholder := strings.Contains(strings.ReplaceAll(plain, `{"`, ""), "{")
	if d.variable == nil || mayOpenPlaceholder || containsAny(plain, d.expands...) {
		return text, false
	}
	restate := func(placeholder string) string { return d.variable(strings.Trim(placeholder, "${}")) }
	return plainVariable().ReplaceAllStringFunc(text, restate), true
}

func (w *wanting) hasVariables() bool {
	m, err := w.plugin.View.Manifest()
	return err == nil && m.Layout != plugin.AgentPlugins
}

// variablesOf names the user's variables that the launcher fills into a server's command.
func (w *wanting) variablesOf(server plugin.Server) []string {
	declared := fmt.Sprint(server)
	if !w.hasVariables() || !strings.Contains(declared, "${") {
		return nil
	}
	names := map[string]bool{}
	for _, match := range anyVariable().FindAllStringSubmatch(declared, -1) {
		isLaunchers := containsAny(match[1], "PLUGIN_ROOT", "PLUGIN_DATA", "extensionPath", "pathSeparator")
		if !isLaunchers {
			names[match[1]] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// mentions reports whether any part of a server holds one of the texts.
func mentions(server plugin.Server, texts ...string) bool {
	return containsAny(fmt.Sprint(server), texts...)
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
