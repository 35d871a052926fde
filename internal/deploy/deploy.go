// Package deploy makes verified plugins active in agent clients.
//
// It is a guest in their settings: it uses a client's own command where there is
// one, records what it owns, and changes nothing else. Clients get writable copies
// in a generated local marketplace, never the cache itself.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/portable"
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

// state is what plugship owns for one project.
type state struct {
	Project string            `json:"project"`
	Folders map[string]*owned `json:"folders"` // by absolute path
	// Enabled is by client, then by plugin. The digest is empty while a step is unfinished.
	Enabled map[string]map[string]digest.Digest `json:"enabled"`
}

// A site is one run of a job, for a project or for the user.
type site struct {
	Job
	Report
	state  state
	market string // the marketplace's name, which is unique to the checkout
}

func (s *site) marketDir() string { return filepath.Join(s.DataDir, "markets", s.market) }

func (s *site) stateFile() string { return s.marketDir() + ".json" }

// pluginID is what the clients call a plugin of this marketplace.
func (s *site) pluginID(name string) string { return name + "@" + s.market }

func (s *site) notef(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(s.Notes, note) {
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

func (s *site) save() error {
	return jsonfile.Write(s.stateFile(), s.state, atomicfile.Options{})
}

var (
	unsafeInMarketName = lazy.Regexp(`[^a-z0-9]+`)
	safeName           = lazy.Regexp(`^[A-Za-z0-9][\w.-]{0,127}$`)
)

// isSafe reports a name that can be both a folder's name and a command's argument.
func isSafe(name string) bool { return safeName().MatchString(name) && portable.CheckPath(name) == nil }

// Run brings the clients to the job's state. If one client fails, the others are still served.
func Run(ctx context.Context, job Job) (Report, error) {
	s := &site{Job: job, market: marketName(job.Project)}
	if err := s.load(ctx); err != nil {
		return s.Report, err
	}
	err := s.apply(ctx)
	return s.Report, err
}

// marketName has the project's name for people to read, and a hash of its path to tell checkouts apart.
func marketName(project string) string {
	if project == "" {
		return "plugship"
	}
	base := strings.ToLower(filepath.Base(project))
	base = unsafeInMarketName().ReplaceAllString(base, "-")
	readable := fmt.Sprintf("plugship-%.24s", strings.Trim(base, "-"))
	return fmt.Sprintf("%s-%.10s", strings.TrimRight(readable, "-"), jsonfile.Key(project))
}

// load reads the state. A project that has none is either new or has been moved here.
func (s *site) load(ctx context.Context) error {
	saved, err := jsonfile.Read[state](s.stateFile())
	if errors.Is(err, fs.ErrNotExist) {
		s.state = state{
			Project: s.Project,
			Folders: map[string]*owned{},
			Enabled: map[string]map[string]digest.Digest{},
		}
		return s.followMove(ctx)
	}
	if err != nil {
		return err
	}
	s.state = saved
	return nil
}

func (s *site) apply(ctx context.Context) error {
	ownsNothing := len(s.state.Folders) == 0 && len(s.state.Enabled) == 0
	if len(s.Clients) == 0 && ownsNothing {
		return nil
	}
	if err := s.checkClients(); err != nil {
		return err
	}
	s.dropUnsafePlugins()
	// A plugin is disabled before its files go, and enabled only once they are all there.
	withdrawErr := s.eachRegistrar(ctx, s.withdraw)
	if err := s.placeFolders(ctx); err != nil {
		return errors.Join(withdrawErr, err)
	}
	registerErr := s.eachRegistrar(ctx, s.register)
	s.review()
	return errors.Join(withdrawErr, registerErr)
}

// checkClients refuses a job that names an unknown client.
func (s *site) checkClients() error {
	for _, name := range s.Clients {
		if err := CheckClient(name); err != nil {
			return fault.New(fault.Invalid, "%w", err)
		}
	}
	return nil
}

// dropUnsafePlugins keeps the plugins whose names can be paths and arguments.
func (s *site) dropUnsafePlugins() {
	var safe []Plugin
	for _, p := range s.Plugins {
		if !isSafe(p.Name) {
			s.notef("%.100q is not deployed: clients need a name of letters, digits, dots, dashes and underscores",
				p.Name)
			continue
		}
		safe = append(safe, p)
	}
	s.Plugins = safe
}
