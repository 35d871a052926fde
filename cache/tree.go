package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/stray"
	"github.com/plugship/plugship/plugin"
)

// Damage is one file of a tree that is not as it was pulled.
type Damage struct {
	Path   string        `json:"path"`
	Change plugin.Change `json:"change"`
}

// A DamageError lists how a tree differs from its inventory.
type DamageError struct {
	Key    digest.Digest
	Root   string
	Damage []Damage
}

func (e *DamageError) Error() string {
	const mostShown = 10
	lines := []string{e.Root + " is not as it was pulled"}
	for _, d := range e.Damage[:min(len(e.Damage), mostShown)] {
		change := string(d.Change)
		if d.Change == plugin.Removed {
			change = "missing"
		}
		lines = append(lines, change+": "+d.Path)
	}
	if more := len(e.Damage) - mostShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return fault.Lines(lines).String()
}

// HasSafeLines says that the line breaks in the message are its own, and come from no file's name.
func (e *DamageError) HasSafeLines() {}

// Unwrap makes it an integrity error.
func (*DamageError) Unwrap() error { return fault.Tampered }

// OnlyAdded reports a tree whose own files are all intact.
func (e *DamageError) OnlyAdded() bool {
	return !slices.ContainsFunc(e.Damage, func(d Damage) bool { return d.Change != plugin.Added })
}

// Tree gives a cached tree, after holding it against its inventory. It hashes each file that may have
// changed since it was last hashed. Its one write is to delete Python's bytecode for the tree's files.
func (c *Cache) Tree(key digest.Digest) (*artifact.Tree, error) {
	inv, found, err := c.survey(key, false)
	if err != nil {
		return nil, err
	}
	found.dropBytecode(inv.Dir)
	return &inv.Tree, found.err(key, inv)
}

// recheck is [Cache.Tree] that hashes every file, and renews the stamp if it no longer spares that work.
func (w *Writer) recheck(key digest.Digest) (*artifact.Tree, error) {
	started := time.Now()
	inv, found, err := w.survey(key, true)
	if err != nil {
		return nil, err
	}
	found.dropBytecode(inv.Dir)
	if err := found.err(key, inv); err != nil {
		return nil, err
	}
	if portable.BootID() != "" && (found.touched || !inv.Checked.holds()) {
		// Files that nothing has written since an earlier boot have just been read from the disk.
		inv.Checked = newStamp(started)
		inv.Checked.OnDisk = !found.touched
		// The stamp only saves time, and the cache may be read-only.
		_ = w.saveInventory(key, inv)
	}
	return &inv.Tree, nil
}

// SetAsideAdded moves to the aside folder what was added to a tree and could be loaded, and gives the new paths.
func (w *Writer) SetAsideAdded(ctx context.Context, key digest.Digest) (moved []string, err error) {
	err = w.exclusively(ctx, func() error {
		inv, found, err := w.survey(key, false)
		if err != nil {
			return err
		}
		found.damage = slices.DeleteFunc(found.damage, func(d Damage) bool { return d.Change != plugin.Added })
		moved, err = w.setAside(inv.Dir, found.altered())
		return err
	})
	return moved, err
}

// findings are how a tree on disk differs from its inventory. All paths are slash-separated.
type findings struct {
	damage   []Damage
	bytecode []string
	output   []string // what running the plugin made, which does no harm and is not ours to delete
	touched  bool     // some file is right, but newer than the stamp
}

func (c *Cache) survey(key digest.Digest, hashAll bool) (*inventory, findings, error) {
	inv, err := c.inventory(key)
	if err != nil {
		return nil, findings{}, err
	}
	found, err := inv.survey(hashAll)
	return inv, found, err
}

func (inv *inventory) survey(hashAll bool) (findings, error) {
	found, seen, err := inv.walk()
	for i, state := range inv.checkFiles(inv.Files, hashAll) {
		switch {
		// A file that the walk did not see lies behind a link, whatever is there.
		case state == missing || !seen[i]:
			found.damage = append(found.damage, Damage{inv.Files[i].Path, plugin.Removed})
		case state == changed:
			found.damage = append(found.damage, Damage{inv.Files[i].Path, plugin.Changed})
		case state == touched:
			found.touched = true
		}
	}
	return found, err
}

// walk sorts the files that the inventory does not list, and says which of the listed ones it saw.
func (inv *inventory) walk() (found findings, seen []bool, err error) {
	signed := make(stray.Signed, len(inv.Files))
	for i, f := range inv.Files {
		signed[i] = f.Path
	}
	seen = make([]bool, len(signed))
	err = filepath.WalkDir(inv.Dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || path == inv.Dir {
			return err
		}
		name := filepath.ToSlash(path[len(inv.Dir)+1:])
		at, listed := slices.BinarySearch(signed, name)
		switch {
		case listed:
			seen[at] = true
		case signed.IsInstalled(name, path):
			found.output = append(found.output, name)
		case entry.IsDir():
			return nil
		default:
			found.addStray(name, signed.Kind(name, path, entry))
		}
		if entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
	return found, seen, err
}

func (f *findings) addStray(name string, kind stray.Kind) {
	switch kind {
	case stray.Unknown, stray.Shadow:
		f.damage = append(f.damage, Damage{name, plugin.Added})
	case stray.Bytecode:
		f.bytecode = append(f.bytecode, name)
	case stray.Output:
		f.output = append(f.output, name)
	case stray.Litter:
	}
}

// dropBytecode counts as damage whatever it cannot delete, unless the plugin could not have written it either.
func (f *findings) dropBytecode(root string) {
	for _, name := range f.bytecode {
		err := os.Remove(inTree(root, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !isSealed(root, err) {
			f.damage = append(f.damage, Damage{name, plugin.Added})
		}
	}
}

// isSealed reports a tree that is on a read-only disk or is another user's, as in a container image.
// Whoever wrote bytecode there could have rewritten the inventory just as well.
func isSealed(root string, removal error) bool {
	info, err := os.Stat(root)
	isAnothers := err == nil && !portable.IsOurs(info)
	return errors.Is(removal, syscall.EROFS) || (errors.Is(removal, fs.ErrPermission) && isAnothers)
}

func (f *findings) err(key digest.Digest, inv *inventory) error {
	if len(f.damage) == 0 {
		return nil
	}
	return &DamageError{Key: key, Root: inv.Dir, Damage: f.damage}
}

// altered lists the files that someone changed or added.
func (f *findings) altered() []string {
	var names []string
	for _, d := range f.damage {
		if d.Change != plugin.Removed {
			names = append(names, d.Path)
		}
	}
	return names
}

// setAside moves files of a tree to where nothing deletes them, and gives their new paths.
func (c *Cache) setAside(root string, names []string) (moved []string, err error) {
	folder := c.newAside(root)
	for _, name := range names {
		if err := move(inTree(root, name), inTree(folder, name)); err != nil {
			return moved, err
		}
		moved = append(moved, inTree(folder, name))
	}
	return moved, nil
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return atomicfile.Rename(from, to)
}

// newAside names a folder for files of the tree at root.
func (c *Cache) newAside(root string) string {
	now := time.Now().UTC().Format("20060102-150405.000000")
	return c.path("aside", fmt.Sprintf("%s-%.12s", now, filepath.Base(root)))
}
