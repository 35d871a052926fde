package fault_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/plugship/plugship/internal/fault"
)

func TestOnlyOurOwnTextStartsALine(t *testing.T) {
	const value = "a\nb"
	system := &fs.PathError{Op: "open", Path: value, Err: fs.ErrNotExist}
	advised := fault.Advise(system, "try %s", value)
	for want, err := range map[string]error{
		`a\nb "a\nb" [a\nb]` + "\n  c":                 fault.New(fault.Usage, "%s %q %v\n  c", value, value, []string{value}),
		`a\nb` + "\n  c":                               fault.Errorf("%s", fault.Lines{value, "c"}),
		`x: open a\nb: file does not exist`:            fault.Errorf("x: %w", system),
		`"ann:[reda`:                                   fault.Errorf(`"%.9s`, "ann:hunter2@example.com"),
		"open a\\nb: file does not exist\n  try a\\nb": advised,
	} {
		if err.Error() != want || fault.Message(err) != want {
			t.Errorf("got %q and %q, want %q", err, fault.Message(err), want)
		}
	}
	foreign := fmt.Errorf("%s: %w", value, errors.Join(advised, errors.New("a\nhttp://ann:hunter2@proxy")))
	want := "a\\nb: open a\\nb: file does not exist\n  try a\\nb\na\\nhttp://ann:[redacted]@proxy"
	if got := fault.Message(foreign); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCausesStayReachable(t *testing.T) {
	err := fault.New(fault.Usage, "%w, not %s", &fs.PathError{Err: fs.ErrNotExist}, fs.ErrClosed)
	if !errors.Is(err, fault.Usage) || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrClosed) {
		t.Errorf("%v has the wrong causes", err)
	}
}
