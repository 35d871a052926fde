//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// slowCodex widens the moment for which the real Codex leaves its settings empty.
const slowCodex = `#!/bin/sh
file="$HOME/.codex/config.toml"
before=$(cat "$file")
: >"$file"
echo emptied >>"$HOME/codex.log"
sleep 0.1
printf '%s\n' "$before" >"$file"
`

const codexSettings = "model = \"mine\"\n"

// userWithSlowCodex also gives a reference to add.
func userWithSlowCodex(t *testing.T) (u *user, reference string) {
	u, reference = newUser(t), testregistry.Start(t, true)+"/tool"
	check(t, testplugin.WriteFiles(u.dir, map[string]string{"bin/codex": slowCodex, ".codex/config.toml": codexSettings}))
	u.env = append(u.env, "PATH="+filepath.Join(u.dir, "bin")+":"+os.Getenv("PATH"))
	u.do("push", testplugin.New(t, "tool", "1.0.0", 0, 0), reference)
	return u, reference
}

func (u *user) wantCodexSettings() {
	u.t.Helper()
	if got := string(must.Get(os.ReadFile(filepath.Join(u.dir, ".codex/config.toml")))); !strings.HasPrefix(got, codexSettings) {
		u.t.Errorf("the user's settings are now %q", got)
	}
}

func TestProjectsTakeTurnsAtAClient(t *testing.T) {
	t.Parallel()
	u, reference := userWithSlowCodex(t)
	var projects sync.WaitGroup
	// One project is the client's own folder, and each has its own data folder.
	for i, name := range []string{"a", "b", "c", "d", ".codex"} {
		cmd := u.command("add", reference, "--allow-unsigned", "--client", "codex")
		cmd.Dir = filepath.Join(u.dir, name)
		cmd.Env = append(cmd.Env, fmt.Sprintf("PLUGSHIP_DATA=%s/data%d", u.dir, i))
		check(t, os.MkdirAll(cmd.Dir, 0o777))
		projects.Go(func() {
			if got := run(cmd); got.code != 0 {
				t.Errorf("%s: %+v", name, got)
			}
		})
	}
	projects.Wait()
	u.wantCodexSettings()
}

func TestAnInterruptLetsAClientFinishWriting(t *testing.T) {
	t.Parallel()
	u, reference := userWithSlowCodex(t)
	cmd := u.command("add", reference, "--allow-unsigned", "--client", "codex", "--global")
	check(t, cmd.Start())
	eventually(t, func() bool { return exists(filepath.Join(u.dir, "codex.log")) })
	check(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	u.wantCodexSettings()
}
