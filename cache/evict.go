package cache

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lock"
)

// A Pruner has a cache to itself: no writer is at work until it is closed.
type Pruner struct {
	Contents
	writer *Writer
}

// BeginPruning waits for the writers that are at work, and reads every record.
func (c *Cache) BeginPruning(ctx context.Context) (*Pruner, error) {
	const writing = "another plugship, which is using the cache"
	w, err := c.begin(ctx, c.lock("turnstile", writing), c.lock("writers", writing))
	if err != nil {
		return nil, err
	}
	return &Pruner{Contents: c.Contents(), writer: w}, nil
}

// Close lets writers in again.
func (p *Pruner) Close() { p.writer.Close() }

// EvictOptions adjust [Pruner.Evict].
type EvictOptions struct {
	// Forget also drops the memory of the releases' tags, by which a step back is noticed.
	Forget bool
	DryRun bool
}

// Evicted says what left the cache.
type Evicted struct {
	Releases []Entry  `json:"releases"`
	Freed    int64    `json:"freed_bytes"`
	SetAside []string `json:"set_aside"` // files that someone had changed or added, which are never deleted
	Notes    []string `json:"notes,omitempty"`
}

// Evict drops releases, and with them whatever no other release needs and what killed processes left.
// Names go first, then trees, then blobs, so that an interruption leaves no name without its tree.
func (p *Pruner) Evict(ctx context.Context, releases []Entry, opts EvictOptions) (*Evicted, error) {
	e := &eviction{writer: p.writer, opts: opts, dropped: map[entryID]bool{}, live: map[string]bool{}}
	e.Releases = releases
	for _, entry := range releases {
		e.dropped[entry.id()] = true
	}
	for _, r := range p.Records {
		if err := e.thinRecord(r); err != nil {
			return nil, err
		}
	}
	for _, checkout := range p.Checkouts {
		if err := e.thinCheckout(checkout); err != nil {
			return nil, err
		}
	}
	for _, folder := range sweptFolders {
		// A record that cannot be read may need any tree or blob.
		if p.Unreadable != nil && folder.name != "tmp" {
			continue
		}
		if err := e.sweep(ctx, folder); err != nil {
			return nil, err
		}
	}
	return &e.Evicted, nil
}

type eviction struct {
	Evicted
	writer  *Writer
	opts    EvictOptions
	dropped map[entryID]bool
	live    map[string]bool // the keys and the hex digests of all that stays
}

func (e *eviction) thinRecord(r *Record) error {
	kept := e.thin(r)
	e.live[kept.key] = !kept.isEmpty()
	for _, release := range kept.Releases {
		for _, term := range terms(kept.Repository, release) {
			e.live[jsonfile.Key(term)] = true
		}
	}
	if e.opts.DryRun || len(kept.Releases) == len(r.Releases) {
		return nil
	}
	return e.writer.saveRecord(kept)
}

func (e *eviction) thinCheckout(checkout *Checkout) error {
	kept := &Checkout{Dir: checkout.Dir, Locked: checkout.Locked}
	isChanged := false
	for _, r := range checkout.Records {
		thinned := e.thin(r)
		isChanged = isChanged || len(thinned.Releases) < len(r.Releases)
		if len(thinned.Releases) > 0 {
			kept.Records = append(kept.Records, thinned)
		}
	}
	pinsATree := slices.ContainsFunc(kept.Locked, func(d digest.Digest) bool { return e.live[d.Encoded()] })
	e.live[jsonfile.Key(kept.Dir)] = len(kept.Records) > 0 || pinsATree
	if e.opts.DryRun || !isChanged {
		return nil
	}
	return e.writer.saveCheckout(kept)
}

// thin gives what stays of a record, and marks the trees and blobs of that as live.
func (e *eviction) thin(r *Record) *Record {
	isDropped := func(d digest.Digest) bool {
		return e.dropped[Entry{Repository: r.Repository, Release: Release{Digest: d}}.id()]
	}
	kept := r.clone()
	kept.Releases = slices.DeleteFunc(kept.Releases, func(release Release) bool { return isDropped(release.Digest) })
	if isDropped(kept.Current) {
		kept.Current = ""
	}
	if e.opts.Forget {
		lostItsLast := len(kept.Releases) == 0 && len(r.Releases) > 0
		maps.DeleteFunc(kept.Tags, func(_ string, tag Tag) bool { return lostItsLast || isDropped(tag.Digest) })
		kept.Former = slices.DeleteFunc(kept.Former, func(h Held) bool { return lostItsLast || isDropped(h.Digest) })
		isOfDropped := func(tag Tag) bool { return isDropped(tag.Digest) }
		kept.Salvaged = slices.DeleteFunc(slices.Clone(kept.Salvaged), isOfDropped)
	}
	for _, release := range kept.Releases {
		e.keep(release)
	}
	return kept
}

func (e *eviction) keep(release Release) {
	for _, d := range slices.Concat(release.Digests(), release.Signatures) {
		e.live[d.Encoded()] = true
	}
	stored, _ := e.writer.blobsOf(release)
	for _, blob := range stored {
		e.live[blob.Digest.Encoded()] = true
	}
	// If the manifest is damaged, the inventory still knows the layers.
	if inv, err := e.writer.inventory(release.TreeKey()); err == nil {
		for _, layer := range inv.Layers {
			e.live[layer.Encoded()] = true
		}
	}
}

// A sweptFolder is one that pruning deletes from. It deletes only what is named as
// the cache names things, since the cache may be in a folder that its user also uses.
type sweptFolder struct {
	name   string
	isOurs func(name string) bool
}

// Trees are moved to tmp before they are deleted, so tmp comes last.
var sweptFolders = []sweptFolder{
	{"repositories", isKey},
	{"checkouts", isKey},
	{"index", isKey},
	{"trees", isDigest},
	{"inventories", isDigest},
	{"blobs/sha256", isDigest},
	{"git", isKey},
	{"tmp", isStaged},
}

func isDigest(name string) bool { return isHex(name, 64) }

func isStaged(name string) bool {
	isStagedTree := strings.HasPrefix(name, stagePrefix) && filepath.Ext(name) == ""
	return isStagedTree || isDigest(name) || strings.HasPrefix(name, atomicfile.Prefix)
}

func (e *eviction) sweep(ctx context.Context, folder sweptFolder) error {
	entries, err := os.ReadDir(e.writer.path(folder.name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		name := strings.TrimSuffix(entry.Name(), ".json")
		isLive := e.live[name] && folder.name != "tmp"
		if isLive || !folder.isOurs(name) {
			continue
		}
		if err := e.remove(folder.name, entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (e *eviction) remove(folder, name string) error {
	if folder == "trees" && !e.opts.DryRun {
		return e.retireTree(digest.NewDigestFromEncoded(digest.SHA256, name))
	}
	path := e.writer.path(folder, name)
	e.Freed += sizeOf(path)
	if folder == "trees" {
		for _, kept := range e.notOurs(digest.NewDigestFromEncoded(digest.SHA256, name)) {
			e.Freed -= sizeOf(inTree(path, kept))
		}
	}
	if e.opts.DryRun {
		return nil
	}
	return os.RemoveAll(path)
}

// retireTree moves a tree to tmp, where it is counted and deleted with the rest. So a reader never meets half a tree.
func (e *eviction) retireTree(key digest.Digest) error {
	root := e.writer.Root(key)
	unlock, err := lock.Unused(root)
	if errors.Is(err, lock.ErrHeld) {
		// A server was started from it at the last moment. It keeps its inventory, and the next pruning takes both.
		e.live[key.Encoded()] = true
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()

	moved, err := e.writer.setAside(root, e.notOurs(key))
	e.SetAside = append(e.SetAside, moved...)
	if err != nil {
		return err
	}
	retired := e.writer.path("tmp", key.Encoded())
	if err := os.RemoveAll(retired); err != nil {
		return err
	}
	return atomicfile.Rename(root, retired)
}

// notOurs lists what someone changed in a tree or added to it. Without its inventory, that may be anything.
func (e *eviction) notOurs(key digest.Digest) []string {
	if _, found, err := e.writer.survey(key, false); err == nil {
		return append(found.altered(), found.output...)
	}
	var names []string
	entries, _ := os.ReadDir(e.writer.Root(key))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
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
