package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/plugship/plugship/internal/text"
)

// result prints a command's result: value with --json, else whatever show prints.
// Slices in value must not be nil, since lists are [] and never null.
func (a *app) result(value any, show func()) error {
	if !a.json {
		show()
		return nil
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := a.stdout.Write(out.Bytes())
	return err
}

// printf writes one line of a result to stdout. Control characters in it are escaped.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.stdout, text.Line(fmt.Sprintf(format, args...)))
}

// notef writes one line for the person at the terminal to stderr. Control characters in it are escaped.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, text.Line(fmt.Sprintf(format, args...)))
}

func (a *app) warnf(format string, args ...any) { a.notef("warning: "+format, args...) }

// table prints rows in aligned columns.
func (a *app) table(rows [][]string) {
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Line(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
}

// report prints an error, which may run over several lines.
func (a *app) report(err error) {
	if err != nil && err.Error() != "" {
		fmt.Fprintln(a.stderr, "plugship:", text.Block(err.Error()))
	}
}
