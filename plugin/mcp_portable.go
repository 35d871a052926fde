package plugin

import (
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plugship/plugship/internal/portable"
)

// readPortable follows section 7.2 of Agent Plugins 1.0.0.
func (c *mcpConfig) readPortable(doc object, version string) {
	if doc.members != nil && checkSchema(doc, schemaAt(MCPSchema, version)) {
		doc.allowOnly(Error, "$schema", "mcpServers")
		if !doc.has("mcpServers") {
			doc.report(Error, "mcpServers", "is missing", "add it, even if empty")
		}
	}
	c.add(doc.child("mcpServers"), c.portableServer)
}

func (c *mcpConfig) portableServer(at ServerEntry, entry object) Server {
	switch kind := entry.required("type"); kind {
	case "stdio":
		entry.allowOnly(Error, "type", "command", "args", "env", "cwd")
		server := readStdio(at, entry)
		c.plugin.checkCommand(entry, server.Command)
		checkEnv(entry, server.Env)
		if entry.has("cwd") {
			c.plugin.checkCwd(entry, server.Cwd)
		}
		return server
	case "streamable-http":
		return StreamableHTTPServer{portableEndpoint(at, entry)}
	case "sse":
		return SSEServer{portableEndpoint(at, entry)}
	case "":
		// A missing type is already reported.
	default:
		entry.report(Error, "type", fmt.Sprintf("%q is not a transport", kind), "use stdio, streamable-http or sse")
	}
	return nil
}

func (p *Plugin) checkCommand(entry object, command string) {
	if file, isBundled := strings.CutPrefix(command, "./"); isBundled {
		if !p.contains(file) {
			entry.report(Error, "command", "leaves the plugin", "name a file inside it")
		}
		return
	}
	hasSeparator := strings.ContainsAny(command, "/\\ \t\r\n")
	isFolder := command == "." || command == ".."
	if hasSeparator || isFolder {
		entry.report(Error, "command",
			"is neither a bare program name nor a path that starts with ./",
			"give one such word, with no placeholder, and put the rest in args")
	}
}

func checkEnv(entry object, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch {
		case name == "PLUGIN_ROOT" || name == "PLUGIN_DATA":
			entry.report(Error, "env."+name, "is set by the client", "remove it")
		case name == "" || strings.ContainsAny(name, "=\x00"):
			entry.report(Error, "env", fmt.Sprintf("%q cannot name a variable", name), "rename it")
		}
	}
}

func (p *Plugin) checkCwd(entry object, cwd string) {
	base, rest, _ := strings.Cut(cwd, "/")
	var staysInside bool
	switch {
	case strings.HasPrefix(cwd, "./") || base == "${PLUGIN_ROOT}":
		staysInside = p.contains(rest)
	case base == "${PLUGIN_DATA}":
		// The data folder is not known yet, so MCP.Resolve checks the links in it.
		staysInside = !escapes(rest)
	default:
		entry.report(Error, "cwd",
			"does not start with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}",
			"start it with one of them")
		return
	}
	if !staysInside {
		entry.report(Error, "cwd", "leaves the folder that it starts in", "name a folder inside it")
	}
}

// escapes reports whether a relative path climbs out of its folder on any system, Windows included.
func escapes(relative string) bool {
	clean := path.Join(".", strings.ReplaceAll(relative, `\`, "/"))
	return clean == ".." || strings.HasPrefix(clean, "../")
}

// contains reports whether a relative path, which need not exist, stays inside the plugin.
func (p *Plugin) contains(relative string) bool {
	if escapes(relative) {
		return false
	}
	// A plan holds what a link leads to, even from elsewhere in the repository.
	if _, err := fs.Stat(p.fsys, path.Clean(relative)); err == nil {
		return true
	}
	resolved, err := portable.Resolve(p.Path(relative))
	if err != nil {
		// A path that cannot be resolved is not known to leave, and MCP.Resolve checks it again.
		return true
	}
	return portable.Inside(p.Root, resolved)
}

func portableEndpoint(at ServerEntry, entry object) Endpoint {
	entry.allowOnly(Error, "type", "url", "headers")
	endpoint := readEndpoint(at, entry)
	// A missing address is already reported.
	if endpoint.URL != "" {
		checkURL(entry, endpoint.URL)
	}
	checkHeaders(entry, endpoint.Headers)
	return endpoint
}

func checkURL(entry object, address string) {
	u, err := url.Parse(address)
	switch {
	case err != nil || !isAbsoluteHTTP(u):
		entry.report(Error, "url", "is not an absolute HTTP or HTTPS address", "write it in full, with no placeholder")
	case u.User != nil || strings.Contains(address, "#"): // An empty fragment leaves no trace in u.
		entry.report(Error, "url", "holds a user name or a fragment", "remove it")
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		entry.report(Error, "url", "uses HTTP beyond loopback", "use https")
	}
}

func checkHeaders(entry object, headers map[string]string) {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		isValid := httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(headers[name])
		lowercase := strings.ToLower(name)
		switch {
		case !isValid:
			entry.report(Error, "headers."+name,
				"is not a valid HTTP header",
				"remove spaces from its name and line breaks from its value")
		case seen[lowercase]:
			entry.report(Error, "headers."+name, "appears twice, in different letter case", "keep one")
		}
		seen[lowercase] = true
	}
}

func isAbsoluteHTTP(u *url.URL) bool {
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	return isHTTP && u.Hostname() != ""
}

func isLoopback(host string) bool {
	if host == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
