package cache

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
)

// This file is about trees that servers run from.

// Use keeps the tree at dir from being pruned, as [lock.Use] says. Any other folder is
// left alone, since it may be a checkout, whose own lock a server would then hold up.
func (c *Cache) Use(dir string) (done func(), err error) {
	if !c.HoldsTree(dir) {
		return func() {}, nil
	}
	return lock.Use(dir)
}

// HoldsTree reports whether dir is one of the cache's unpacked trees, or lies in one.
func (c *Cache) HoldsTree(dir string) bool {
	trees, _ := portable.Resolve(c.path("trees"))
	resolved, _ := portable.Resolve(dir)
	return portable.Inside(trees, resolved)
}

// InUse reports a tree that a running server was started from.
func (c *Cache) InUse(key digest.Digest) bool {
	if _, err := os.Stat(c.Root(key)); err != nil {
		return false
	}
	unlock, err := lock.Unused(c.Root(key))
	if err == nil {
		unlock()
	}
	return errors.Is(err, lock.ErrHeld)
}

// CleanCopy is [Cache.Tree] for a tree that has had files added. It links the tree's own files, and its logs,
// databases and packages, into a new folder in aside, so that whatever is written there is never deleted either.
func (c *Cache) CleanCopy(key digest.Digest) (*artifact.Tree, error) {
	inv, found, err := c.survey(key, false)
	if err != nil {
		return nil, err
	}
	if damage := (&DamageError{Key: key, Root: inv.Dir, Damage: found.damage}); !damage.OnlyAdded() {
		return nil, damage
	}
	clean := inv.Tree
	clean.Dir = c.newAside(inv.Dir)
	for _, f := range inv.Files {
		to := inTree(clean.Dir, f.Path)
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return nil, err
		}
		if err := os.Link(inTree(inv.Dir, f.Path), to); err != nil {
			return nil, err
		}
	}
	for _, name := range found.output {
		to := inTree(clean.Dir, name)
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return nil, err
		}
		// A database must be opened by one path, so this is no hard link. A system that allows no other goes without.
		_ = os.Symlink(inTree(inv.Dir, name), to)
	}
	return &clean, nil
}
