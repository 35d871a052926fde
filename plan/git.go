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

// An ignoreFile is a file of git's ignore rules.
type ignoreFile struct {
	path      string
	appliesTo string // the folder from which its rules count paths
}

// outerIgnoreFiles lists git's ignore files outside root, weakest first.
func outerIgnoreFiles(root string) []ignoreFile {
	var parents []ignoreFile
	top := root
	for !exists(filepath.Join(top, ".git")) {
		parent := filepath.Dir(top)
		if parent == top {
			// Outside a repository, the .gitignore files above root do not count.
			return []ignoreFile{{path: globalIgnoreFile(root), appliesTo: root}}
		}
		parents = append(parents, ignoreFile{path: filepath.Join(parent, ".gitignore"), appliesTo: parent})
		top = parent
	}
	slices.Reverse(parents)
	files := []ignoreFile{
		{path: globalIgnoreFile(top), appliesTo: top},
		{path: filepath.Join(commonGitDir(top), "info", "exclude"), appliesTo: top},
	}
	return append(files, parents...)
}

// commonGitDir gives the folder that holds a repository's info/exclude. In a worktree or a
// submodule, .git is a file that points to the real folder. A worktree's folder points in
// turn to the one that all worktrees share.
func commonGitDir(top string) string {
	dir := filepath.Join(top, ".git")
	if target := readPointer(dir); target != "" {
		dir = target
	}
	if target := readPointer(filepath.Join(dir, "commondir")); target != "" {
		dir = target
	}
	return dir
}

// isGitMetadata reports whether a slash-separated path is a .git or lies within one.
func isGitMetadata(name string) bool {
	return slices.Contains(strings.Split(name, "/"), ".git")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// readPointer gives the path that one of git's pointer files holds, or is empty if there is no such file.
func readPointer(file string) string {
	data, _ := os.ReadFile(file)
	target := strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:"))
	if target == "" {
		return ""
	}
	return text.From(filepath.Dir(file), target)
}

// globalIgnoreFile asks git, whose settings may come from many files, and otherwise takes its default.
func globalIgnoreFile(dir string) string {
	configured := strings.TrimSpace(git(dir, "config", "--path", "core.excludesFile"))
	if configured != "" {
		return text.From(dir, configured)
	}
	home, _ := os.UserHomeDir()
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	return filepath.Join(configHome, "git", "ignore")
}

// executablesInGit gives the set of files under root that git's index marks as executable.
func executablesInGit(root string) map[string]bool {
	// The monitor is turned off because a repository's settings could name any program for it.
	index := git(root, "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z")
	executable := map[string]bool{}
	// Each entry is "MODE OBJECT STAGE", a tab and the name.
	for entry := range strings.SplitSeq(index, "\x00") {
		details, name, _ := strings.Cut(entry, "\t")
		if strings.HasPrefix(details, "100755") {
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
