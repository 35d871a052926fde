package deploy

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// A State is what a site has in the clients, or is to have.
type State struct {
	Copies  map[string]*Copy // by absolute path
	Entries map[Key]*Entry
}

func newState() State { return State{Copies: map[string]*Copy{}, Entries: map[Key]*Entry{}} }

// An Owner says what a copy or an entry is for. Plugin is empty if it is for the marketplace as a whole.
type Owner struct {
	Plugin  string   `json:"plugin"`
	Clients []string `json:"clients,omitempty"`
}

func (o *Owner) addClient(name string) {
	if !slices.Contains(o.Clients, name) {
		o.Clients = append(o.Clients, name)
	}
}

// A Copy is a folder that holds all or part of a plugin.
type Copy struct {
	Owner
	// Hashes has what plugship may have written to each file. During an update that is the old and the new.
	Hashes      map[string][]string `json:"files"`
	Executables []string            `json:"executables,omitempty"`
	// Stamp sums up the files' sizes and times when they were last found right, so that they need not be hashed.
	Stamp string `json:"stamp,omitempty"`

	files map[string]File // where the content comes from; only a wanted copy has them
}

func newCopy(owner Owner, files map[string]File) *Copy {
	c := &Copy{Owner: owner, Hashes: make(map[string][]string, len(files)), files: files}
	for name, f := range files {
		c.Hashes[name] = []string{f.SHA256}
		if f.Executable {
			c.Executables = append(c.Executables, name)
		}
	}
	slices.Sort(c.Executables)
	return c
}

func (c *Copy) isExecutable(name string) bool {
	_, found := slices.BinarySearch(c.Executables, name)
	return found
}

// union has every hash of both copies, either of which may be nil. It has no stamp, since it is no one content.
func union(a, b *Copy) *Copy {
	both := &Copy{Hashes: map[string][]string{}}
	for _, c := range []*Copy{a, b} {
		if c == nil {
			continue
		}
		both.Owner = c.Owner
		both.Executables = c.Executables
		for name, hashes := range c.Hashes {
			both.Hashes[name] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(both.Hashes[name], hashes))))
		}
	}
	return both
}

func (c *Copy) hasSameFiles(other *Copy) bool {
	return maps.EqualFunc(c.Hashes, other.Hashes, slices.Equal) && slices.Equal(c.Executables, other.Executables)
}

// A Table is an object at the top of a client's settings file, or with no name the top itself.
type Table struct {
	File string `json:"file"`
	Name string `json:"table"`
}

// A Key is the place of one setting.
type Key struct {
	Table
	Member string `json:"member"`
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Member, b.Member))
}

func sortedKeys[T any](entries map[Key]T) []Key {
	return slices.SortedFunc(maps.Keys(entries), compareKeys)
}

// An Entry is one setting.
type Entry struct {
	Owner
	Mode  Mode            `json:"mode"`
	Value json.RawMessage `json:"value,omitempty"`
}

// A Mode says who has a say in an entry.
type Mode string

// The modes.
const (
	// Fixed is plugship's alone.
	Fixed Mode = "fixed"
	// Switch turns a plugin on. The user may turn it off, and then it stays off.
	Switch Mode = "switch"
	// Watched is where a client records that the user has turned a plugin off. Plugship never sets it.
	Watched Mode = "watched"
	// Server is an MCP server among the user's own. The user may add fields to it.
	Server Mode = "server"
	// Format is the version of a file that belongs to the client. With another, the file is not touched.
	Format Mode = "format"
)
