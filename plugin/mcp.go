package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
)

// MCP is a plugin's MCP configuration.
type MCP struct {
	Servers []Server // the valid entries, by name
	Issues  Findings // the entries that were skipped

	plugin *Plugin
	layout Layout
}

// A Server is a [StdioServer], a [StreamableHTTPServer] or an [SSEServer].
type Server interface{ Entry() ServerEntry }

// A ServerEntry says where a server is declared.
type ServerEntry struct {
	Name string
	File string // slash-separated, from the plugin's root
}

// Entry returns e, so that every kind of server gives its name and file.
func (e ServerEntry) Entry() ServerEntry { return e }

// A StdioServer is a program to start. Its placeholders are not yet expanded: see [MCP.Resolve].
type StdioServer struct {
	ServerEntry
	Command string
	Args    []string
	Env     map[string]string
	Cwd     string
}

// An Endpoint is where a remote server listens.
type Endpoint struct {
	ServerEntry
	URL     string
	Headers map[string]string
}

// A StreamableHTTPServer speaks MCP's Streamable HTTP transport.
type StreamableHTTPServer struct{ Endpoint }

// An SSEServer speaks MCP's older HTTP+SSE transport.
type SSEServer struct{ Endpoint }

// MCP gives the servers of the layout that names the plugin. With no
// configuration the error is [ErrNotFound]; with a broken one, a [*ValidationError].
func (p *Plugin) MCP() (*MCP, error) { return p.mcp() }

func (p *Plugin) readMCP() (*MCP, error) {
	m, err := p.Manifest()
	if err != nil {
		return nil, err
	}
	config := p.readParts(m).mcp
	switch {
	case len(config.Servers) == 0 && len(config.broken) > 0:
		return nil, config.broken.Err(true)
	case !config.present:
		return nil, fault.New(ErrNotFound, "the plugin declares no MCP servers")
	}
	return &MCP{Servers: config.Servers, Issues: slices.Concat(config.broken, config.Issues), plugin: p, layout: m.Layout}, nil
}

// Server finds a server by its exact name. For one that was skipped, the error says why.
func (c *MCP) Server(name string) (Server, error) {
	var names []string
	for _, server := range c.Servers {
		if server.Entry().Name == name {
			return server, nil
		}
		names = append(names, server.Entry().Name)
	}
	about := slices.DeleteFunc(slices.Clone(c.Issues), func(f Finding) bool {
		return !strings.HasPrefix(strings.TrimPrefix(f.Field, "mcpServers.")+".", name+".")
	})
	return nil, cmp.Or(about.Err(true), noSuch("MCP server", name, names))
}

// mcpConfig gathers the servers of one layout from its documents.
type mcpConfig struct {
	MCP
	present bool
	broken  Findings // faults of a whole document
}

// readPortable follows section 7.2 of Agent Plugins 1.0.0.
func (c *mcpConfig) readPortable(doc object) {
	if doc.members != nil && checkSchema(doc, MCPSchema) {
		doc.only(Error, "$schema", "mcpServers")
		if !doc.has("mcpServers") {
			doc.report(Error, "mcpServers", "is missing", "add it, even if empty")
		}
	}
	c.add(doc.child("mcpServers"), c.portableServer)
}

// readNative reads a client's document, which holds servers under "mcpServers" or by themselves.
func (c *mcpConfig) readNative(doc object) {
	if doc.has("mcpServers") {
		doc = doc.child("mcpServers")
	}
	c.add(doc, nativeServer)
}

func (c *mcpConfig) add(servers object, read func(ServerEntry, object) Server) {
	c.present = true
	if len(*servers.findings) > 0 {
		c.broken = append(c.broken, servers.findings.asWarnings()...)
		return
	}
	for _, name := range servers.keys() {
		entry := servers.apart("mcp-server").child(name)
		var server Server
		if entry.members != nil {
			server = read(ServerEntry{name, servers.file}, entry)
		}
		for _, f := range entry.findings.asWarnings() {
			f.Message += ", so the server is skipped"
			c.Issues = append(c.Issues, f)
		}
		if len(*entry.findings) == 0 {
			c.Servers = append(c.Servers, server)
		}
	}
}

func readStdio(at ServerEntry, entry object) StdioServer {
	return StdioServer{at, entry.required("command"), entry.list("args"), entry.table("env"), entry.text("cwd")}
}

func readEndpoint(at ServerEntry, entry object) Endpoint {
	return Endpoint{at, entry.required("url"), entry.table("headers")}
}

func nativeServer(at ServerEntry, entry object) Server {
	switch {
	case !entry.has("url"):
		return readStdio(at, entry)
	case entry.text("type") == "sse":
		return SSEServer{readEndpoint(at, entry)}
	}
	return StreamableHTTPServer{readEndpoint(at, entry)}
}

func (c *mcpConfig) portableServer(at ServerEntry, entry object) Server {
	switch kind := entry.required("type"); kind {
	case "stdio":
		entry.only(Error, "type", "command", "args", "env", "cwd")
		server := readStdio(at, entry)
		c.plugin.checkStdio(entry, server)
		return server
	case "streamable-http":
		return StreamableHTTPServer{portableEndpoint(at, entry)}
	case "sse":
		return SSEServer{portableEndpoint(at, entry)}
	case "":
	default:
		entry.report(Error, "type", fmt.Sprintf("%q is not a transport", kind), "use stdio, streamable-http or sse")
	}
	return nil
}

func (p *Plugin) checkStdio(entry object, s StdioServer) {
	if file, bundled := strings.CutPrefix(s.Command, "./"); bundled && !p.contains(file) {
		entry.report(Error, "command", "leaves the plugin", "name a file inside it")
	} else if !bundled && (strings.ContainsAny(s.Command, "/\\ \t\r\n") || s.Command == "." || s.Command == "..") {
		entry.report(Error, "command", "is neither a bare program name nor a path that starts with ./", "give one such word, with no placeholder, and put the rest in args")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if name == "PLUGIN_ROOT" || name == "PLUGIN_DATA" {
			entry.report(Error, "env."+name, "is set by the client", "remove it")
		} else if name == "" || strings.ContainsAny(name, "=\x00") {
			entry.report(Error, "env", fmt.Sprintf("%q cannot name a variable", name), "rename it")
		}
	}
	if !entry.has("cwd") {
		return
	}
	switch base, rest, _ := strings.Cut(s.Cwd, "/"); {
	case s.Cwd == "." || base != "." && base != "${PLUGIN_ROOT}" && base != "${PLUGIN_DATA}":
		entry.report(Error, "cwd", "does not start with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}", "start it with one of them")
	case escapes(rest) || base != "${PLUGIN_DATA}" && !p.contains(rest):
		entry.report(Error, "cwd", "leaves the folder that it starts in", "name a folder inside it")
	}
}

func escapes(relative string) bool {
	return strings.HasPrefix(path.Join(".", strings.ReplaceAll(relative, `\`, "/"))+"/", "../")
}

// contains reports whether a relative path, which need not exist, stays inside the plugin.
func (p *Plugin) contains(relative string) bool {
	resolved, err := portable.Resolve(p.Path(relative))
	return !escapes(relative) && (err != nil || portable.Inside(p.Root, resolved))
}

func portableEndpoint(at ServerEntry, entry object) Endpoint {
	entry.only(Error, "type", "url", "headers")
	endpoint := readEndpoint(at, entry)
	switch u, err := url.Parse(endpoint.URL); {
	case endpoint.URL == "":
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		entry.report(Error, "url", "is not an absolute HTTP or HTTPS address", "write it in full, with no placeholder")
	case u.User != nil || strings.Contains(endpoint.URL, "#"):
		entry.report(Error, "url", "holds a user name or a fragment", "remove it")
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		entry.report(Error, "url", "uses HTTP beyond loopback", "use https")
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(endpoint.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(endpoint.Headers[name]) {
			entry.report(Error, "headers."+name, "is not a valid HTTP header", "remove spaces from its name and line breaks from its value")
		} else if seen[strings.ToLower(name)] {
			entry.report(Error, "headers."+name, "appears twice, in different letter case", "keep one")
		}
		seen[strings.ToLower(name)] = true
	}
	return endpoint
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
