package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
)

// TopAround gives the top of the nearest working tree that holds dir, or is empty.
func TopAround(dir string) string {
	for !IsTop(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
	return dir
}

// IsTop reports the top of a working tree, even a damaged one. In a worktree or a submodule,
// .git is a file. A folder of that name with neither a HEAD nor an index tracks nothing.
func IsTop(dir string) bool {
	dotGit := filepath.Join(dir, ".git")
	info, err := os.Stat(dotGit)
	if err != nil {
		return false
	}
	return !info.IsDir() || exists(filepath.Join(dotGit, "HEAD")) || exists(filepath.Join(dotGit, "index"))
}

// CommonDir gives the folder that holds a repository's info/exclude. In a worktree or a
// submodule, .git is a file that points to the real folder. A worktree's folder points in
// turn to the one that all worktrees share.
func CommonDir(top string) string {
	dir := filepath.Join(top, ".git")
	if target := readPointer(dir); target != "" {
		dir = target
	}
	if target := readPointer(filepath.Join(dir, "commondir")); target != "" {
		dir = target
	}
	return dir
}

// readPointer gives the path that one of git's pointer files holds, or is empty if there is no such file.
func readPointer(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := os.ReadFile(file)
	target := strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:"))
	if target == "" {
		return ""
	}
	return text.From(filepath.Dir(file), target)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A Checkout is a working tree.
type Checkout struct {
	Top string
	// MainTop is the top of the repository's main working tree. It is Top unless this is a linked worktree.
	MainTop string
}

// CheckoutAround gives the nearest checkout that holds dir. It is zero if there is none.
func CheckoutAround(dir string) Checkout {
	top := TopAround(dir)
	if top == "" {
		return Checkout{}
	}
	common, err := portable.Resolve(CommonDir(top))
	// A .git file can point anywhere, and only a repository is written to.
	if err != nil || !exists(filepath.Join(common, "HEAD")) {
		return Checkout{}
	}
	c := Checkout{Top: top, MainTop: top}
	if filepath.Base(common) == ".git" {
		c.MainTop = filepath.Dir(common)
	}
	return c
}

// ExcludeFile is the file of ignore rules that all worktrees share, and that is never committed.
func (c Checkout) ExcludeFile() string { return filepath.Join(CommonDir(c.Top), "info", "exclude") }

// Tracked gives those of the files that git tracks. Without a git that can say, it gives none.
func (c Checkout) Tracked(ctx context.Context, files []string) map[string]bool {
	tracked := map[string]bool{}
	if len(files) == 0 {
		return tracked
	}
	// An edit through a link changes its target, so that is what counts.
	targets := make([]string, len(files))
	for i, file := range files {
		targets[i] = file
		if resolved, err := portable.Resolve(file); err == nil && portable.Inside(c.Top, resolved) {
			targets[i] = resolved
		}
	}
	args := append([]string{"--literal-pathspecs", "ls-files", "-z", "--"}, targets...)
	listing, err := Command(ctx, c.Top, args...).Output()
	if err != nil {
		return tracked
	}
	for name := range strings.SplitSeq(string(listing), "\x00") {
		for i, target := range targets {
			if target == filepath.Join(c.Top, filepath.FromSlash(name)) {
				tracked[files[i]] = true
			}
		}
	}
	return tracked
}
