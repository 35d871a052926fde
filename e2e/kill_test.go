package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// A stage is two signed releases of one plugin in a registry.
type stage struct {
	host, sign, trust string
	old, new          string // their folders
}

func newStage(t *testing.T) stage {
	s := stage{host: testregistry.Start(t, false), old: testplugin.New(t, "tool", "1.0.0", 120, 20_000), new: testplugin.New(t, "tool", "1.1.0", 120, 20_000)}
	s.sign, s.trust = keys(t)
	for _, dir := range []string{s.old, s.new} {
		newUser(t).do("push", dir, s.host+"/tool", s.sign)
	}
	return s
}

// wantWhole accepts a whole old tree, a whole new tree, or one of those exit codes with a message.
func (s stage) wantWhole(t *testing.T, got outcome, codes ...int) {
	t.Helper()
	for _, code := range codes {
		if got.code == code && strings.HasPrefix(got.stderr, "plugship: ") {
			return
		}
	}
	if got.code != 0 || testplugin.Compare(got.stdout, s.old) != nil && testplugin.Compare(got.stdout, s.new) != nil {
		t.Errorf("got neither release whole: %+v", got)
	}
}

// A victim is a command to kill, with what must hold after that and after it is run again.
type victim struct {
	args        []string
	after, done func()
}

func (s stage) victims(t *testing.T) map[string]func(u *user, round int) victim {
	repo := s.host + "/tool"
	locates := func(u *user, dir string) func() {
		return func() { check(t, testplugin.Compare(u.do("locate", "tool"), dir)) }
	}
	// A tag is absent, or verifies whole.
	publishes := func(args []string, u *user, pull ...string) victim {
		pull = append([]string{"pull", s.trust}, pull...)
		return victim{args, func() { s.wantWhole(t, u.try(pull...), 4) }, func() { check(t, testplugin.Compare(u.do(pull...), s.new)) }}
	}
	return map[string]func(*user, int) victim{
		"push": func(u *user, round int) victim {
			to := []string{fmt.Sprintf("%s/push%d/tool:1.1.0", s.host, round), "oci:store//tool:1.1.0"}[round%2]
			return publishes([]string{"push", s.new, to, s.sign}, u, to)
		},
		"mirror": func(u *user, round int) victim {
			to := []string{fmt.Sprintf("%s/mirror%d", s.host, round), "oci:store", "bundle.tar"}[round%3]
			return publishes([]string{"mirror", repo + ":1.1.0", "--to", to}, u, repo+":1.1.0", "--mirror", to)
		},
		"pull": func(u *user, _ int) victim {
			u.do("pull", repo+":1.0.0", s.trust)
			return victim{[]string{"pull", repo, s.trust}, func() { s.wantWhole(t, u.try("locate", "tool")) }, locates(u, s.new)}
		},
		"sync": func(u *user, _ int) victim {
			u.do("add", repo+":1.0.0", s.trust, "--client", "skills")
			settings := filepath.Join(u.dir, "plugship.toml")
			check(t, os.WriteFile(settings, bytes.Replace(must.Get(os.ReadFile(settings)), []byte(":1.0.0"), []byte(":1.1.0"), 1), 0o644))
			return victim{[]string{"sync"}, func() { s.wantWhole(t, u.try("locate", "tool")) }, func() {
				locates(u, s.new)()
				check(t, testplugin.Compare(filepath.Join(u.dir, ".agents/skills"), filepath.Join(s.new, "skills")))
			}}
		},
		"prune": func(u *user, _ int) victim {
			u.do("pull", repo+":1.0.0", repo+":1.1.0", s.trust)
			return victim{[]string{"cache", "prune", "--keep", "0"}, func() {
				s.wantWhole(t, u.try("locate", "tool@1.0.0"), 4)
				locates(u, s.new)()
			}, func() { u.do("cache", "verify") }}
		},
		"attach": func(u *user, _ int) victim {
			wheel, before := filepath.Join(u.dir, "demo-1.0-py3-none-any.whl"), testplugin.Zip("demo-1.0.dist-info/WHEEL", "")
			check(t, os.WriteFile(wheel, before, 0o644))
			after := must.Get(os.ReadFile(u.do("attach", wheel, "--project", s.new, "--output-dir", "expected")))
			holds := func(allowed ...[]byte) func() {
				return func() {
					if now := must.Get(os.ReadFile(wheel)); !bytes.Equal(now, allowed[0]) && !bytes.Equal(now, allowed[len(allowed)-1]) {
						t.Error("the wheel is neither the old nor the new")
					}
				}
			}
			return victim{[]string{"attach", wheel, "--project", s.new}, holds(before, after), holds(after)}
		},
	}
}

// TestKills kills six commands at 204 points in all. Each point is a seeded fraction of the command's own run time.
func TestKills(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for name := range s.victims(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, prepare := rand.New(rand.NewPCG(1, uint64(len(name)))), s.victims(t)[name]
			u := newUser(t)
			v, start := prepare(u, 0), time.Now()
			u.do(v.args...)
			span := time.Since(start)
			for round, killed := 1, 0; killed < 34; round++ {
				u := newUser(t)
				v := prepare(u, round)
				cmd := u.command(v.args...)
				check(t, cmd.Start())
				time.Sleep(time.Duration(random.Float64() * float64(span)))
				_ = cmd.Process.Kill()
				// Only a kill that landed counts.
				if _ = cmd.Wait(); cmd.ProcessState.Exited() {
					span = span * 9 / 10
				} else {
					killed++
				}
				v.after()
				u.do(v.args...)
				v.done()
				check(t, os.RemoveAll(u.dir))
			}
		})
	}
}

func TestInterruptLeavesNoDebris(t *testing.T) {
	t.Parallel()
	s, registry := newStage(t), testregistry.Handler(t, false)
	reached := make(chan struct{}, 100)
	var stalling atomic.Bool
	host := testregistry.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stalling.Load() && r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			reached <- struct{}{}
			<-r.Context().Done()
			return
		}
		registry.ServeHTTP(w, r)
	}))
	newUser(t).do("push", testplugin.New(t, "tool", "1.0.0", 1, 10), host+"/tool", s.sign)
	stalling.Store(true)
	for _, args := range [][]string{{"pull", host + "/tool", s.trust}, {"verify", host + "/tool", s.trust}, {"mirror", s.host + "/tool", host + "/tool", "--to", "bundle.tar"}} {
		u, stderr := newUser(t), new(bytes.Buffer)
		cmd := u.command(args...)
		cmd.Stderr, cmd.Env = stderr, append(cmd.Env, "TMPDIR="+u.dir)
		check(t, cmd.Start())
		<-reached
		check(t, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait()
		left := slices.Concat(must.Get(filepath.Glob(u.dir+"/*plugship*")), must.Get(filepath.Glob(u.dir+"/*.tar")), must.Get(filepath.Glob(u.cache+"/t[mr]*/*")))
		if stderr.String() != "plugship: interrupted\n" || len(left) > 0 {
			t.Errorf("%s said %q, and left %v", args[0], stderr, left)
		}
	}
}

func TestSixteenProcessesShareACache(t *testing.T) {
	t.Parallel()
	s, u := newStage(t), newUser(t)
	u.do("pull", s.host+"/tool", s.trust)
	var workers sync.WaitGroup
	for worker := range 16 {
		workers.Go(func() {
			for round := range 8 {
				args := [][]string{
					{"pull", s.host + "/tool:1.0.0", s.trust}, {"locate", "tool", "--json"}, {"pull", s.host + "/tool:1.1.0", s.trust}, {"cache", "prune", "--keep", "0"},
				}[(worker+round)%4]
				if got := u.try(args...); got.code != 0 || strings.Contains(got.stderr, "damaged") {
					t.Errorf("%v: %+v", args, got)
				}
			}
		})
	}
	workers.Wait()
	s.wantWhole(t, u.try("locate", "tool"))
	u.do("cache", "verify")
}
