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
	ownVariable         = lazy.Regexp(`^(?:CLAUDE_|CODEX_|CURSOR_|COPILOT_)?PLUGIN_(ROOT|DATA)$`)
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
		return Launch{}, fmt.Errorf("MCP server %q is remote, so there is nothing to start; a client connects to it", name)
	}
	if opts.DataDir == "" {
		return Launch{}, fault.New(fault.Usage, "MCP server %q needs a data folder", name)
	}
	data, err := portable.Resolve(opts.DataDir)
	if err != nil {
		return Launch{}, err
	}
	own := map[string]string{"ROOT": c.plugin.Root, "DATA": data}
	launch := Launch{Command: server.Command, Args: []string{}, Env: map[string]string{}}
	for _, pair := range opts.BaseEnv {
		if key, value, _ := strings.Cut(pair, "="); key != "" {
			launch.setenv(key, value)
		}
	}
	expand := c.expander(own, maps.Clone(launch.Env))
	for _, arg := range server.Args {
		launch.Args = append(launch.Args, expand(arg))
	}
	for _, key := range slices.Sorted(maps.Keys(server.Env)) {
		launch.setenv(key, expand(server.Env[key]))
	}
	for key, value := range own {
		launch.setenv("PLUGIN_"+key, value)
		if c.layout != AgentPlugins {
			launch.setenv("CLAUDE_PLUGIN_"+key, value)
		}
	}

	if strings.HasPrefix(server.Command, "./") {
		launch.Command, err = confine(server, "command", own["ROOT"], server.Command)
	} else if c.layout != AgentPlugins {
		launch.Command = expand(server.Command)
	}
	if err != nil {
		return Launch{}, err
	}
	within := own["ROOT"]
	if first, _, _ := strings.Cut(server.Cwd, "/"); strings.HasSuffix(first, "PLUGIN_DATA}") {
		within = data
	}
	launch.Cwd, err = confine(server, "cwd", within, expand(server.Cwd))
	return launch, err
}

func (c *MCP) expander(own, base map[string]string) func(string) string {
	placeholder := nativePlaceholder
	if c.layout == AgentPlugins {
		placeholder = portablePlaceholder
	}
	return func(s string) string {
		return placeholder().ReplaceAllStringFunc(s, func(match string) string {
			name, fallback, hasFallback := strings.Cut(match[2:len(match)-1], ":-")
			value, set := base[name]
			switch ours := ownVariable().FindStringSubmatch(name); {
			case ours != nil:
				return own[ours[1]]
			case hasFallback && value == "":
				return fallback
			case set:
				return value
			}
			return match
		})
	}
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
	if path = filepath.FromSlash(path); !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	resolved, err := portable.Resolve(path)
	if err == nil && !portable.Inside(root, resolved) {
		err = Findings{{
			Level: Error, Rule: "mcp-server", File: server.File, Field: "mcpServers." + server.Name + "." + field,
			Message: "leaves " + root, Fix: "name a path inside it",
		}}.Err(true)
	}
	return filepath.Clean(path), err
}
