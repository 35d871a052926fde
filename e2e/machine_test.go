//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/testplugin"
)

func TestTheDigestDependsOnlyOnContent(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t), testplugin.New(t, "tool", "1.0.0", 300, 20_000)
	got := run(u.program("sh", "-ec", `umask 077; cp -R "$0" elsewhere; touch -t 200102030405 elsewhere/plugin.json
		GOMAXPROCS=1 plugship pack elsewhere; GOMAXPROCS=8 plugship pack elsewhere --cache another`, dir))
	if want := u.do("pack", dir); got.stdout != want+"\n"+want {
		t.Errorf("got %+v, want %s twice", got, want)
	}
}

func TestACopiedCacheStillLocates(t *testing.T) {
	t.Parallel()
	s, u := newStage(t), newUser(t)
	u.do("pull", s.host+"/tool", s.trust)
	moved := filepath.Join(u.dir, "moved")
	check(t, u.program("cp", "-R", u.cache, moved).Run())
	check(t, os.RemoveAll(u.cache))
	u.cache = moved
	check(t, testplugin.Compare(u.do("locate", "tool"), s.new))
	if got := u.try("pull", s.host+"/tool", s.trust, "--offline"); got.code != 0 || filepath.Dir(filepath.Dir(got.stdout)) != moved {
		t.Errorf("got %+v", got)
	}
}

func TestTheDemoRuns(t *testing.T) {
	t.Parallel()
	demo := exec.Command("sh", "../docs/examples/demo.sh")
	demo.Env = append(os.Environ(), "PLUGSHIP_SYSTEM_CONFIG="+t.TempDir())
	if got := run(demo); got.code != 0 || !strings.Contains(got.stdout, "/cache/trees/") {
		t.Errorf("got %+v", got)
	}
}
