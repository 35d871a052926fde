// Package deploy makes verified plugins active in agent clients.
//
// It is a guest in their settings: it uses a client's own command where there is
// one, records what it owns, and changes nothing else. Clients get writable copies
// in a generated local marketplace, never the cache itself.
package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// A Plugin is one verified tree to deploy.
type Plugin struct {
	Name    string
	Digest  digest.Digest
	Tree    *artifact.Tree
	DataDir string // for its MCP servers
}

// A Job is the state to reach.
type Job struct {
	Project  string // the project's folder; empty to deploy for the user
	Home     string // the user's home
	DataDir  string // plugship's own folder
	Launcher string // the plugship program, which clients run to start MCP servers

	Clients []string
	Plugins []Plugin // in order: of two skills with one name, the later wins
	Keep    []string // names of plugins to leave as they are
	DryRun  bool
}

// A Report says what was done, or would be, and what a person should know.
type Report struct {
	Changes []string `json:"changes"`
	Notes   []string `json:"notes"`
}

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

var clients = map[string]client{"claude": claude{}, "codex": codex{}, "copilot": copilot{}, "cursor": cursor{}, "skills": skills{}}

// Clients lists the names of the clients.
func Clients() []string { return slices.Sorted(maps.Keys(clients)) }

// CheckClient says why a name is not that of a client.
func CheckClient(name string) error {
	if clients[name] == nil {
		return fmt.Errorf("%.100q is not a client; the clients are %s", name, strings.Join(Clients(), ", "))
	}
	return nil
}

// state is what plugship owns for one project.
type state struct {
	Project string                              `json:"project"`
	Folders map[string]*owned                   `json:"folders"` // by absolute path
	Enabled map[string]map[string]digest.Digest `json:"enabled"` // by client, then plugin; no digest while a step is unfinished
}

// A site is one run.
type site struct {
	Job
	Report
	state  state
	market string // its name, which is unique to the checkout
}

func (s *site) marketDir() string { return filepath.Join(s.DataDir, "markets", s.market) }

func (s *site) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// change reports a step, and takes it unless this is a dry run.
func (s *site) change(description string, step func() error) error {
	if !s.DryRun {
		if err := step(); err != nil {
			return fmt.Errorf("cannot %s: %w", description, err)
		}
	}
	s.Changes = append(s.Changes, description)
	return nil
}

// changeClient is change for a step in a client, which takes turns with those of every other project.
// A client's commands rewrite the user's one settings file, and Codex does so in place: a second
// command that reads the file at that moment finds it empty, and writes it back that way.
func (s *site) changeClient(ctx context.Context, client, description string, step func() error) error {
	r := clients[client].(registrar)
	return s.change(description, func() error {
		touchesOnlyTheProject := r.program() == "" && s.Project != ""
		if touchesOnlyTheProject {
			return step()
		}
		turn := lock.TransientFile(filepath.Join(r.home(s), ".plugship-turn"), "another plugship, which is changing "+client)
		unlock, err := turn.Take(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		return step()
	})
}

func (s *site) save() error {
	return jsonfile.Write(s.marketDir()+".json", s.state, atomicfile.Options{})
}

var (
	unsafeInMarketName = lazy.Regexp(`[^a-z0-9]+`)
	safeName           = lazy.Regexp(`^[A-Za-z0-9][\w.-]{0,127}$`)
)

func isSafe(name string) bool { return safeName().MatchString(name) && portable.CheckPath(name) == nil }

// Run brings the clients to the job's state. If one client fails, the others are still served.
func Run(ctx context.Context, job Job) (Report, error) {
	s := &site{Job: job, market: "plugship"}
	if job.Project != "" {
		base := unsafeInMarketName().ReplaceAllString(strings.ToLower(filepath.Base(job.Project)), "-")
		s.market = fmt.Sprintf("%s-%.10s", strings.TrimRight(fmt.Sprintf("plugship-%.24s", strings.Trim(base, "-")), "-"), jsonfile.Key(job.Project))
	}
	var err error
	if s.state, err = jsonfile.Read[state](s.marketDir() + ".json"); errors.Is(err, fs.ErrNotExist) {
		s.state = state{job.Project, map[string]*owned{}, map[string]map[string]digest.Digest{}}
		err = s.followMove(ctx)
	}
	if err != nil {
		return s.Report, err
	}
	err = s.apply(ctx)
	return s.Report, err
}

func (s *site) apply(ctx context.Context) error {
	if len(s.Clients)+len(s.state.Folders)+len(s.state.Enabled) == 0 {
		return nil
	}
	if err := s.admit(); err != nil {
		return err
	}
	// Clients let go of a plugin before its files go, and meet one only once they are all there.
	err := s.eachRegistrar(func(name string, r registrar) error { return s.withdraw(ctx, name, r) })
	if err := s.placeFolders(ctx); err != nil {
		return err
	}
	err = errors.Join(err, s.eachRegistrar(func(name string, r registrar) error { return s.register(ctx, name, r) }))
	s.review()
	return err
}

// admit keeps the plugins whose names can be paths and arguments.
func (s *site) admit() error {
	for _, name := range s.Clients {
		if err := CheckClient(name); err != nil {
			return fault.New(fault.Invalid, "%w", err)
		}
	}
	s.Plugins = slices.DeleteFunc(slices.Clone(s.Plugins), func(p Plugin) bool {
		if !isSafe(p.Name) {
			s.notef("%.100q is not deployed: clients need a name of letters, digits, dots, dashes and underscores", p.Name)
		}
		return !isSafe(p.Name)
	})
	return nil
}

func (s *site) eachRegistrar(step func(string, registrar) error) (err error) {
	for _, name := range Clients() {
		r, ok := clients[name].(registrar)
		if !ok || !slices.Contains(s.Clients, name) && s.state.Enabled[name] == nil {
			continue
		}
		if _, absent := exec.LookPath(r.program()); r.program() != "" && absent != nil {
			s.notef("%s is not on PATH, so it is left as it is; install it and run plugship sync again", r.program())
		} else if outside := s.contain(r.settings(s)); outside != nil {
			return errors.Join(err, outside)
		} else {
			err = errors.Join(err, step(name, r))
		}
	}
	return err
}

func (s *site) wants(client, name string) bool {
	return slices.Contains(s.Clients, client) &&
		(slices.Contains(s.Keep, name) || slices.ContainsFunc(s.Plugins, func(p Plugin) bool { return p.Name == name }))
}

func (s *site) withdraw(ctx context.Context, client string, r registrar) error {
	enabled := s.state.Enabled[client]
	for _, name := range slices.Sorted(maps.Keys(enabled)) {
		if s.wants(client, name) {
			continue
		}
		if err := s.changeClient(ctx, client, fmt.Sprintf("take %s out of %s", name, client), func() error {
			if err := r.disable(ctx, s, name+"@"+s.market); err != nil {
				return err
			}
			delete(enabled, name)
			return s.save()
		}); err != nil {
			return err
		}
	}
	if enabled == nil || slices.Contains(s.Clients, client) && len(s.Plugins)+len(s.Keep) > 0 {
		return nil
	}
	return s.changeClient(ctx, client, fmt.Sprintf("take marketplace %s out of %s", s.market, client), func() error {
		if err := r.leave(ctx, s); err != nil {
			return err
		}
		delete(s.state.Enabled, client)
		return s.save()
	})
}

// register records each step before it is taken, so that one that is interrupted is repeated or undone.
func (s *site) register(ctx context.Context, client string, r registrar) error {
	// The settings may have gone without our knowing, as with git clean.
	settings, _ := text.ReadFile(r.settings(s))
	stale := slices.DeleteFunc(slices.Clone(s.Plugins), func(p Plugin) bool {
		return s.state.Enabled[client][p.Name] == p.Digest && bytes.Contains(settings, []byte(`"`+p.Name+"@"+s.market+`"`))
	})
	if !slices.Contains(s.Clients, client) || len(stale) == 0 {
		return nil
	}
	if s.state.Enabled[client] == nil {
		s.state.Enabled[client] = map[string]digest.Digest{}
		if s.Project != "" {
			s.notef("%s loads a project's plugins only once you trust the folder in it; plugship does not do that for you", client)
			s.notef("keep %s out of version control: it names this machine's marketplace", r.settings(s))
		}
	}
	var failed error
	for i, p := range stale {
		failed = errors.Join(failed, s.changeClient(ctx, client, fmt.Sprintf("enable %s in %s", p.Name, client), func() error {
			s.state.Enabled[client][p.Name] = ""
			err := s.save()
			if err == nil && i == 0 {
				err = r.join(ctx, s)
			}
			if err == nil {
				err = r.enable(ctx, s, p.Name+"@"+s.market)
			}
			if err != nil {
				return err
			}
			s.state.Enabled[client][p.Name] = p.Digest
			return s.save()
		}))
	}
	return failed
}
