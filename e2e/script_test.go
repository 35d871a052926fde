package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/plugship/plugship/internal/testregistry"
)

func TestScripts(t *testing.T) { testscript.Run(t, scripts(t, "testdata/script")) }

// scripts runs each script of dir with an empty home and cache, and two empty
// registries: $REGISTRY has the referrers API and $OLD_REGISTRY does not.
func scripts(t *testing.T, dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Setenv("HOME", home)
			env.Setenv("PLUGSHIP_CACHE", filepath.Join(env.WorkDir, ".cache"))
			env.Setenv("PLUGSHIP_SYSTEM_CONFIG", filepath.Join(env.WorkDir, ".system"))
			env.Setenv("COSIGN_PASSWORD", "test")
			env.Setenv("REGISTRY", testregistry.Start(t, true))
			env.Setenv("OLD_REGISTRY", testregistry.Start(t, false))
			return os.Mkdir(home, 0o777)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "capture": capture},
	}
}

// status is "status CODE PROGRAM ARG...": the program must exit with that code.
func status(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// capture is "capture NAME": it sets the variable to the last stdout, trimmed.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}
