package deploy

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A client is one agent program's way of loading plugins.
type client interface {
	// folders gives what the client needs on disk for a plugin, by absolute path.
	folders(s *site, p Plugin) map[string]folder
	// ignores lists the plugin's components that the client will not load.
	ignores(s *site, p *plugin.Plugin, all []plugin.Component) []plugin.Component
}

// A registrar is a client that also has to be told. Each step may be repeated safely.
type registrar interface {
	client
	// program is the command that the steps run, if they run one.
	program() string
	// home is the client's own folder, which every project shares.
	home(s *site) string
	// settings is the client's file that names what is enabled, for the project or the user.
	settings(s *site) string
	join(ctx context.Context, s *site) error
	enable(ctx context.Context, s *site, id string) error
	disable(ctx context.Context, s *site, id string) error
	leave(ctx context.Context, s *site) error
}

var clients = map[string]client{
	"claude":  claude{},
	"codex":   codex{},
	"copilot": copilot{},
	"cursor":  cursor{},
	"skills":  skills{},
}

func isRegistrar(name string) bool {
	_, ok := clients[name].(registrar)
	return ok
}

// Clients lists the names of the clients.
func Clients() []string { return slices.Sorted(maps.Keys(clients)) }

// CheckClient says why a name is not that of a client.
func CheckClient(name string) error {
	if clients[name] == nil {
		return fmt.Errorf("%.100q is not a client; the clients are %s", name, strings.Join(Clients(), ", "))
	}
	return nil
}

// clientHome is a client's own folder, which a variable can move out of the user's home.
func (s *site) clientHome(variable, inHome string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(s.Home, inHome))
}

// settingsFile is the file in the project if there is a project, and otherwise the user's.
func (s *site) settingsFile(inProject, ofUser string) string {
	if s.Project != "" {
		return filepath.Join(s.Project, inProject)
	}
	return ofUser
}

// run runs a client's own command. A failure counts as success if its output has the text harmless,
// unless that is empty. That is how a step that was already taken is recognised.
func (s *site) run(ctx context.Context, dir, harmless, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	// A client that is killed as it rewrites its settings leaves them empty, so it first gets time to finish.
	cmd.Cancel = func() error { return os.ErrProcessDone }
	cmd.WaitDelay = 3 * time.Second
	out, err := cmd.CombinedOutput()
	isHarmless := harmless != "" && bytes.Contains(out, []byte(harmless))
	if err == nil || isHarmless {
		return nil
	}
	tail := out[max(0, len(out)-600):]
	said := text.Line(strings.TrimSpace(string(tail)))
	return fault.Errorf("%s %s: %w\n  %s", program, strings.Join(args, " "), err, said)
}
