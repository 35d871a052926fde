package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/text"
)

// A Level says how much a [Finding] matters.
type Level string

// An error stops a plugin from being packed; a warning does not.
const (
	Error   Level = "error"
	Warning Level = "warning"
)

// A Finding is one broken rule, with its place and its remedy.
type Finding struct {
	Level   Level  `json:"level"`
	Rule    string `json:"rule"`
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`

	// Clients are the lowercase names of the clients that the finding says will refuse
	// or skip something, such as "codex".
	Clients []string `json:"-"`

	cause error // what a ValidationError unwraps to; nil stands for ErrInvalid
}

// String gives the finding on one line, with control characters escaped.
func (f Finding) String() string {
	place := f.File
	if f.Line > 0 {
		place += fmt.Sprintf(":%d", f.Line)
	}
	if f.Field != "" {
		place += ": " + f.Field
	}
	return text.Line(fmt.Sprintf("%s: %s; %s [%s]", place, f.Message, f.Fix, f.Rule))
}

// Findings are what a check found.
type Findings []Finding

// Err is a [*ValidationError] of the errors, and with strict of the warnings too. It is nil if there are none.
func (all Findings) Err(strict bool) error {
	var stopping Findings
	for _, f := range all {
		if strict || f.Level == Error {
			stopping = append(stopping, f)
		}
	}
	if len(stopping) == 0 {
		return nil
	}
	return &ValidationError{Findings: stopping}
}

func (all Findings) asWarnings() Findings {
	all = slices.Clone(all)
	for i := range all {
		all[i].Level = Warning
	}
	return all
}

// A ValidationError holds the findings that stop a plugin or a document from being used.
// It matches [ErrTampered] if a hash differs, and [ErrInvalid] for anything else.
type ValidationError struct{ Findings Findings }

func (e *ValidationError) Error() string {
	if len(e.Findings) == 1 {
		return e.Findings[0].String()
	}
	lines := []string{text.Count(len(e.Findings), "problem") + ":"}
	for _, f := range e.Findings {
		lines = append(lines, "  "+f.String())
	}
	return strings.Join(lines, "\n")
}

// HasSafeLines says that the line breaks in the message are its own, and come from no plugin.
func (e *ValidationError) HasSafeLines() {}

func (e *ValidationError) Unwrap() []error {
	causes := make([]error, len(e.Findings))
	for i, f := range e.Findings {
		causes[i] = f.cause
		if f.cause == nil {
			causes[i] = ErrInvalid
		}
	}
	return causes
}
