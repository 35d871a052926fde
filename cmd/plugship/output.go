package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/secret"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/verify"
)

// result prints a command's result: value with --json, else whatever show prints.
func result[T any](a *app, value T, show func()) error {
	return printResult(a, value, secret.Redact, show)
}

// exactResult is [result] for what a program consumes, such as a path to open or a command to start.
// Its JSON is not redacted, and show prints with [app.printExact] or [app.exactTable].
func exactResult[T any](a *app, value T, show func()) error {
	return printResult(a, value, func(s string) string { return s }, show)
}

func printResult[T any](a *app, value T, redact func(string) string, show func()) error {
	a.progress.stop()
	if a.json {
		return printJSON(a.stdout, value, redact)
	}
	show()
	return nil
}

// printf writes one line of a result to stdout.
func (a *app) printf(format string, args ...any) {
	a.printExact(secret.Redact(fmt.Sprintf(format, args...)))
}

// printExact writes one line of a result to stdout, escaped but not redacted.
func (a *app) printExact(line string) { fmt.Fprintln(a.stdout, escape.Line(line)) }

// printAnnotation writes a command for GitHub's runner, which nothing else may do.
func (a *app) printAnnotation(command string) {
	fmt.Fprintln(a.stdout, escape.Annotation(secret.Redact(command)))
}

// printText writes several lines of a result to stdout. Unlike printf, it keeps their line breaks.
func (a *app) printText(s string) {
	s = strings.ReplaceAll(s, "\r\n", "\n")
	s = strings.TrimSuffix(s, "\n")
	fmt.Fprintln(a.stdout, escape.Log(secret.Redact(s)))
}

// notef writes one line for the person at the terminal to stderr.
func (a *app) notef(format string, args ...any) {
	a.progress.stop()
	fmt.Fprintln(a.stderr, escape.Line(secret.Redact(fmt.Sprintf(format, args...))))
}

// A filteredWriter passes each write through a filter, so each must be of whole lines.
type filteredWriter struct {
	io.Writer
	filter func(string) string
}

func (w filteredWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.Writer, w.filter(string(p)))
	return len(p), err
}

// safeLog guards a stream that others write to as well, such as the request log.
func safeLog(w io.Writer) io.Writer {
	return filteredWriter{w, func(s string) string { return escape.Log(secret.Redact(s)) }}
}

// notify passes on the library's notices, which may come from any goroutine. Each is shown once.
func (a *app) notify(message string) {
	if _, isRepeat := a.notified.LoadOrStore(message, true); !isRepeat {
		a.notef("note: %s", message)
	}
}

// A checkedWriter remembers the first write that failed, so that no command has to check each line that it prints.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("cannot write the result: %w", err)
	}
	return n, err
}

func (a *app) warnf(format string, args ...any) { a.notef("warning: "+format, args...) }

// table prints rows in aligned columns, under a header if there is one. With no rows it prints nothing.
func (a *app) table(header string, rows [][]string) {
	redacted := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			redacted[i] = append(redacted[i], secret.Redact(cell))
		}
	}
	a.exactTable(header, redacted)
}

// exactTable is [app.table] with nothing redacted.
func (a *app) exactTable(header string, rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	if header != "" && len(rows) > 0 {
		fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape.Line(cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	w.Flush()
	fmt.Fprint(a.stdout, escape.Log(aligned.String()))
}

// report prints an error, which may run over several lines.
func (a *app) report(err error) {
	a.progress.stop()
	if err != nil && err.Error() != "" {
		fmt.Fprintln(a.stderr, "plugship:", fault.Message(err))
	}
}

func (a *app) warnOf(findings plugin.Findings) {
	for _, finding := range findings {
		a.notef("%s", finding)
	}
}

// noteAbout says what finding or pulling a plugin brought to light.
func (a *app) noteAbout(found *plugship.Located) {
	for _, note := range found.Notes {
		a.warnf("%s", note)
	}
	if len(found.Repaired) > 0 {
		a.warnf("%s was damaged, and is restored: %s", found.Root, text.Count(len(found.Repaired), "file"))
	}
	a.noteSetAside(found.SetAside)
}

func (a *app) showNotes(notes []string) {
	for _, note := range notes {
		a.notef("note: %s", note)
	}
}

func (a *app) noteSetAside(paths []string) {
	for _, path := range paths {
		a.notef("set aside: %s", path)
	}
}

func release(name, version string) string { return strings.TrimSpace(name + " " + version) }

func identities(signers []verify.Identity) string { return namedIdentities(signers, nil) }

func namedIdentities(signers []verify.Identity, names verify.Names) string {
	labels := make([]string, len(signers))
	for i, id := range signers {
		labels[i] = names.Label(id)
	}
	return strings.Join(labels, ", ")
}

func signedByNames(signers []verify.Identity, names verify.Names) string {
	if len(signers) == 0 {
		return "not verified"
	}
	return "signed by " + namedIdentities(signers, names)
}

func status(s plugship.Status, dryRun bool) string {
	isChange := s == plugship.Published || s == plugship.Signed
	if dryRun && isChange {
		return "would be " + string(s)
	}
	return string(s)
}

// would marks the report of a dry run.
func would(dryRun bool) string {
	if dryRun {
		return "dry run: "
	}
	return ""
}

// printValue prints a result that is one value: a line, or with --json an object with that key.
func (a *app) printValue(key, value string) error {
	return result(a, map[string]string{key: value}, func() { a.printf("%s", value) })
}
