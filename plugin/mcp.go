package plugin

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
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
	// A broken document is an error only if no other document gives a server.
	if len(config.Servers) == 0 && len(config.broken) > 0 {
		return nil, config.broken.Err(true)
	}
	if !config.present {
		return nil, fault.New(ErrNotFound, "the plugin declares no MCP servers")
	}
	return &MCP{
		Servers: config.Servers,
		Issues:  slices.Concat(config.broken, config.Issues),
		plugin:  p,
		layout:  m.Layout,
	}, nil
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
	if err := c.issuesOf(name).Err(true); err != nil {
		return nil, err
	}
	return nil, noSuch("MCP server", name, names)
}

// issuesOf gives the issues whose field is a server's entry or lies within it.
func (c *MCP) issuesOf(name string) (issues Findings) {
	for _, f := range c.Issues {
		field := strings.TrimPrefix(f.Field, "mcpServers.")
		if field == name || strings.HasPrefix(field, name+".") {
			issues = append(issues, f)
		}
	}
	return issues
}

// mcpConfig gathers the servers of one layout from its documents.
type mcpConfig struct {
	MCP
	present bool     // whether the layout has any MCP document
	broken  Findings // faults of a whole document
}

// readNative reads a client's document, which holds servers under "mcpServers" or by themselves.
func (c *mcpConfig) readNative(doc object) {
	if doc.has("mcpServers") {
		doc = doc.child("mcpServers")
	}
	c.add(doc, nativeServer)
}

// add takes the servers of one document. A fault in the document skips them all,
// and a fault in an entry skips only that server.
func (c *mcpConfig) add(servers object, read func(ServerEntry, object) Server) {
	c.present = true
	if len(*servers.findings) > 0 {
		c.broken = append(c.broken, servers.findings.asWarnings()...)
		return
	}
	for _, name := range servers.keys() {
		entry := servers.isolated("mcp-server").child(name)
		var server Server
		if entry.members != nil {
			server = read(ServerEntry{Name: name, File: servers.file}, entry)
		}
		if len(*entry.findings) == 0 {
			c.Servers = append(c.Servers, server)
			continue
		}
		for _, f := range entry.findings.asWarnings() {
			f.Message += ", so the server is skipped"
			c.Issues = append(c.Issues, f)
		}
	}
}

func readStdio(at ServerEntry, entry object) StdioServer {
	return StdioServer{
		ServerEntry: at,
		Command:     entry.required("command"),
		Args:        entry.list("args"),
		Env:         entry.table("env"),
		Cwd:         entry.text("cwd"),
	}
}

func readEndpoint(at ServerEntry, entry object) Endpoint {
	return Endpoint{
		ServerEntry: at,
		URL:         entry.required("url"),
		Headers:     entry.table("headers"),
	}
}

// nativeServer tells the transport by the entry's members, since clients let "type" be left out.
func nativeServer(at ServerEntry, entry object) Server {
	if entry.has("httpUrl") {
		// That is Gemini CLI's name for the address.
		endpoint := Endpoint{ServerEntry: at, URL: entry.required("httpUrl"), Headers: entry.table("headers")}
		return StreamableHTTPServer{endpoint}
	}
	if !entry.has("url") {
		return readStdio(at, entry)
	}
	if entry.text("type") == "sse" {
		return SSEServer{readEndpoint(at, entry)}
	}
	return StreamableHTTPServer{readEndpoint(at, entry)}
}
