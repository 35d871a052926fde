package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// progress is one bar for all transfers. It appears only once they have taken a while, and has no colour.
type progress struct {
	mu          sync.Mutex
	total, done int64
	started     time.Time
	display     *mpb.Progress
	bar         *mpb.Bar
	stopped     bool
}

func (p *progress) Expect(bytes int64)  { p.add(bytes, 0) }
func (p *progress) Advance(bytes int64) { p.add(0, bytes) }

func (p *progress) add(total, done int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total, p.done = p.total+total, p.done+done; p.started.IsZero() {
		p.started = time.Now()
	}
	if p.stopped || time.Since(p.started) < 300*time.Millisecond {
		return
	} else if p.bar == nil {
		p.display = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
		p.bar = p.display.AddBar(0, mpb.AppendDecorators(decor.CountersKibiByte("% .1f / % .1f")))
	}
	p.bar.SetTotal(p.total, false)
	p.bar.SetCurrent(p.done)
}

// stop clears the bar, if there is one.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil && !p.stopped {
		p.stopped = true
		p.bar.Abort(true)
		p.display.Wait()
	}
}

var errNoTerminal = errors.New("there is no terminal to ask at")

// askSecret reads a line without showing it, and gives the terminal back if it is interrupted.
func (a *app) askSecret(ctx context.Context, prompt string) ([]byte, error) {
	state, err := term.GetState(int(a.stdin.Fd()))
	if err != nil {
		return nil, errNoTerminal
	}
	fmt.Fprint(a.stderr, prompt)
	defer fmt.Fprintln(a.stderr)
	var secret []byte
	read := make(chan error, 1)
	go func() {
		var err error
		secret, err = term.ReadPassword(int(a.stdin.Fd()))
		read <- err
	}()
	select {
	case err := <-read:
		return secret, err
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), term.Restore(int(a.stdin.Fd()), state))
	}
}

// keyPassword takes COSIGN_PASSWORD, or else asks: twice for a new key.
func (a *app) keyPassword(ctx context.Context, confirm bool) func() ([]byte, error) {
	return func() ([]byte, error) {
		if password, set := os.LookupEnv("COSIGN_PASSWORD"); set {
			return []byte(password), nil
		}
		password, err := a.askSecret(ctx, "Password for the key: ")
		if errors.Is(err, errNoTerminal) {
			return nil, fmt.Errorf("the key needs a password, and %w; set COSIGN_PASSWORD", err)
		} else if err != nil || !confirm {
			return password, err
		}
		again, err := a.askSecret(ctx, "The same again: ")
		if err == nil && string(again) != string(password) {
			err = errors.New("the passwords differ")
		}
		return password, err
	}
}
