//go:build unix

package e2e

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
)

func TestAWaitIsSaidAndTheFirstSignalEndsIt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.do("push", testplugin.New(t, "tool", "1.0.0", 0, 0), "oci:store//tool")
	u.do("add", "oci:store//tool", "--allow-unsigned")
	inCache := func(name string) lock.Lock { return lock.File(filepath.Join(u.cache, "locks", name), "") }
	for command, held := range map[string]lock.Lock{
		"sync":                                  lock.Folder(u.dir, ""),
		"trust add example.com --reject":        lock.Folder(filepath.Join(u.dir, ".config/plugship"), ""),
		"cache prune":                           inCache("writers").Shared(),
		"pull oci:store//tool --allow-unsigned": inCache("turnstile"),
		"update":                                inCache("records"),
		"mirror oci:store --to oci:copy":        lock.File(filepath.Join(u.dir, "copy/.lock"), ""),
	} {
		unlock := must.Get(held.Try())
		cmd := u.command(strings.Fields(command)...)
		stderr := bufio.NewReader(must.Get(cmd.StderrPipe()))
		check(t, cmd.Start())
		said, _ := stderr.ReadString('\n')
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		rest, _ := io.ReadAll(stderr)
		_ = cmd.Wait()
		unlock()
		if !strings.HasPrefix(said, "note: waiting for another plugship") || string(rest) != "plugship: interrupted\n" {
			t.Errorf("%s said %q and %q", command, said, rest)
		}
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t), testplugin.New(t, "tool", "1.0.0", 0, 0)
	u.do("push", dir, "oci:store//tool")
	// Writing to a file that is open only for reading fails, as on a full disk.
	unwritable := must.Get(os.Open(os.DevNull))
	defer unwritable.Close()
	for _, command := range []string{
		"pull oci:store//tool --allow-unsigned", "locate tool", "locate tool --json", "list", "inspect tool", "plan " + dir,
		"versions tool", "serve oci:store --addr 127.0.0.1:0", "--version", "--help", "completion bash",
	} {
		cmd, stderr := u.command(strings.Fields(command)...), new(strings.Builder)
		cmd.Stdout, cmd.Stderr = unwritable, stderr
		_ = cmd.Run()
		if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "cannot write the result") {
			t.Errorf("%s: %s, after %q", command, cmd.ProcessState, stderr)
		}
	}
}
