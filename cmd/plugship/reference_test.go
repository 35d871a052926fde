package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plugship/plugship/internal/must"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func flagTable(flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		if !f.Hidden {
			fmt.Fprintf(&rows, "| `%s` | %s |\n", strings.TrimSpace("--"+f.Name+" "+value), usage)
		}
	})
	if rows.Len() == 0 {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + rows.String()
}

func describe(t *testing.T, page *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		about := strings.TrimSpace(cmd.Short + ".\n\n" + cmd.Long)
		example := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
		fmt.Fprintf(page, "\n## `%s %s`\n\n%s\n\n```sh\n%s\n```\n%s", parent.CommandPath(), cmd.Use, about, example, flagTable(cmd.NonInheritedFlags()))
		describe(t, page, cmd)
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/commands.md"
	root, page := newApp().rootCommand(), new(strings.Builder)
	page.WriteString("# Commands\n\nThis page is generated from the commands' own help. `plugship completion --help` sets up a shell.\nEvery command takes these flags.\n")
	page.WriteString(flagTable(root.PersistentFlags()))
	describe(t, page, root)
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(must.Get(os.ReadFile(path))) != page.String() {
		t.Error("docs/commands.md is out of date; run: go test ./cmd/plugship -update")
	}
}
