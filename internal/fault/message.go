package fault

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/secret"
)

// Errorf is [fmt.Errorf] for a message that is safe to show. Only the format and [Lines] can
// start a new line, and no argument shows a secret or holds an invisible character.
func Errorf(format string, args ...any) error {
	if false {
		// This call lets go vet check the formats of callers.
		_ = fmt.Errorf(format, args...)
	}
	guarded := make([]any, len(args))
	for i, arg := range args {
		guarded[i] = guard(arg)
	}
	made := &formatted{message: fmt.Errorf(format, guarded...).Error()}
	// The causes are the caller's own errors, and not their guards.
	made.cause = fmt.Errorf(format, args...)
	return made
}

type formatted struct {
	message string
	cause   error
}

func (f *formatted) Error() string { return f.message }
func (f *formatted) HasSafeLines() {}

func (f *formatted) Unwrap() []error { return causesOf(f.cause) }

// Lines are an argument of [Errorf] that takes several lines of the message, indented after the first.
type Lines []string

func (l Lines) String() string {
	safe := make([]string, len(l))
	for i, line := range l {
		safe[i] = safeLine(line)
	}
	return strings.Join(safe, "\n  ")
}

// A Multiline error has escaped every value in its message, so the line breaks in that are its own.
type Multiline interface {
	error
	HasSafeLines()
}

// Message gives an error's message, safe to show whoever made the error. The only line breaks
// that it keeps are those of a [Multiline] error and those between joined errors.
func Message(err error) string {
	message := err.Error()
	if _, isSafe := err.(Multiline); isSafe { //nolint:errorlint // What wraps a safe error need not be safe.
		return secret.RedactError(message)
	}
	if !strings.Contains(message, "\n") {
		return safeLine(message)
	}
	causes := causesOf(err)
	isJoin := len(causes) > 0 && message == errors.Join(causes...).Error()
	var out strings.Builder
	for _, cause := range causes {
		before, after, isQuoted := strings.Cut(message, cause.Error())
		if !isQuoted {
			continue
		}
		if !isJoin {
			before = safeLine(before)
		}
		out.WriteString(before + Message(cause))
		message = after
	}
	return out.String() + safeLine(message)
}

func causesOf(err error) []error {
	switch wrapper := err.(type) { //nolint:errorlint // Only the error's own causes are wanted.
	case interface{ Unwrap() []error }:
		return wrapper.Unwrap()
	case interface{ Unwrap() error }:
		if cause := wrapper.Unwrap(); cause != nil {
			return []error{cause}
		}
	}
	return nil
}

func safeLine(s string) string { return escape.Line(secret.RedactError(s)) }

func guard(arg any) any {
	switch arg := arg.(type) {
	case nil, int, Lines:
		// A width is an int, and must stay one.
		return arg
	case error:
		return errors.New(Message(arg))
	case string:
		// The secret goes first, since a verb such as %.100q could cut it off from what marks it.
		return guardedValue{secret.RedactError(arg)}
	}
	return guardedValue{arg}
}

// A guardedValue is escaped after it is formatted, so that %q does not escape it twice.
type guardedValue struct{ value any }

func (g guardedValue) Format(out fmt.State, verb rune) {
	_, _ = io.WriteString(out, safeLine(fmt.Sprintf(fmt.FormatString(out, verb), g.value)))
}
