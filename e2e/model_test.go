//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "the first seed of TestModel")
	modelSeeds = flag.Uint64("model.seeds", 3, "how many seeds TestModel runs")
	modelSteps = flag.Int("model.steps", 40, "how many steps TestModel takes for each seed")
)

// TestModel takes random steps as a user would, and holds the clients' files against the lock after each.
// A seed decides everything but the point that a kill reaches.
func TestModel(t *testing.T) {
	t.Parallel()
	published := newCatalogue(t)
	for seed := *modelSeed; seed < *modelSeed+*modelSeeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, published, seed)
			for range *modelSteps {
				m.step()
			}
			for _, s := range m.sites {
				m.sync(s)
			}
		})
	}
}

const (
	allClients    = "claude,cline,codex,copilot,cursor,gemini,opencode,qwen,skills"
	linkedVersion = "9.0.0"
)

var (
	modelPlugins  = []string{"alpha", "beta", "gamma"}
	modelVersions = []string{"1.0.0", "1.1.0", "1.2.0"}
)

// An edition is one version of one plugin.
type edition struct{ name, version string }

// tag is in the names of the parts that only this version has.
func (r edition) tag() string { return r.name + "-v" + strings.ReplaceAll(r.version, ".", "") }

func (r edition) servers() []string {
	if r.name != "alpha" {
		return nil
	}
	return []string{"alpha-main", r.tag()}
}

// files makes alpha an Agent Plugin with servers, beta a plugin for Claude Code, and gamma only skills.
// From one version to the next, some files stay, some change, some come and some go.
func (r edition) files() map[string]string {
	help := "skills/" + r.name + "-help/"
	files := map[string]string{
		help + "SKILL.md":                 testplugin.Skill(r.name+"-help", "This is "+r.version+"."),
		help + "run.sh":                   "#!/bin/sh\n",
		help + r.tag() + "/only.txt":      r.version,
		"skills/" + r.tag() + "/SKILL.md": testplugin.Skill(r.tag(), "Only this version has it."),
	}
	if r.name == "beta" {
		files[".claude-plugin/plugin.json"] = fmt.Sprintf(`{"name": "beta", "version": %q}`, r.version)
		return files
	}
	files["plugin.json"] = testplugin.Manifest(r.name, r.version)
	if r.name == "alpha" {
		const format = `{"$schema": "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json",
			"mcpServers": {"alpha-main": %[1]s, %[2]q: %[1]s}}`
		files["mcp.json"] = fmt.Sprintf(format, `{"type": "stdio", "command": "./`+help+`run.sh"}`, r.tag())
	}
	return files
}

// A catalogue is a registry with every release, and a working folder of each plugin to link.
type catalogue struct{ host, working string }

func newCatalogue(t *testing.T) catalogue {
	c := catalogue{host: testregistry.Start(t, true), working: testplugin.Dir(t, nil)}
	publisher := newUser(t)
	for _, name := range modelPlugins {
		for _, version := range modelVersions {
			dir := filepath.Join(publisher.dir, version, name)
			check(t, testplugin.WriteFiles(dir, edition{name, version}.files()))
			publisher.do("push", dir, c.host+"/"+name)
		}
		check(t, testplugin.WriteFiles(filepath.Join(c.working, name), edition{name, linkedVersion}.files()))
	}
	return c
}

func (c catalogue) reference(r edition) string { return c.host + "/" + r.name + ":" + r.version }

// A site is a checkout or, with no folder, the user's own list.
type site struct {
	name, dir string
	main      *site // set for a git worktree
	links     map[string]bool
	// isSettled is set from a sync until something happens that only another sync mends.
	isSettled bool
	wasKilled bool // since its last sync
}

func (s *site) isGlobal() bool { return s.dir == "" }

// A model is all that one user has done, and so all that the clients should hold.
type model struct {
	catalogue
	t      *testing.T
	random *rand.Rand
	steps  []string

	root   string  // holds the checkouts
	user   *user   // the home that is in use
	homes  []*user // that and the earlier ones
	sites  []*site // the user's own list comes first
	denied map[edition]bool

	writings []writing
	switches []offSwitch
	lapsed   []offSwitch // those whose plugin has left
	// usersFiles are the settings files that the user has written to, by their paths from a checkout.
	usersFiles map[string]bool
	serial     int
	span       time.Duration // how long the last command that deployed something took
}

func newModel(t *testing.T, published catalogue, seed uint64) *model {
	m := &model{
		catalogue:  published,
		t:          t,
		random:     rand.New(rand.NewPCG(seed, 0)),
		root:       testplugin.Dir(t, nil),
		sites:      []*site{{name: "global"}},
		usersFiles: map[string]bool{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("-model.seed %d -model.seeds 1 takes these steps:\n%s", seed, strings.Join(m.steps, "\n"))
		}
	})
	m.newHome(nil)
	first := m.newSite("app")
	check(t, os.Mkdir(first.dir, 0o777))
	m.git(first, "init", "--quiet")
	m.add(first)
	return m
}

func pick[T any](m *model, items []T) T { return items[m.random.IntN(len(items))] }

func sortedKeys[T any](items map[string]T) []string { return slices.Sorted(maps.Keys(items)) }

func (m *model) logf(format string, args ...any) {
	m.steps = append(m.steps, fmt.Sprintf(format, args...))
}

func (m *model) newName(kind string) string {
	m.serial++
	return fmt.Sprintf("%s%03d", kind, m.serial)
}

// step does one thing at one site. It syncs only sometimes, so that the changes pile up.
func (m *model) step() {
	actions := []func(*site){
		m.add, m.add, m.add, m.update, m.remove, m.deny, m.undeny, m.link, m.unlink, m.kill, m.kill,
		m.addWorktree, m.removeWorktree, m.copyCheckout, m.newHome, m.clearFolder,
		m.editFile, m.addFile, m.addHooks, m.editSettings, m.editSettings, m.editServer, m.turnOff, m.turnOff,
	}
	s := pick(m, m.sites)
	pick(m, actions)(s)
	m.checkClients()
	if slices.Contains(m.sites, s) && m.random.IntN(2) == 0 {
		m.sync(s)
	}
}

// arguments makes a command the site's.
func (s *site) arguments(args ...string) []string {
	if s.isGlobal() {
		return append(args, "--global")
	}
	return args
}

// plugship runs a command at a site, which must exit with one of the codes.
func (m *model) plugship(s *site, codes []int, args ...string) outcome {
	m.t.Helper()
	cmd := m.user.command(args...)
	if !s.isGlobal() {
		cmd.Dir = s.dir
	}
	got := run(cmd)
	m.logf("%s: plugship %s: exit %d", s.name, strings.Join(args, " "), got.code)
	if !slices.Contains(codes, got.code) {
		m.t.Fatalf("got exit %d, want one of %v\n%s\n%s", got.code, codes, got.stdout, got.stderr)
	}
	return got
}

func (m *model) git(s *site, args ...string) string {
	m.t.Helper()
	options := []string{"-C", s.dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	got := run(m.user.program("git", append(options, args...)...))
	if got.code != 0 {
		m.t.Fatalf("git %v: %s", args, got.stderr)
	}
	return got.stdout
}

// sync also checks all that holds only after a sync.
func (m *model) sync(s *site) {
	m.t.Helper()
	if !exists(filepath.Join(m.projectDir(s), "plugship.toml")) {
		// With no list, there is nothing that the clients could lack.
		s.isSettled = true
		return
	}
	syncCodes, statusCodes := []int{0}, []int{0}
	if m.locksDenied(s) {
		syncCodes, statusCodes = []int{3}, []int{1}
	}
	m.plugship(s, syncCodes, s.arguments("sync")...)
	s.isSettled, s.wasKilled = true, false
	m.checkClients()
	m.checkNoDeadCheckouts()
	m.checkGitStatus(s)
	m.checkNoDebris(s)

	before := m.snapshot()
	m.plugship(s, statusCodes, s.arguments("status")...)
	again := m.plugship(s, syncCodes, s.arguments("sync")...)
	// A sync that fails approves no lock, so the next one describes the new plugins again.
	if again.code == 0 && again.stdout != "" {
		m.t.Fatalf("a second sync printed:\n%s", again.stdout)
	}
	m.wantSame("a second sync changed files", m.snapshot(), before)
	// The last two commands have changed nothing, so they would only clutter the list.
	m.steps = m.steps[:len(m.steps)-2]
}
