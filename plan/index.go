package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// The modes of git's index, other than that of a plain file.
const (
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// An index is what git tracks, sorted by path.
type index []indexEntry

type indexEntry struct {
	path      string // slash-separated, from the top of the repository
	mode      string
	object    string // the blob's name, or a submodule's commit
	sparse    bool   // whether a sparse checkout leaves it out
	unmerged  bool
	unwatched bool // whether git status passes over its edits, as skip-worktree and assume-unchanged make it
}

func readIndex(ctx context.Context, top string) (index, error) {
	listing, err := runGit(ctx, top, "ls-files", "--stage", "-v", "-z")
	if err != nil {
		return nil, err
	}
	var entries index
	// Each line is "TAG MODE OBJECT STAGE", a tab and the path.
	for line := range strings.SplitSeq(listing, "\x00") {
		if line == "" {
			continue
		}
		details, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(details)
		if len(fields) != 4 {
			return nil, fmt.Errorf("git ls-files in %s gave %.100q, which is not an entry of an index", top, line)
		}
		isAssumedUnchanged := fields[0] == strings.ToLower(fields[0])
		entries = append(entries, indexEntry{
			path:      name,
			mode:      fields[1],
			object:    fields[2],
			sparse:    strings.EqualFold(fields[0], "S"),
			unwatched: fields[0] == "S" || isAssumedUnchanged,
			unmerged:  fields[3] != "0",
		})
	}
	return entries, nil
}

// find gives nil for a folder, and for what is not tracked.
func (x index) find(name string) *indexEntry {
	at, found := search(x, name)
	if !found {
		return nil
	}
	return &x[at]
}

// names lists the tracked files and folders that are directly in a folder, sorted.
func (x index) names(dir string) []string {
	var names []string
	for _, entry := range under(x, dir) {
		name, _, _ := strings.Cut(strings.TrimPrefix(entry.path, dir+"/"), "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
