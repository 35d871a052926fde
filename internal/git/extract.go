package git

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
)

// A treeEntry is one file, link or submodule of a commit.
type treeEntry struct {
	path   string
	size   int64
	isLink bool
}

// Extract makes top a checkout of a commit, with the files in those slash-separated folders.
// It runs no hook and no filter, and no link in it leads out of it. It needs the store for as long as git is run in it.
func (s Store) Extract(ctx context.Context, commit string, folders []string, top string) error {
	all, err := s.list(ctx, commit)
	if err != nil {
		return err
	}
	needed := entriesNeeded(all, folders)
	if err := s.checkLimits(needed); err != nil {
		return err
	}
	// A checkout on any system is to have the same bytes and modes, and planning makes up for what a disk cannot hold.
	hasUnixFiles := runtime.GOOS != "windows"
	settings := "[core]\nautocrlf = false\neol = lf\nprotectNTFS = true\nprotectHFS = true\n" +
		fmt.Sprintf("symlinks = %t\nfileMode = %[1]t\n", hasUnixFiles)
	alternates := filepath.ToSlash(filepath.Join(s.Dir, "objects")) + "\n"
	files := map[string]string{"config": settings, "objects/info/alternates": alternates}
	if err := writeRepository(filepath.Join(top, ".git"), files); err != nil {
		return err
	}
	if _, err := output(unconfigured(ctx, top, "read-tree", commit)); err != nil {
		return err
	}
	paths := make([]string, len(needed))
	for i, entry := range needed {
		paths[i] = entry.path
	}
	checkout := unconfigured(ctx, top, "checkout-index", "--force", "-z", "--stdin")
	checkout.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
	if _, err := output(checkout); err != nil {
		return err
	}
	return disarmLinks(top, needed)
}

// unconfigured runs git with none of the user's settings, so that no filter which the commit names is defined.
func unconfigured(ctx context.Context, top string, args ...string) *exec.Cmd {
	cmd := Command(ctx, top, args...)
	isSetting := func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "GIT_CONFIG") }
	// A git too old for the first of these finds the user's settings through the last two.
	cmd.Env = append(slices.DeleteFunc(cmd.Env, isSetting),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull)
	return cmd
}

// list stops early, since a few objects that refer to each other can stand for billions of files.
func (s Store) list(ctx context.Context, commit string) (entries []treeEntry, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := s.command(ctx, "ls-tree", "-r", "-l", "-z", commit)
	listing, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// A plugin may be a small part of a large repository.
	most := 10 * s.Limits.OrDefault().MaxFiles
	reader := bufio.NewReader(listing)
	for len(entries) <= most {
		line, readErr := reader.ReadString(0)
		if readErr != nil {
			break
		}
		about, path, _ := strings.Cut(strings.TrimSuffix(line, "\x00"), "\t")
		// The size is the last field, and a dash for a submodule.
		size, _ := strconv.ParseInt(about[strings.LastIndexByte(about, ' ')+1:], 10, 64)
		entries = append(entries, treeEntry{path: path, size: size, isLink: strings.HasPrefix(about, "120000")})
	}
	if len(entries) > most {
		stop()
		_ = cmd.Wait()
		return nil, tooLarge(s.shown(), text.Count(most, "file"), "--max-files")
	}
	if err := cmd.Wait(); err != nil {
		const format = "the cache's copy of %s cannot be read: %w; plugship cache prune deletes it"
		return nil, fmt.Errorf(format, s.shown(), err)
	}
	return entries, nil
}

// entriesNeeded gives those in the folders. If a link is among them or on the way, it may lead to any.
func entriesNeeded(all []treeEntry, folders []string) []treeEntry {
	var needed []treeEntry
	for _, entry := range all {
		isNeeded := slices.ContainsFunc(folders, func(folder string) bool {
			isOnTheWay := strings.HasPrefix(folder+"/", entry.path+"/")
			return folder == "." || strings.HasPrefix(entry.path, folder+"/") || isOnTheWay
		})
		if isNeeded && entry.isLink {
			return all
		}
		if isNeeded {
			needed = append(needed, entry)
		}
	}
	return needed
}

func (s Store) checkLimits(entries []treeEntry) error {
	limits := s.Limits.OrDefault()
	if len(entries) > limits.MaxFiles {
		return tooLarge(s.shown(), text.Count(limits.MaxFiles, "file"), "--max-files")
	}
	left := limits.MaxSize
	for _, entry := range entries {
		if left -= entry.size; left < 0 {
			return tooLarge(s.shown(), text.Size(limits.MaxSize), "--max-size")
		}
	}
	return nil
}

// disarmLinks turns each link that does not lead to the commit's own files into a file with its text, as git
// does where there are no links. So nothing that reads the checkout can be led out of it.
func disarmLinks(top string, entries []treeEntry) error {
	for _, entry := range entries {
		if !entry.isLink {
			continue
		}
		link := filepath.Join(top, filepath.FromSlash(entry.path))
		written, notLink := os.Readlink(link)
		target, err := filepath.EvalSymlinks(link)
		isInGit := portable.Inside(filepath.Join(top, ".git"), target)
		staysInside := err == nil && portable.Inside(top, target) && !isInGit
		if notLink != nil || staysInside {
			continue
		}
		if err := os.Remove(link); err != nil {
			return err
		}
		if err := os.WriteFile(link, []byte(written), 0o600); err != nil {
			return err
		}
	}
	return nil
}
