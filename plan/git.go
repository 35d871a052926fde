package plan

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/plugship/plugship/internal/git"

	"github.com/plugship/plugship/internal/fault"
)

// runGit gives the output of a command.
func runGit(ctx context.Context, top string, args ...string) (string, error) {
	cmd := git.Command(ctx, top, args...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", gitFailure(ctx, top, err, complaint.String())
	}
	return string(out), nil
}

// refusePipe gives an error if a file that git would open is a named pipe, since git would wait there for ever.
func refusePipe(file string) error {
	info, err := os.Stat(file)
	isPipe := err == nil && info.Mode()&fs.ModeNamedPipe != 0
	if !isPipe {
		return nil
	}
	problem := fmt.Errorf("%s is a named pipe, on which git would wait for ever", file)
	return fault.Advise(problem, "remove it, or make it a file")
}

// gitFailure prefers git's own words, which usually hold the remedy.
func gitFailure(ctx context.Context, top string, cause error, complaint string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if errors.Is(cause, exec.ErrNotFound) {
		return fault.Advise(
			fmt.Errorf("%s is a git checkout, and git, which says what it holds, is not on PATH", top),
			"install git, or copy the plugin to a folder outside the checkout")
	}
	complaint = strings.Join(strings.Fields(complaint), " ")
	if complaint != "" {
		cause = errors.New(complaint)
	}
	return fault.Advise(
		fmt.Errorf("git cannot say what the checkout %s holds: %w", top, cause),
		"make git status work there, or copy the plugin to a folder outside the checkout")
}

// A gitBatch is a git process that answers any number of questions. It starts at the first one.
//
// Plans that are made at once share it. The lock is held from a question to the end of its answer, so
// answers never mix. After a failure the process is gone, and every later question gets the same error.
type gitBatch struct {
	ctx  context.Context // ends the process
	top  string
	args []string

	lock      sync.Mutex
	cmd       *exec.Cmd
	questions io.WriteCloser
	answers   *bufio.Reader
	complaint bytes.Buffer // read only after the process has ended
	failure   error
}

func newGitBatch(ctx context.Context, top string, args ...string) *gitBatch {
	return &gitBatch{ctx: ctx, top: top, args: args}
}

// ask sends the questions, and calls read, which must consume all of their answers.
func (b *gitBatch) ask(questions string, read func(answers *bufio.Reader) error) error {
	if questions == "" {
		return nil
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	if b.failure != nil {
		return b.failure
	}
	if err := b.exchange(questions, read); err != nil {
		b.stop()
		b.failure = gitFailure(b.ctx, b.top, err, b.complaint.String())
	}
	return b.failure
}

func (b *gitBatch) exchange(questions string, read func(answers *bufio.Reader) error) error {
	if b.cmd == nil {
		if err := b.start(); err != nil {
			return err
		}
	}
	// Git stops reading while its answers are unread, so the writing cannot wait its turn.
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(b.questions, questions)
		written <- err
	}()
	if err := read(b.answers); err != nil {
		return err
	}
	return <-written
}

func (b *gitBatch) start() error {
	cmd := git.Command(b.ctx, b.top, b.args...)
	cmd.Stderr = &b.complaint
	questions, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Cancel = func() error {
		// This frees whoever waits for an answer, even if a wrapper's child holds the pipe open.
		_ = answers.Close()
		return cmd.Process.Kill()
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.cmd = cmd
	b.questions = questions
	b.answers = bufio.NewReader(answers)
	return nil
}

// stop ends the process, if there is one. No question may be under way.
func (b *gitBatch) stop() {
	if b.cmd == nil {
		return
	}
	_ = b.questions.Close()
	_, _ = io.Copy(io.Discard, b.answers)
	// The status says nothing: check-ignore exits 1 if it found no path to be ignored.
	_ = b.cmd.Wait()
	b.cmd = nil
}

// readFields reads that many fields of an answer, each of which ends with a zero byte.
func readFields(answers *bufio.Reader, count int) ([]string, error) {
	fields := make([]string, count)
	for i := range fields {
		field, err := answers.ReadString(0)
		if err != nil {
			return nil, err
		}
		fields[i] = strings.TrimSuffix(field, "\x00")
	}
	return fields, nil
}
