package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/text"
)

// folder gives a command's optional DIR argument.
func folder(args []string) string {
	if len(args) == 0 || args[0] == "" {
		return "."
	}
	return args[0]
}

// completePlugins offers the names of what is cached or linked.
func (a *app) completePlugins(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	client, err := plugship.New(a.options)
	if err != nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	all, _ := client.List()
	var names []cobra.Completion
	for _, found := range all {
		names = append(names, text.Line(found.Name))
	}
	return slices.Compact(names), cobra.ShellCompDirectiveDefault
}
