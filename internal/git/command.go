// Package git finds checkouts, fetches commits, and runs git so that a repository has no say in what is run.
package git

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Command prepares git to read the repository whose working tree is top.
//
// A repository's settings can name programs, so only commands that run no filter and no hook may be
// given here. That rules out status, diff and whatever else compares the working tree with the index.
func Command(ctx context.Context, top string, args ...string) *exec.Cmd {
	overrides := []string{
		// Any command that reads the index would run the monitor.
		"-c", "core.fsmonitor=",
		// A person's own attributes are no part of a commit.
		"-c", "core.attributesFile=" + os.DevNull,
	}
	cmd := newCommand(ctx, append(overrides, args...))
	cmd.Dir = top
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), redirectsGit),
		// Git finds the repository by itself, because naming it would skip the check of its owner.
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(top),
		"GIT_WORK_TREE="+top,
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_NO_REPLACE_OBJECTS=1",
		// A partial clone would fetch what it lacks. A git too old for the first setting obeys the second.
		"GIT_NO_LAZY_FETCH=1",
		"GIT_ALLOW_PROTOCOL=",
		"GIT_FLUSH=1",
	)
	return cmd
}

func newCommand(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.SysProcAttr = endsWithParent()
	// A wrapper's children may hold the pipes open after it is killed.
	cmd.WaitDelay = 3 * time.Second
	return cmd
}

// redirectsGit reports a variable that could point git at another repository or index, as those of a hook do.
// The ones that carry the user's settings stay, since safe.directory may be among them.
func redirectsGit(variable string) bool {
	variable = strings.ToUpper(variable)
	return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG_")
}
