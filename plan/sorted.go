package plan

import (
	"slices"
	"strings"
)

// hasPath is an item of a list that is sorted by slash-separated path.
type hasPath interface{ sortPath() string }

func (f File) sortPath() string       { return f.Target }
func (e indexEntry) sortPath() string { return e.path }

// search gives the position of the first item that does not sort before name, and whether it has that name.
func search[List ~[]Item, Item hasPath](list List, name string) (int, bool) {
	return slices.BinarySearchFunc(list, name, func(item Item, name string) int {
		return strings.Compare(item.sortPath(), name)
	})
}

// under gives the items below a folder.
func under[List ~[]Item, Item hasPath](list List, dir string) List {
	if dir == "." {
		return list
	}
	first, _ := search(list, dir+"/")
	// The digit zero is the byte after the slash.
	end, _ := search(list, dir+"0")
	return list[first:end]
}
