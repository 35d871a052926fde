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

const codexSettings = "model = \"mine\"\n"

func TestProjectsTakeTurnsAtAClient(t *testing.T) {
	t.Parallel()
	u, reference := newUser(t), testregistry.Start(t, true)+"/tool"
	check(t, testplugin.WriteFiles(u.dir, map[string]string{".codex/config.toml": codexSettings}))
	u.do("push", testplugin.New(t, "tool", "1.0.0", 0, 0), reference)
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
	// The others' entries lie in its folder, and it must not take them for a copied checkout's.
	inClientsFolder := u.command("sync")
	inClientsFolder.Dir = filepath.Join(u.dir, ".codex")
	inClientsFolder.Env = append(inClientsFolder.Env, "PLUGSHIP_DATA="+u.dir+"/data4")
	check(t, inClientsFolder.Run())
	got := string(must.Get(os.ReadFile(filepath.Join(u.dir, ".codex/config.toml"))))
	if !strings.HasPrefix(got, codexSettings) || strings.Count(got, "[marketplaces.") != 5 {
		t.Errorf("the user's settings are now %q", got)
	}
}
