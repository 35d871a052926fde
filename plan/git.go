package plan

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/text"
)

// An ignoreFile holds rules for paths from the folder appliesTo.
type ignoreFile struct{ path, appliesTo string }

// outerIgnoreFiles lists git's ignore files outside root, weakest first.
func outerIgnoreFiles(root string) []ignoreFile {
	var parents []ignoreFile
	top := root
	for ; !exists(filepath.Join(top, ".git")); top = filepath.Dir(top) {
		if filepath.Dir(top) == top {
			return []ignoreFile{{globalIgnoreFile(root), root}}
		}
		parents = append(parents, ignoreFile{filepath.Join(filepath.Dir(top), ".gitignore"), filepath.Dir(top)})
	}
	slices.Reverse(parents)
	// In a worktree or a submodule .git is a file that points to the real folder, which may point on.
	gitDir := filepath.Join(top, ".git")
	gitDir = cmp.Or(readPointer(gitDir), gitDir)
	gitDir = cmp.Or(readPointer(filepath.Join(gitDir, "commondir")), gitDir)
	return append([]ignoreFile{{globalIgnoreFile(top), top}, {filepath.Join(gitDir, "info", "exclude"), top}}, parents...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func readPointer(file string) string {
	data, _ := os.ReadFile(file)
	return from(filepath.Dir(file), strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:")))
}

// from is empty for a path that git left unset.
func from(dir, path string) string {
	if path == "" {
		return ""
	}
	return text.From(dir, path)
}

// globalIgnoreFile asks git, whose settings may come from many files, and otherwise takes its default.
func globalIgnoreFile(dir string) string {
	home, _ := os.UserHomeDir()
	usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
	return cmp.Or(from(dir, strings.TrimSpace(git(dir, "config", "--path", "core.excludesFile"))), usual)
}

func executablesInGit(root string) map[string]bool {
	executable := map[string]bool{}
	for entry := range strings.SplitSeq(git(root, "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z"), "\x00") {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "100755") {
			executable[name] = true
		}
	}
	return executable
}

// git gives a command's output, which is empty if it fails or git is not installed.
func git(dir string, args ...string) string {
	out, _ := exec.Command("git", append([]string{"-C", dir}, args...)...).Output()
	return string(out)
}
