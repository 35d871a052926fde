package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// An inventory lists a tree's files, and the layers that they came from.
type inventory struct {
	artifact.Tree
	Layers []digest.Digest `json:"layers"` // empty unless each file's path is the one in its layer
}

func (c *Cache) inventoryPath(d digest.Digest) string {
	return c.path("inventories", d.Encoded()+".json")
}

func (c *Cache) inventory(d digest.Digest) (*inventory, error) {
	inv, err := jsonfile.Read[inventory](c.inventoryPath(d))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, jsonfile.ErrDamaged) {
		err = fault.New(fault.Tampered, "the inventory of %s is missing or damaged", c.Root(d))
	}
	inv.Dir = c.Root(d)
	return &inv, err
}

// Damage is one file of a tree that is not as it was pulled.
type Damage struct {
	Path   string        `json:"path"`
	Change plugin.Change `json:"change"`
}

// A DamageError lists how a tree differs from its inventory.
type DamageError struct {
	Root   string
	Damage []Damage
}

func (e *DamageError) Error() string {
	lines := []string{e.Root + " is not as it was pulled"}
	for _, d := range e.Damage[:min(len(e.Damage), 10)] {
		lines = append(lines, fmt.Sprintf("%s: %s", cmp.Or(map[plugin.Change]string{plugin.Removed: "missing"}[d.Change], string(d.Change)), text.Line(d.Path)))
	}
	if more := len(e.Damage) - 10; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n  ")
}

// Unwrap makes it an integrity error.
func (*DamageError) Unwrap() error { return fault.Tampered }

// Tree gives a cached tree, after holding its names, executable bits, sizes and
// times against its inventory. Where only a time differs, the hash decides.
func (c *Cache) Tree(d digest.Digest) (*artifact.Tree, error) { return c.tree(d, false) }

func (c *Cache) tree(d digest.Digest, hashAll bool) (*artifact.Tree, error) {
	inv, err := c.inventory(d)
	if err != nil {
		return nil, err
	}
	damage, err := survey(&inv.Tree, hashAll)
	if err == nil && len(damage) > 0 {
		err = &DamageError{inv.Dir, damage}
	}
	return &inv.Tree, err
}

// survey compares a tree on disk with its list of files.
func survey(tree *artifact.Tree, hashAll bool) ([]Damage, error) {
	var damage []Damage
	found := make([]bool, len(tree.Files))
	err := filepath.WalkDir(tree.Dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || path == tree.Dir && err == nil {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.ToSlash(path[len(tree.Dir)+1:])
		at, listed := find(tree.Files, name)
		switch {
		case listed:
			if found[at] = true; entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.IsDir():
			if below, _ := find(tree.Files, name+"/"); portable.IsGenerated(entry.Name()) && (below == len(tree.Files) || !strings.HasPrefix(tree.Files[below].Path, name+"/")) {
				return filepath.SkipDir
			}
		case !slices.ContainsFunc(strings.Split(name, "/"), portable.IsGenerated):
			damage = append(damage, Damage{name, plugin.Added})
		}
		return nil
	})
	intact := make([]bool, len(tree.Files))
	inParallel(len(tree.Files), func(i int) { intact[i] = found[i] && isIntact(tree.Dir, tree.Files[i], hashAll) })
	for i, f := range tree.Files {
		if !found[i] {
			damage = append(damage, Damage{f.Path, plugin.Removed})
		} else if !intact[i] {
			damage = append(damage, Damage{f.Path, plugin.Changed})
		}
	}
	return damage, err
}

func find(files []artifact.File, path string) (int, bool) {
	return slices.BinarySearchFunc(files, path, func(f artifact.File, path string) int { return cmp.Compare(f.Path, path) })
}

// inParallel calls do for each index, in batches, so that a small tree costs no goroutine.
func inParallel(n int, do func(int)) {
	const batch = 128
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start := batch; start < n; start += batch {
		group.Go(func() error {
			for i := start; i < min(start+batch, n); i++ {
				do(i)
			}
			return nil
		})
	}
	for i := range min(batch, n) {
		do(i)
	}
	_ = group.Wait()
}

func isIntact(root string, f artifact.File, hashAll bool) bool {
	path := filepath.Join(root, filepath.FromSlash(f.Path))
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != f.Size || runtime.GOOS != "windows" && (info.Mode()&0o100 != 0) != f.Executable {
		return false
	} else if !hashAll && info.ModTime().Equal(f.ModTime()) {
		return true
	}
	sum, err := artifact.HashFile(path)
	return err == nil && sum == f.SHA256
}

// setAside moves the changed and added files of a tree to where nothing deletes them, and gives their new paths.
func (c *Cache) setAside(root string, damage []Damage) (moved []string, err error) {
	folder := c.path("aside", fmt.Sprintf("%s-%.12s", time.Now().UTC().Format("20060102-150405.000000"), filepath.Base(root)))
	for _, d := range damage {
		if d.Change == plugin.Removed {
			continue
		}
		to := filepath.Join(folder, filepath.FromSlash(d.Path))
		if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o777), atomicfile.Rename(filepath.Join(root, filepath.FromSlash(d.Path)), to)); err != nil {
			return moved, err
		}
		moved = append(moved, to)
	}
	return moved, nil
}
