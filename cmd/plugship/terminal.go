package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

var errNoTerminal = errors.New("there is no terminal to ask at")

// askSecret reads a line without showing it, and gives the terminal back if it is interrupted.
func (a *app) askSecret(ctx context.Context, prompt string) ([]byte, error) {
	state, err := term.GetState(int(a.stdin.Fd()))
	if err != nil {
		return nil, errNoTerminal
	}
	fmt.Fprint(a.stderr, prompt)
	defer fmt.Fprintln(a.stderr)
	// A read from the terminal cannot be cancelled, so it has a goroutine of its own. The secret is
	// looked at only after that has sent its result. After an interrupt nobody looks at it, and the
	// channel has room for the result, so the goroutine never blocks on it.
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
		restoreErr := term.Restore(int(a.stdin.Fd()), state)
		return nil, errors.Join(ctx.Err(), restoreErr)
	}
}

// askYes takes anything but a whole line of y or yes for a no, as it does the end of the input.
func (a *app) askYes(ctx context.Context, question string) (bool, error) {
	fmt.Fprint(a.stderr, question+" [y/N] ")
	// As in askSecret, the read cannot be cancelled, and the channel has room for an answer that nobody waits for.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- line
	}()
	var line string
	select {
	case line = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(line, "\n") {
		fmt.Fprintln(a.stderr)
		return false, ctx.Err()
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes", nil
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
		}
		if err != nil {
			return nil, err
		}
		if !confirm {
			return password, nil
		}
		again, err := a.askSecret(ctx, "The same again: ")
		if err != nil {
			return nil, err
		}
		if string(again) != string(password) {
			return nil, errors.New("the passwords differ")
		}
		return password, nil
	}
}
