package cache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/plugin"
)

// An Entry is a release with its repository.
type Entry struct {
	Repository string `json:"repository"`
	Release
}

// A Problem is one thing in the cache that is damaged.
type Problem struct {
	Entry
	Err error
}

// Verify hashes every file and blob of every release, and writes nothing. It gives the number of releases.
func (c *Cache) Verify(ctx context.Context) (releases int, problems []Problem, err error) {
	records, unread := c.Records()
	if unread != nil {
		problems = append(problems, Problem{Err: unread})
	}
	for _, r := range records {
		for _, release := range r.Releases {
			if releases++; ctx.Err() != nil {
				return releases, problems, ctx.Err()
			}
			_, damaged := c.tree(release.Digest, true)
			stored, unread := c.blobsOf(release)
			for _, blob := range stored {
				_, err := c.Blob(blob).WriteTo(io.Discard)
				unread = cmp.Or(unread, err)
			}
			if err := errors.Join(damaged, unread); err != nil {
				problems = append(problems, Problem{Entry{r.Repository, release}, err})
			}
		}
	}
	return releases, problems, nil
}

// blobsOf lists the blobs that a release keeps in the cache.
func (c *Cache) blobsOf(release Release) (stored []oci.Descriptor, err error) {
	for _, d := range slices.Concat([]digest.Digest{release.Digest, release.Child}, release.Signatures) {
		if d == "" {
			continue
		}
		m, unread := c.Manifest(d)
		if unread != nil {
			err = cmp.Or(err, unread)
			continue
		}
		// Of a container image only the plugin's layer was fetched, and a signature may be inside its manifest.
		stored = append(stored, m.Descriptor())
		for _, layer := range m.Layers {
			if _, absent := os.Stat(c.blobs.Path(layer.Digest)); absent == nil {
				stored = append(stored, layer)
			}
		}
	}
	return stored, err
}

// EvictOptions say what leaves the cache.
type EvictOptions struct {
	// Prepare, if set, runs first, once writers are shut out.
	Prepare func() error
	// Drop picks releases. Whatever no release needs goes too, and so does what killed processes left.
	Drop func(*Record, Release) bool
	// Forget also drops the memory of their tags, by which a step back is noticed.
	Forget bool
	DryRun bool
}

// Evicted says what left the cache.
type Evicted struct {
	Releases []Entry  `json:"releases"`
	Freed    int64    `json:"freed_bytes"`
	SetAside []string `json:"set_aside"` // files that someone had changed or added, which are never deleted
}

// Evict waits for writers, and keeps them out while it runs. Names go first, then trees, then blobs.
func (c *Cache) Evict(ctx context.Context, opts EvictOptions) (*Evicted, error) {
	w, err := c.begin(ctx, true)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if opts.Prepare != nil {
		if err := opts.Prepare(); err != nil {
			return nil, err
		}
	}
	records, err := c.Records()
	if err != nil && !errors.Is(err, jsonfile.ErrDamaged) {
		return nil, err
	}
	e, live := &eviction{Cache: c, dryRun: opts.DryRun}, map[string]bool{}
	for _, r := range records {
		kept := e.thin(r, opts)
		if !opts.DryRun {
			if err := w.Update(r.Repository, func(r *Record) { *r = *kept }); err != nil {
				return nil, err
			}
		}
		live[jsonfile.Key(r.Repository)] = len(kept.Releases)+len(kept.Tags) > 0
		for _, term := range kept.terms() {
			live[jsonfile.Key(term)] = true
		}
		for _, release := range kept.Releases {
			stored, _ := c.blobsOf(release)
			live[release.Digest.Encoded()] = true
			for _, blob := range stored {
				live[blob.Digest.Encoded()] = true
			}
		}
	}
	for _, folder := range []string{"repositories", "index", "trees", "inventories", "blobs/sha256", "tmp"} {
		if err := e.sweep(ctx, folder, live); err != nil {
			return nil, err
		}
	}
	return &e.Evicted, nil
}

type eviction struct {
	*Cache
	Evicted
	dryRun bool
}

// thin gives what stays of a record.
func (e *eviction) thin(r *Record, opts EvictOptions) *Record {
	kept := r.clone()
	kept.Releases = slices.DeleteFunc(kept.Releases, func(release Release) bool {
		if !opts.Drop(r, release) {
			return false
		}
		e.Releases = append(e.Releases, Entry{r.Repository, release})
		maps.DeleteFunc(kept.Tags, func(_ string, tag Tag) bool { return opts.Forget && tag.Digest == release.Digest })
		return true
	})
	if _, stays := kept.Release(kept.Current); !stays {
		kept.Current = ""
	}
	if opts.Forget && len(kept.Releases) == 0 && len(r.Releases) > 0 {
		clear(kept.Tags)
	}
	return kept
}

func (e *eviction) sweep(ctx context.Context, folder string, live map[string]bool) error {
	entries, err := os.ReadDir(e.path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		} else if folder == "tmp" || !live[strings.TrimSuffix(entry.Name(), ".json")] {
			if err := e.remove(folder, entry.Name()); err != nil {
				return err
			}
		}
	}
	return err
}

func (e *eviction) remove(folder, name string) error {
	path := e.path(folder, name)
	if folder == "trees" && !e.dryRun {
		if err := e.rescue(name); err != nil {
			return err
		}
		// It is counted and deleted with the rest of tmp, so a reader never meets half a tree.
		return cmp.Or(os.RemoveAll(e.path("tmp", name)), atomicfile.Rename(path, e.path("tmp", name)))
	}
	if e.Freed += sizeOf(path); e.dryRun {
		return nil
	}
	return os.RemoveAll(path)
}

// rescue sets aside what someone changed in, or added to, a tree that is about to go.
func (e *eviction) rescue(hex string) error {
	d := digest.NewDigestFromEncoded(digest.SHA256, hex)
	if artifact.CheckDigest(d) != nil {
		return nil //nolint:nilerr // It is no tree.
	}
	_, err := e.Tree(d)
	if err == nil {
		return nil
	}
	damaged, known := errors.AsType[*DamageError](err)
	if !known {
		// Without its inventory, any of its files may be someone's.
		damaged = &DamageError{Root: e.Root(d)}
		entries, _ := os.ReadDir(damaged.Root)
		for _, entry := range entries {
			damaged.Damage = append(damaged.Damage, Damage{entry.Name(), plugin.Changed})
		}
	}
	moved, err := e.setAside(damaged.Root, damaged.Damage)
	e.SetAside = append(e.SetAside, moved...)
	return err
}

func sizeOf(path string) (size int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
