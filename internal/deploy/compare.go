package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
)

// An Outcome is what it takes to get from what is observed to what is wanted.
type Outcome struct {
	Copies  []CopyStep
	Entries []EntryStep
	// Obstacles are what is wanted and cannot be had, since its place is someone else's or cannot be read.
	Obstacles []Obstacle
	// Next is what is plugship's once every step is taken.
	Next State
}

// A CopyStep brings one folder into line. Its paths are slash-separated.
type CopyStep struct {
	Owner
	Dir       string
	Aside     []string // what someone edited or added, which is moved out first
	Debris    []string // what is deleted without a word
	Delete    []string // what is plugship's own, and no longer wanted
	Write     []string
	IsRemoval bool
	IsNew     bool // whether nothing is there yet
}

// changesFiles is false for a step that only tidies.
func (s CopyStep) changesFiles() bool { return s.IsRemoval || len(s.Delete) > 0 || len(s.Write) > 0 }

// An EntryStep sets one setting or, with no Value, removes it.
type EntryStep struct {
	Owner
	Key
	Mode  Mode
	Value json.RawMessage
	// Edited is what someone made of the setting, if the step would lose that.
	Edited json.RawMessage
}

// An Obstacle has either a reason, which is for a note, or an error.
type Obstacle struct {
	Owner
	Reason string
	Err    error
}

// Compare works out the steps. It leaves all that belongs to the plugins in keep as it is.
func Compare(wanted State, observed Observed, keep []string) Outcome {
	c := comparison{Outcome: Outcome{Next: newState()}, Observed: observed, keep: keep}
	for _, dir := range slices.Sorted(maps.Keys(observed.Folders)) {
		c.compareCopy(dir, wanted.Copies[dir], observed.Owned.Copies[dir])
	}
	keys := maps.Clone(observed.Owned.Entries)
	maps.Copy(keys, wanted.Entries)
	for _, key := range sortedKeys(keys) {
		c.compareEntry(key, wanted.Entries[key], observed.Owned.Entries[key])
	}
	return c.Outcome
}

type comparison struct {
	Outcome
	Observed
	keep []string
}

// isKept also holds for what all plugins share, for as long as one is kept.
func (c *comparison) isKept(owner Owner) bool {
	return slices.Contains(c.keep, owner.Plugin) || (owner.Plugin == "" && len(c.keep) > 0)
}

func (c *comparison) blockf(owner Owner, format string, args ...any) {
	c.Obstacles = append(c.Obstacles, Obstacle{Owner: owner, Reason: fmt.Sprintf(format, args...)})
}

func (c *comparison) compareCopy(dir string, wanted, owned *Copy) {
	found := c.Folders[dir]
	either := cmp.Or(wanted, owned).Owner
	isSomeoneElses := owned == nil && !found.isEmpty() && !isCopyOf(wanted, found)
	switch {
	case wanted == nil && c.isKept(owned.Owner):
		c.Next.Copies[dir] = owned
	case c.Unreadable[dir] != nil:
		c.Obstacles = append(c.Obstacles, Obstacle{Owner: either, Err: c.Unreadable[dir]})
		if owned != nil {
			c.Next.Copies[dir] = owned
		}
	case wanted == nil && found.IsOther:
		// Someone has put something else in its place, so there is nothing to remove.
	case wanted == nil:
		c.Copies = append(c.Copies, removal(dir, owned, found))
	case found.IsOther || isSomeoneElses:
		c.blockf(either, "%s is not plugship's, so it is left as it is and that part of %s is not deployed; "+
			"if it is an old copy, delete it and sync again", dir, wanted.Plugin)
	default:
		c.addUpdate(dir, wanted, owned, found)
	}
}

// isCopyOf recognises a copy by its content, as when it came with the checkout.
func isCopyOf(wanted *Copy, found Folder) bool {
	return maps.EqualFunc(wanted.Hashes, found.Files, func(hashes []string, f FoundFile) bool {
		return slices.Contains(hashes, f.SHA256)
	})
}

func removal(dir string, owned *Copy, found Folder) CopyStep {
	step := CopyStep{Owner: owned.Owner, Dir: dir, IsRemoval: true, IsNew: found.isEmpty()}
	for name, f := range found.Files {
		if !slices.Contains(owned.Hashes[name], f.SHA256) {
			step.Aside = append(step.Aside, name)
		}
	}
	for name, kind := range found.Strays {
		if kind == Inert || kind == Loaded {
			step.Aside = append(step.Aside, name)
		}
	}
	slices.Sort(step.Aside)
	return step
}

func (c *comparison) addUpdate(dir string, wanted, owned *Copy, found Folder) {
	step := update(dir, wanted, union(owned, nil), found)
	next := *wanted
	next.Stamp = ""
	if step.changesFiles() || len(step.Aside) > 0 || len(step.Debris) > 0 {
		c.Copies = append(c.Copies, step)
	} else {
		next.Stamp = found.Stamp
	}
	c.Next.Copies[dir] = &next
}

// update leaves alone a file that someone added, unless it is in the way or would be loaded.
func update(dir string, wanted, owned *Copy, found Folder) CopyStep {
	step := CopyStep{Owner: wanted.Owner, Dir: dir, IsNew: found.isEmpty()}
	for name, f := range found.Files {
		isWanted := slices.Contains(wanted.Hashes[name], f.SHA256)
		switch {
		case isWanted:
		case !slices.Contains(owned.Hashes[name], f.SHA256):
			step.Aside = append(step.Aside, name)
		case wanted.Hashes[name] == nil:
			step.Delete = append(step.Delete, name)
		}
	}
	for name, hashes := range wanted.Hashes {
		f := found.Files[name]
		// Windows has no executable bit.
		hasMode := f.Executable == wanted.isExecutable(name) || runtime.GOOS == "windows"
		if !slices.Contains(hashes, f.SHA256) || !hasMode {
			step.Write = append(step.Write, name)
		}
	}
	isInTheWay := inTheWayOf(step.Write)
	for name, kind := range found.Strays {
		switch {
		case kind == Debris:
			step.Debris = append(step.Debris, name)
		case kind == Loaded || isInTheWay(name):
			step.Aside = append(step.Aside, name)
		}
	}
	for _, names := range [][]string{step.Aside, step.Debris, step.Delete, step.Write} {
		slices.Sort(names)
	}
	return step
}

// inTheWayOf gives a test for something that stands where one of the files needs a folder, or the other way round.
func inTheWayOf(files []string) func(name string) bool {
	isFile, isFolder := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		isFile[file] = true
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			isFolder[dir] = true
		}
	}
	return func(name string) bool {
		if isFolder[name] {
			return true
		}
		for ; name != "."; name = path.Dir(name) {
			if isFile[name] {
				return true
			}
		}
		return false
	}
}

func (c *comparison) compareEntry(key Key, wanted, owned *Entry) {
	observed := c.Settings[key]
	switch {
	case wanted == nil && c.isKept(owned.Owner):
		c.Next.Entries[key] = owned
	case c.Unreadable[key.File] != nil:
		c.blockEntry(key, wanted, owned)
	case wanted == nil:
		c.removeEntry(key, owned, observed)
	case wanted.Mode == Watched:
		c.Next.Entries[key] = wanted
		// Only Claude Code's own command would have put this there, and it turns the plugin on in another checkout.
		if decode(observed) == true {
			c.Entries = append(c.Entries, EntryStep{Owner: wanted.Owner, Key: key, Mode: Watched})
		}
	case wanted.Mode == Server && owned == nil && observed != nil && !covers(observed, wanted.Value):
		c.blockf(wanted.Owner, "%s has a server named %q that is not plugship's, so that of %s is not deployed",
			key.File, key.Member, wanted.Plugin)
	default:
		c.setEntry(key, wanted, owned, observed)
	}
}

func (c *comparison) blockEntry(key Key, wanted, owned *Entry) {
	either := wanted
	if owned != nil {
		either = owned
		c.Next.Entries[key] = owned
	}
	if either.Mode != Watched {
		c.Obstacles = append(c.Obstacles, Obstacle{Owner: either.Owner, Err: c.Unreadable[key.File]})
	}
}

func (c *comparison) removeEntry(key Key, owned *Entry, observed json.RawMessage) {
	if observed == nil || owned.Mode == Format {
		return
	}
	step := EntryStep{Owner: owned.Owner, Key: key, Mode: owned.Mode}
	if owned.Mode == Server && !sameValue(observed, owned.Value) {
		step.Edited = observed
	}
	c.Entries = append(c.Entries, step)
}

func (c *comparison) setEntry(key Key, wanted, owned *Entry, observed json.RawMessage) {
	var written json.RawMessage
	if owned != nil {
		written = owned.Value
	}
	isTurnedOff := wanted.Mode == Switch && isOff(observed)
	// A field that the last release had, and this one lacks, has to go too.
	hasOldFields := wanted.Mode == Server && written != nil && !sameValue(written, wanted.Value)
	if isTurnedOff || (covers(observed, wanted.Value) && !hasOldFields) {
		kept := *wanted
		// Claude Code's dates would otherwise change the record at each run.
		if wanted.Mode == Fixed && covers(written, wanted.Value) {
			kept.Value = written
		}
		c.Next.Entries[key] = &kept
		return
	}
	step := EntryStep{Owner: wanted.Owner, Key: key, Mode: wanted.Mode}
	step.Value = withUsersFields(observed, written, wanted.Value)
	isOurs := observed == nil || hasFields(observed, written) || hasFields(observed, wanted.Value)
	if wanted.Mode == Server && !isOurs {
		step.Edited = observed
	}
	c.Entries = append(c.Entries, step)
	c.Next.Entries[key] = wanted
}
