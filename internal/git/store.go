package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
)

// A Store is a bare repository that holds, without their history, some commits of another.
type Store struct {
	Dir string
	// From is the result of [Address], or the absolute path of a repository that the user has named.
	From    string
	Limits  portable.Limits
	Offline bool
	// MayPrompt lets git ask for a password. Where many are fetched at once, a dead address would ask too.
	MayPrompt bool
}

// shown is the repository for a message.
func (s Store) shown() string { return withoutLogins(s.From) }

// A Want is a Commit, or else what a Ref holds now. The zero value is the default branch.
type Want struct{ Commit, Ref string }

func (w Want) String() string { return cmp.Or(w.Commit, w.Ref, "HEAD") }

// Fetch gives the commit of each want, or its error. It opens no connection if the store has each by its name.
func (s Store) Fetch(ctx context.Context, wants []Want) (commits []string, errs []error) {
	commits, errs = make([]string, len(wants)), make([]error, len(wants))
	if err := s.fetchInTurn(ctx, wants, commits, errs); err != nil {
		for i := range errs {
			if commits[i] == "" {
				errs[i] = err
			}
		}
	}
	return commits, errs
}

func (s Store) fetchInTurn(ctx context.Context, wants []Want, commits []string, errs []error) error {
	_, absent := os.Stat(filepath.Join(s.Dir, "HEAD"))
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	unlock, err := lock.File(filepath.Join(s.Dir, "plugship-turn"), "another plugship, which is fetching").Take(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.prepare(); err != nil {
		return err
	}

	names := make([]string, len(wants))
	for i, w := range wants {
		names[i] = w.Commit
	}
	if absent == nil {
		if err := s.resolve(ctx, names, commits); err != nil {
			return err
		}
	}
	var lacking []int
	for i := range wants {
		if commits[i] == "" {
			lacking = append(lacking, i)
			names[i] = slot(i)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	if err := s.fetchEach(ctx, wants, lacking, errs); err != nil {
		return err
	}
	if err := s.resolve(ctx, names, commits); err != nil {
		return err
	}
	for i, w := range wants {
		if errs[i] == nil && commits[i] == "" {
			errs[i] = fmt.Errorf("%s in %s is not a commit", w, s.shown())
		}
		// A slot may still hold what an earlier run put there.
		if errs[i] != nil {
			commits[i] = ""
		}
	}
	return nil
}

// slot is the ref that keeps a want's commit. The next run writes over it, so git can in time drop what is old.
func slot(i int) string { return "refs/wanted/" + strconv.Itoa(i) }

// prepare makes the repository without a process, and removes what a git that was killed has left in it.
func (s Store) prepare() error {
	for _, pattern := range []string{"*.lock", "refs/wanted/*.lock", "objects/pack/tmp_*"} {
		stale, _ := fs.Glob(os.DirFS(s.Dir), pattern)
		for _, name := range stale {
			os.Remove(filepath.Join(s.Dir, name))
		}
	}
	return writeRepository(s.Dir, map[string]string{"config": "[core]\nbare = true\n"})
}

// writeRepository writes the least that git takes for a repository, with those files. It keeps what is there.
func writeRepository(dir string, files map[string]string) error {
	for _, folder := range []string{"objects/info", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return err
		}
	}
	files["HEAD"] = "ref: refs/heads/none\n"
	for name, content := range files {
		file := filepath.Join(dir, name)
		if old, _ := os.ReadFile(file); string(old) == content {
			continue
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// resolve sets the commit of each name that the store has.
func (s Store) resolve(ctx context.Context, names, commits []string) error {
	cmd := s.command(ctx, "cat-file", "--batch-check=%(objectname)")
	var asked strings.Builder
	for _, name := range names {
		asked.WriteString(cmp.Or(name, "refs/none") + "^{commit}\n")
	}
	cmd.Stdin = strings.NewReader(asked.String())
	answers, err := output(cmd)
	if err != nil {
		return err
	}
	for i, answer := range strings.SplitN(answers, "\n", len(names)) {
		if answer = strings.TrimSpace(answer); !strings.Contains(answer, " ") {
			commits[i] = answer
		}
	}
	return nil
}

// fetchEach takes all in one request. Only if the repository lacks one of them does it ask for each alone.
func (s Store) fetchEach(ctx context.Context, wants []Want, lacking []int, errs []error) error {
	var refspecs []string
	for _, i := range lacking {
		refspecs = append(refspecs, "+"+wants[i].String()+":"+slot(i))
	}
	err := s.fetch(ctx, refspecs)
	if !isAbsence(err) {
		return err
	}
	for at, i := range lacking {
		if len(lacking) > 1 {
			err = s.fetch(ctx, refspecs[at:at+1])
		}
		errs[i] = err
		if isAbsence(err) {
			errs[i] = fault.Errorf("%s has no %s, or does not give it out: %w", s.shown(), wants[i], err)
		}
	}
	return nil
}

// isAbsence goes by git's words, since it has one exit code for every failure.
func isAbsence(err error) bool {
	isSaid := func(words string) bool { return strings.Contains(err.Error(), words) }
	return err != nil && slices.ContainsFunc([]string{"not our ref", "find remote ref", "unadvertised object"}, isSaid)
}

func (s Store) fetch(ctx context.Context, refspecs []string) error {
	if s.Offline && !filepath.IsAbs(s.From) {
		return fault.Errorf("%s cannot be fetched, since this is offline", s.shown())
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := s.Limits.OrDefault().MaxSize
	before := s.size()
	tooLarge := tooLarge(s.shown(), text.Size(limit), "--max-size")
	// A server does not say how much it will send, so the store is watched as it grows.
	go func() {
		for ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
			if s.size()-before > limit {
				stop(tooLarge)
			}
		}
	}()
	options := []string{"fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--keep", "--", s.From}
	_, err := output(s.command(ctx, slices.Concat(options, refspecs)...))
	if err != nil && ctx.Err() != nil {
		return errors.Join(context.Cause(ctx), s.prepare())
	}
	if err != nil {
		return fault.Errorf("cannot fetch %s: %w", s.shown(), err)
	}
	return nil
}

func tooLarge(repository, limit, flag string) error {
	return fault.Errorf("%s holds more than %s, the limit; %s raises it", repository, limit, flag)
}

func (s Store) size() (size int64) {
	packs, _ := os.ReadDir(filepath.Join(s.Dir, "objects", "pack"))
	for _, pack := range packs {
		if info, err := pack.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// fetchSettings let the user's own credentials, proxy and rewritten addresses apply, and little else.
var fetchSettings = []string{
	"core.hooksPath=" + os.DevNull,
	"fetch.unpackLimit=1",
	"gc.autoDetach=false",
	"maintenance.autoDetach=false",
	// A server that has fallen silent is given up.
	"http.lowSpeedLimit=1",
	"http.lowSpeedTime=60",
	"protocol.allow=never",
	"protocol.ext.allow=never",
	"protocol.https.allow=always",
	"protocol.ssh.allow=always",
	// With this value a protocol serves an address that was checked, and no redirect can lead to it.
	"protocol.http.allow=user",
	"protocol.file.allow=user",
}

func (s Store) command(ctx context.Context, args ...string) *exec.Cmd {
	options := []string{"--git-dir", s.Dir}
	for _, setting := range fetchSettings {
		options = append(options, "-c", setting)
	}
	cmd := newCommand(ctx, append(options, args...))
	cmd.Dir = s.Dir
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), namesRepository), "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1")
	if !s.MayPrompt {
		cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0")
	}
	return cmd
}

// namesRepository reports a variable that a hook of another repository may have set.
func namesRepository(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return slices.Contains([]string{
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_DIR", "GIT_GRAFT_FILE", "GIT_INDEX_FILE",
		"GIT_NAMESPACE", "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH", "GIT_SHALLOW_FILE", "GIT_WORK_TREE",
	}, name)
}

// output runs git. If that fails, the error has what git said, on one line.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		said := strings.Join(strings.Fields(string(bytes.ReplaceAll(exit.Stderr, []byte("fatal: "), nil))), " ")
		return "", fault.Errorf("git: %.400s", cmp.Or(withoutLogins(said), exit.Error()))
	}
	return string(out), err
}
