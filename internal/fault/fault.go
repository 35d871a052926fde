// Package fault holds the kinds of error that callers branch on. Every package
// marks its errors with them, and the command turns them into exit codes.
package fault

import (
	"errors"
	"fmt"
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

// New is [fmt.Errorf] for an error that also matches kind, whose own text stays out of the message.
func New(kind error, format string, args ...any) error {
	return &marked{kind, fmt.Errorf(format, args...)}
}

type marked struct {
	kind error
	error
}

func (m *marked) Unwrap() []error { return []error{m.kind, m.error} }
