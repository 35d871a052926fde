package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/verify"
)

// A user has a home, a cache and a working folder of their own.
type user struct {
	t          testing.TB
	dir, cache string
	env        []string
}

func newUser(t testing.TB) *user {
	u := &user{t: t, dir: testplugin.Dir(t, nil)}
	u.cache = filepath.Join(u.dir, "cache")
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.dir, "TMPDIR=" + t.TempDir(), "PLUGSHIP_SYSTEM_CONFIG=" + filepath.Join(u.dir, "system"), "COSIGN_PASSWORD=test", "GOCOVERDIR=" + coverDir}
	return u
}

func (u *user) program(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = u.dir, append([]string{"PLUGSHIP_CACHE=" + u.cache}, u.env...)
	return cmd
}

func (u *user) command(args ...string) *exec.Cmd { return u.program("plugship", args...) }

type outcome struct {
	code           int
	stdout, stderr string
}

func run(cmd *exec.Cmd) outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return outcome{-1, "", err.Error()}
	}
	return outcome{cmd.ProcessState.ExitCode(), strings.TrimSpace(stdout.String()), stderr.String()}
}

func (u *user) try(args ...string) outcome { return run(u.command(args...)) }

// do runs plugship, which must succeed, and gives its output.
func (u *user) do(args ...string) string {
	u.t.Helper()
	got := u.try(args...)
	if got.code != 0 {
		u.t.Fatalf("plugship %s: exit %d\n%s", strings.Join(args, " "), got.code, got.stderr)
	}
	return got.stdout
}

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// keys gives the arguments that sign with a key that opens at once, and those that trust it.
func keys(t testing.TB) (sign, trust string) {
	private := testplugin.KeyFile(t)
	signer := must.Get(must.Get(verify.OpenKey(t.Context(), private, nil)).Signer(t.Context()))
	return "--key=" + private, "--key=" + filepath.Join(testplugin.Dir(t, map[string]string{"key.pub": signer.Key}), "key.pub")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
