package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

type tree = map[string]string

// A curator imports from a git host on loopback, which also stands in for GitHub, into a registry.
type curator struct {
	*user
	url, prefix, sign, trust string
	writes                   atomic.Int64 // requests to the registry that are neither GET nor HEAD

	mu    sync.Mutex
	packs map[string]int // packs sent with objects in them, by repository
}

func newCurator(t testing.TB) *curator {
	c := &curator{user: newUser(t), packs: map[string]int{}}
	c.sign, c.trust = keys(t)
	backend := &cgi.Handler{Path: must.Get(exec.LookPath("git")), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + c.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	c.url = "http://" + testregistry.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, ".git/", "/", 1)
		answer := httptest.NewRecorder()
		backend.ServeHTTP(answer, r)
		// A shallow fetch of a branch that has not moved is answered with a pack of no objects.
		const header, checksumOfEmpty = "PACK\x00\x00\x00\x02", "\x02\x9d\x08\x82\x3b\xd8\xa8\xea"
		if sent := answer.Body.String(); strings.Contains(sent, header) && !strings.Contains(sent, checksumOfEmpty) {
			c.mu.Lock()
			c.packs[strings.TrimSuffix(r.URL.Path[1:], "/git-upload-pack")]++
			c.mu.Unlock()
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	registry := testregistry.Handler(t, true)
	c.prefix = testregistry.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			c.writes.Add(1)
		}
		registry.ServeHTTP(w, r)
	})) + "/vendor"
	c.env = append(c.env, "GIT_CONFIG_NOSYSTEM=1")
	c.write(".", tree{".gitconfig": "[user]\nname = A\nemail = a@example.com\n" +
		"[url \"" + c.url + "/\"]\ninsteadOf = https://github.com/\n"})
	return c
}

func (c *curator) write(dir string, files tree) {
	check(c.t, testplugin.WriteFiles(filepath.Join(c.dir, dir), files))
}

func (c *curator) git(args ...string) string {
	c.t.Helper()
	got := run(c.program("git", args...))
	if got.code != 0 {
		c.t.Fatalf("git %v: %+v", args, got)
	}
	return got.stdout
}

// commit adds files to a repository, which it makes if need be, and gives the commit.
func (c *curator) commit(repo string, files tree) string {
	c.write(repo, files)
	if !exists(filepath.Join(c.dir, repo, ".git")) {
		c.git("init", "-q", "--template=", repo)
	}
	c.git("-C", repo, "add", "--force", ".")
	c.git("-C", repo, "commit", "-q", "--allow-empty", "-m", "Change")
	return c.git("-C", repo, "rev-parse", "HEAD")
}

// imports runs a signed import, which must exit with that code, and gives the results by name.
func (c *curator) imports(code int, source string, flags ...string) (map[string]plugship.Imported, outcome) {
	c.t.Helper()
	got := c.try(append([]string{"import", source, c.prefix, c.sign, "--json"}, flags...)...)
	if got.code != code {
		c.t.Fatalf("import %s %v: want exit %d, got %+v", source, flags, code, got)
	}
	var all []plugship.Imported
	_ = json.Unmarshal([]byte(got.stdout), &all) // An import that stops has no list.
	byName := map[string]plugship.Imported{}
	for _, one := range all {
		byName[one.Name] = one
	}
	return byName, got
}

func (c *curator) takePacks() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.packs)
	return fmt.Sprint(c.packs)
}

// pluginAt is a plugin in dir, which is empty or ends in a slash.
func pluginAt(dir, name, version, text string) tree {
	return tree{
		dir + ".claude-plugin/plugin.json": testplugin.Manifest(name, version),
		dir + "skills/help/SKILL.md":       testplugin.Skill("help", text),
	}
}

func marketOf(entries ...string) tree {
	return tree{".claude-plugin/marketplace.json": `{"name":"m","owner":{"name":"A"},"plugins":[` + strings.Join(entries, ",\n") + "]}"}
}

func entryOf(name, source string, args ...any) string {
	return fmt.Sprintf(`{"name":%q,"source":%s}`, name, fmt.Sprintf(source, args...))
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func wantExit(t testing.TB, got outcome, code int, parts ...string) {
	t.Helper()
	if got.code != code {
		t.Errorf("want exit %d, got %+v", code, got)
	}
	wantIn(t, got.stdout+got.stderr, parts...)
}
