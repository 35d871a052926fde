package plan

import (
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
	path     string // slash-separated, from the top of the repository
	mode     string
	object   string // the blob's name, or a submodule's commit
	sparse   bool   // whether a sparse checkout leaves it out
	unmerged bool
}

func readIndex(top string) (index, error) {
	listing, err := runGit(top, "ls-files", "--stage", "-t", "-z")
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
		entries = append(entries, indexEntry{
			path:     name,
			mode:     fields[1],
			object:   fields[2],
			sparse:   fields[0] == "S",
			unmerged: fields[3] != "0",
		})
	}
	return entries, nil
}

// search gives the position of the first entry that does not sort before name.
func (x index) search(name string) (int, bool) {
	return slices.BinarySearchFunc(x, name, func(e indexEntry, name string) int {
		return strings.Compare(e.path, name)
	})
}

// find gives nil for a folder, and for what is not tracked.
func (x index) find(name string) *indexEntry {
	at, found := x.search(name)
	if !found {
		return nil
	}
	return &x[at]
}

// under gives the entries below a folder.
func (x index) under(dir string) index {
	if dir == "." {
		return x
	}
	first, _ := x.search(dir + "/")
	// The digit zero is the byte after the slash.
	end, _ := x.search(dir + "0")
	return x[first:end]
}

// names lists the tracked files and folders that are directly in a folder, sorted.
func (x index) names(dir string) []string {
	var names []string
	for _, entry := range x.under(dir) {
		name, _, _ := strings.Cut(strings.TrimPrefix(entry.path, dir+"/"), "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
