//go:build unix

package plan_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/plan"
)

const (
	skip   = "; commit; git update-index --skip-worktree "
	assume = "; commit; git update-index --assume-unchanged "
	lfs    = `'version https://git-lfs.github.com/spec/v1'`
)

func TestWhatOnlyThisFolderHasStopsThePlan(t *testing.T) {
	for _, c := range []gitCase{
		{name: "skip-worktree", want: "a: differs from what git records", script: `put p/a` + skip + `p/a; put p/a y`},
		{name: "assume-unchanged", want: "a: differs from what git records", script: `put p/a` + assume + `p/a; put p/a y`},
		{name: "a hidden mode", want: "a: differs from what git records", script: `put p/a` + assume + `p/a; chmod +x p/a`},
		{name: "a hidden link", want: "l: differs from what git records", script: `put p/a; put p/b; ln -s a p/l` + skip + `p/l; ln -sf b p/l`},
		{name: "behind a link", want: "l: leads to a, which differs", script: `put a; ln -s ../a p/l` + skip + `a; put a y`},
		{name: "hidden rules", want: ".plugshipignore: differs", script: `put p/a; put p/.plugshipignore '.*\na'` + skip + `p/.plugshipignore; put p/.plugshipignore '.*'`},
		{name: "hidden rules behind a link", want: ".plugshipignore: differs", script: `put p/a; put r '.*\na'; ln -s ../r p/.plugshipignore` + skip + `r; put r '.*'`},
		{name: "local rules", want: "decides on the tracked a", script: `put p/a; put .gitignore .plugshipignore; commit; put p/.plugshipignore a`},
		{name: "local rules that add", want: "decides on the tracked d/a", script: `put p/d/a; put p/.plugshipignore a; put .gitignore p/d/.plugshipignore; commit; put p/d/.plugshipignore '!a'`},
		{name: "a pipe as .gitignore", want: "is a named pipe", script: `commit; put p/a; mkfifo .gitignore`},
		{name: "a pipe as info/exclude", want: "is a named pipe", script: `commit; put p/a; mkdir -p .git/info; mkfifo .git/info/exclude`},
		{name: "an exported pointer", want: "d/a: is a Git LFS pointer", script: `rm -rf .git; put .gitattributes 'p/d/* filter=lfs -text'; put p/d/a ` + lfs},
		{name: "a skill as a submodule", want: "skills/a: is a submodule that was not fetched", script: `rm p/plugin.json; sub p/skills/a; clone`},
		{name: "an ignored manifest", want: "load: plugin.json (ignored by .gitignore:1 (plugin.json))", script: `put .gitignore plugin.json`},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := checkout(t, c.script)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			if _, err := plan.BuildContext(ctx, dir, c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got  %v\nwant %s", err, c.want)
			}
		})
	}
}

func TestWhatOnlyThisFolderHasMayBeHarmless(t *testing.T) {
	checkContents(t, []gitCase{
		{name: "marked and unedited", want: `a=1\n l=1\n`, script: `put p/a '1\n'; ln -s a p/l` + skip + `p/a p/l; put p/a '1\r\n'`},
		{name: "edited and left out", want: "", opts: ignoring("a"), script: `put p/a` + skip + `p/a; put p/a y`},
		{name: "local rules for local files", want: "a", script: `put p/a; put .gitignore .plugshipignore; commit; put p/.plugshipignore b; put p/b`},
		{name: "local attributes", want: `a=1\n`, script: `put p/a '1\n'; put .gitignore .gitattributes; commit; put p/.gitattributes 'a eol=crlf'`},
		{name: "a pipe as .gitattributes", want: "a", script: `put p/a; commit; mkfifo .gitattributes`},
		{name: "an exported sample", want: "a=version https://git-lfs.github.com/spec/v1 b", script: `rm -rf .git; put .gitattributes '[ab] filter=lfs\na -filter'; put p/b; put p/a ` + lfs},
	})
}

func TestGitEndsWithTheContext(t *testing.T) {
	dir := checkout(t, `commit; put ../bin/git "#!/bin/sh\necho \$\$ >'$WORK/new'; mv '$WORK/new' '$WORK/pid'\nexec sleep 8"; chmod +x ../bin/git`)
	t.Setenv("PATH", filepath.Join(dir, "../../bin")+":"+os.Getenv("PATH"))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := plan.BuildContext(ctx, dir, plan.Options{})
		ended <- err
	}()
	var pid []byte
	for len(pid) == 0 && len(ended) == 0 {
		time.Sleep(10 * time.Millisecond)
		pid, _ = os.ReadFile(filepath.Join(dir, "../../pid"))
	}
	cancel()
	select {
	case err := <-ended:
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	case <-time.After(5 * time.Second):
		t.Fatal("the plan still waits for git")
	}
	if syscall.Kill(must.Get(strconv.Atoi(strings.TrimSpace(string(pid)))), 0) == nil {
		t.Error("git still runs")
	}
}

func TestAnIgnorePatternMayBeAPath(t *testing.T) {
	dir := checkout(t, `put p/docs/a; put p/lib/docs; put p/p/own; put p/own; commit`)
	t.Chdir(filepath.Dir(dir))
	for _, pattern := range []string{"./p/docs", "p/docs/", dir + "/docs", "../repo/p/d*"} {
		if got := contents(dir, ignoring(pattern)); got != "lib/docs own p/own" {
			t.Errorf("%s gives %s", pattern, got)
		}
	}
	if got := contents(dir, ignoring("p/own")); got != "docs/a lib/docs own" {
		t.Errorf("a pattern that matches as it is written gives %s", got)
	}
}
