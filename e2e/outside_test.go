//go:build outside

package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// TestOutside runs scripts against real programs. A missing program fails it.
// Beside what other scripts have, each gets:
//
//	$DISTRIBUTION   an empty docker-registry, which has no referrers API
//	$SIGSTORE       a folder with a private Sigstore's root.json and signing.json; $ISSUER is its OIDC issuer
//	                (none.json and empty.json there keep cosign offline with keys)
func TestOutside(t *testing.T) {
	requireOnlyLoopback(t)
	sigstore := startSigstore(t)
	params := scripts(t, "testdata/outside")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("DISTRIBUTION", testregistry.Distribution(t, ""))
		env.Setenv("SIGSTORE", sigstore.dir)
		env.Setenv("ISSUER", sigstore.issuer)
		env.Setenv("PROJECT", filepath.Dir(must.Get(os.Getwd())))
		env.Setenv("PATH", confinedClients(t)+string(filepath.ListSeparator)+env.Getenv("PATH"))
		return setup(env)
	}
	params.Cmds["token"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(sigstore.token(args[1])), 0o600))
	}
	params.Cmds["secure"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], startSecure(t, ts.MkAbs("."), args[1]))
	}
	params.Cmds["gitserve"] = gitserve
	params.Cmds["guide"] = guide
	params.Cmds["samples"] = samples
	testscript.Run(t, params)
}

func requireOnlyLoopback(t *testing.T) {
	for _, device := range must.Get(net.Interfaces()) {
		if device.Flags&net.FlagUp != 0 && device.Flags&net.FlagLoopback == 0 {
			t.Fatalf("%s is up; these tests need a network with only loopback, as .ci/run gives them", device.Name)
		}
	}
}

// confine defines a shell function that becomes a client. The format takes the PATH and the program.
// After gitserve a client stays in the tests' own network, which has only loopback, so that it reaches that server.
const confine = `#!/bin/sh
mkdir -p "$HOME/tmp"
isolate='unshare -n'
[ -z "$GIT_REMOTE" ] || isolate=
confined() { exec $isolate env -i HOME="$HOME" TMPDIR="$HOME/tmp" PATH='%s' '%s' "$@"; }
`

// endClineDaemon runs Cline, and ends the daemon that a bare "config --json" may leave. The daemon does not always
// live to record its id, so it is found by its command line, and known for this test's own by its home.
const endClineDaemon = `[ "$*" = "config --json" ] || confined "$@"
(confined "$@")
status=$?
is_ours() {
  grep -sqzxF -e --cline-hub-daemon "/proc/$1/cmdline" && grep -sqzxF "HOME=$HOME" "/proc/$1/environ"
}
for pid in $(grep -slzxF -e --cline-hub-daemon /proc/[0-9]*/cmdline | cut -d/ -f3); do
  while is_ours "$pid"; do
    kill -KILL "$pid" 2>/dev/null
    sleep 0.1
  done
done
rm -f "$HOME/.cline/data/locks/hub/production.json"
exit "$status"
`

// confinedClients gives a folder of wrappers that run each agent client with no network and an empty environment.
func confinedClients(t *testing.T) string {
	find := func(name string) string {
		return must.Get(exec.LookPath(filepath.Join(os.Getenv("PLUGSHIP_CLIENTS"), name)))
	}
	node := must.Get(filepath.EvalSymlinks(find("node")))
	path := binDir + ":" + filepath.Dir(node) + ":/usr/bin:/bin"
	wrappers := map[string]string{}
	for _, client := range []string{"claude", "codex", "copilot", "gemini", "opencode", "cline", "qwen"} {
		run := `confined "$@"`
		if client == "cline" {
			run = endClineDaemon
		}
		wrappers[client] = fmt.Sprintf(confine, path, find(client)) + run
	}
	return testplugin.Dir(t, wrappers)
}

// samples copies the plugins and shell scripts that the tests of the clients share into the current folder.
func samples(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS("testdata/outside/samples")))
}

// gitserve is "gitserve DIR": it serves the git repositories in DIR over smart HTTP, at $GIT_REMOTE.
func gitserve(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(&cgi.Handler{
		Path: must.Get(exec.LookPath("git")),
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + ts.MkAbs(args[0]), "GIT_HTTP_EXPORT_ALL=1"},
	})
	ts.Defer(server.Close)
	ts.Setenv("GIT_REMOTE", server.URL)
}

// guide is "guide PAGE HEADING OUT [OLD NEW]...": it writes the shell blocks under a heading of the manual to a file.
func guide(ts *testscript.TestScript, _ bool, args []string) {
	_, section, _ := strings.Cut(ts.ReadFile(filepath.Join(ts.Getenv("PROJECT"), "docs", args[0])), "\n## "+args[1]+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var script strings.Builder
	for _, block := range strings.Split(section, "```sh\n")[1:] {
		commands, _, _ := strings.Cut(block, "```")
		script.WriteString(strings.NewReplacer(args[3:]...).Replace(commands))
	}
	if script.Len() == 0 {
		ts.Fatalf("there are no commands under %q", args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(script.String()), 0o644))
}

// start runs a server until the test ends, and waits for it to listen.
func start(t *testing.T, dir, address string, command ...string) {
	log := must.Get(os.Create(filepath.Join(dir, command[0]+".log")))
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err := cmp.Or(cmd.Start(), log.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if !testregistry.Await(address, 30*time.Second) {
		t.Fatalf("%s does not listen:\n%s", command[0], must.Get(os.ReadFile(log.Name())))
	}
}
