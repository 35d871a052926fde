// Package fault holds the kinds of error that callers branch on. Every package
// marks its errors with them, and the command turns them into exit codes.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// The kinds. An error of none of them is a plain failure.
var (
	NotFound  = errors.New("not found")
	Invalid   = errors.New("invalid")
	Tampered  = errors.New("failed an integrity check")
	Untrusted = errors.New("refused by trust policy")
	Conflict  = errors.New("conflicts with what is published")
	Usage     = errors.New("bad argument")
)

// New is [Errorf] for an error that also matches kind, whose own text stays out of the message.
func New(kind error, format string, args ...any) error {
	return &marked{kind, Errorf(format, args...)}
}

type marked struct {
	kind error
	error
}

func (m *marked) Unwrap() []error { return []error{m.kind, m.error} }
func (m *marked) HasSafeLines()   {}

// Advice is an error with its remedy. The remedy names the command's flags, so a program that
// embeds the library may prefer to show the problem alone.
type Advice struct {
	Problem error
	Remedy  string
}

// Advise adds a remedy to an error. It takes its arguments as [Errorf] does.
func Advise(problem error, format string, args ...any) error {
	return &Advice{Problem: problem, Remedy: Errorf(format, args...).Error()}
}

func (a *Advice) Error() string { return Message(a.Problem) + "\n  " + a.Remedy }

// HasSafeLines makes it [Multiline].
func (a *Advice) HasSafeLines() {}

// Unwrap gives the problem.
func (a *Advice) Unwrap() error { return a.Problem }

// A Subject is something that an error can be about.
type Subject interface {
	fmt.Stringer
	// Name is the subject without its details, such as a reference without its tag.
	Name() string
}

// About starts an error's message with its subject, unless that would say it twice.
func About(subject Subject, err error) error {
	if err == nil || strings.HasPrefix(err.Error(), subject.Name()) {
		return err
	}
	return Errorf("%s: %w", subject, err)
}

// OneLine gives an error's message for a note, which is a single line.
func OneLine(err error) string {
	return strings.NewReplacer("\n  ", "; ", "\n", "; ").Replace(Message(err))
}

// FirstLine gives an error without the remedy or the details that follow it.
func FirstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
