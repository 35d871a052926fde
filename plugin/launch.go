package plugin

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/portable"
)

// A Launch is all that is needed to start a stdio server.
type Launch struct {
	Command string            `json:"command"` // a bare name, or an absolute path
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Cwd     string            `json:"cwd"`
}

// Environ gives Env as [os/exec] takes it.
func (l Launch) Environ() []string {
	var environ []string
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		environ = append(environ, name+"="+l.Env[name])
	}
	return environ
}

// LaunchOptions are what the host of a server supplies.
type LaunchOptions struct {
	DataDir string   // the plugin's persistent folder, which the host creates
	BaseEnv []string // NAME=value pairs, as from [os.Environ]; none by default
}

var (
	portablePlaceholder = lazy.Regexp(`\$\{PLUGIN_(ROOT|DATA)\}`)
	nativePlaceholder   = lazy.Regexp(`\$\{(\w+)(:-[^}]*)?\}`)
	folderVariable      = lazy.Regexp(`^(?:CLAUDE_|CODEX_|CURSOR_|COPILOT_)?PLUGIN_(ROOT|DATA)$`)
)

// Resolve works out how to start a stdio server, and starts nothing.
//
// Placeholders are replaced in one pass. An Agent Plugin has only
// ${PLUGIN_ROOT} and ${PLUGIN_DATA}. The other layouts also have their clients'
// names for those, and ${NAME} and ${NAME:-default} from the base environment.
func (c *MCP) Resolve(name string, opts LaunchOptions) (Launch, error) {
	found, err := c.Server(name)
	if err != nil {
		return Launch{}, err
	}
	server, ok := found.(StdioServer)
	if !ok {
		return Launch{}, fmt.Errorf(
			"MCP server %q is remote, so there is nothing to start; a client connects to it", name)
	}
	if opts.DataDir == "" {
		return Launch{}, fault.New(fault.Usage, "MCP server %q needs a data folder", name)
	}
	dataDir, err := portable.Resolve(opts.DataDir)
	if err != nil {
		return Launch{}, err
	}
	return c.resolveStdio(server, dataDir, opts.BaseEnv)
}

func (c *MCP) resolveStdio(server StdioServer, dataDir string, baseEnv []string) (Launch, error) {
	root := c.plugin.Root
	launch := Launch{Command: server.Command, Args: []string{}, Env: map[string]string{}}
	for _, pair := range baseEnv {
		key, value, _ := strings.Cut(pair, "=")
		if key != "" {
			launch.setenv(key, value)
		}
	}
	// The environment is copied, so that placeholders never see the server's own variables.
	vars := variables{layout: c.layout, root: root, dataDir: dataDir, base: maps.Clone(launch.Env)}

	for _, arg := range server.Args {
		launch.Args = append(launch.Args, vars.expand(arg))
	}
	for _, key := range slices.Sorted(maps.Keys(server.Env)) {
		launch.setenv(key, vars.expand(server.Env[key]))
	}
	// The plugin's folders are set last, so that neither the host nor the server can replace them.
	launch.setenv("PLUGIN_ROOT", root)
	launch.setenv("PLUGIN_DATA", dataDir)
	if c.layout != AgentPlugins {
		launch.setenv("CLAUDE_PLUGIN_ROOT", root)
		launch.setenv("CLAUDE_PLUGIN_DATA", dataDir)
	}

	var err error
	switch {
	case strings.HasPrefix(server.Command, "./"):
		launch.Command, err = confine(server, "command", root, server.Command)
		if err != nil {
			return Launch{}, err
		}
	case c.layout != AgentPlugins:
		launch.Command = vars.expand(server.Command)
	}

	cwdRoot := root
	firstSegment, _, _ := strings.Cut(server.Cwd, "/")
	if strings.HasSuffix(firstSegment, "PLUGIN_DATA}") {
		cwdRoot = dataDir
	}
	launch.Cwd, err = confine(server, "cwd", cwdRoot, vars.expand(server.Cwd))
	return launch, err
}

// variables are the values that a server's placeholders stand for.
type variables struct {
	layout  Layout
	root    string
	dataDir string
	base    map[string]string // the host's environment
}

// expand replaces placeholders in one pass, so a value that looks like one is left as it is.
func (v variables) expand(s string) string {
	if v.layout == AgentPlugins {
		return portablePlaceholder().ReplaceAllStringFunc(s, v.valueOf)
	}
	s = strings.ReplaceAll(withSlashes.Replace(s), "${extensionPath}", "${PLUGIN_ROOT}")
	return nativePlaceholder().ReplaceAllStringFunc(s, v.valueOf)
}

// valueOf gives the value of ${NAME} or ${NAME:-default}, or the placeholder itself if it has none.
func (v variables) valueOf(placeholder string) string {
	inner := placeholder[len("${") : len(placeholder)-len("}")]
	name, fallback, hasFallback := strings.Cut(inner, ":-")
	if match := folderVariable().FindStringSubmatch(name); match != nil {
		if match[1] == "ROOT" {
			return v.root
		}
		return v.dataDir
	}
	value, isSet := v.base[name]
	if hasFallback && value == "" {
		return fallback
	}
	if isSet {
		return value
	}
	return placeholder
}

// setenv follows the system's rule on whether names differ by letter case.
func (l Launch) setenv(name, value string) {
	if runtime.GOOS == "windows" {
		maps.DeleteFunc(l.Env, func(known, _ string) bool { return strings.EqualFold(known, name) })
	}
	l.Env[name] = value
}

// confine gives path, taken from root if it is relative, provided that it stays inside root once links are followed.
func confine(server StdioServer, field, root, path string) (string, error) {
	path = filepath.FromSlash(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	resolved, err := portable.Resolve(path)
	if err == nil && !portable.Inside(root, resolved) {
		err = Findings{{
			Level:   Error,
			Rule:    "mcp-server",
			File:    server.File,
			Field:   "mcpServers." + server.Name + "." + field,
			Message: "leaves " + root,
			Fix:     "name a path inside it",
		}}.Err(true)
	}
	return filepath.Clean(path), err
}
