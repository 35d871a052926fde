package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/plugship/plugship"
)

func projectFlags(cmd *cobra.Command, opts *plugship.ProjectOptions) {
	cmd.Flags().BoolVar(&opts.Global, "global", false, "use the user's own list, in place of the project's")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only show what would change")
	cmd.PreRun = func(*cobra.Command, []string) { opts.Launcher = launcher() }
}

// launcher prefers this program's place on PATH, which outlasts an upgrade, to the file that a link there points to.
func launcher() string {
	self, _ := os.Executable()
	onPath, _ := exec.LookPath("plugship")
	if filepath.IsAbs(onPath) && isSameFile(self, onPath) {
		return onPath
	}
	return self
}

func isSameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
