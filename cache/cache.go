// Package cache is the content-addressed store of pulled plugins, and of the names that they go by.
//
// Every write is staged inside the cache and published by rename: blobs, then the tree, then
// the name. Any number of processes may share a cache, and any may be killed at any moment.
// Reading takes no lock.
//
// Names are flushed to the disk. Blobs and trees are not, since they can be fetched again: a
// blob is checked whenever it is read, and a tree whenever it may have changed.
//
// The cache guards against accidents and a hostile registry, not against other programs of
// the same user. It applies no trust policy: its caller does.
package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/blobs"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
)

const (
	formatFamily = "plugship cache "
	format       = formatFamily + "1\n"
)

// A Cache is a folder, which need not exist yet.
type Cache struct {
	// Dir is absolute, with links resolved.
	Dir   string
	blobs blobs.Store
}

// Open writes nothing. It fails on a cache from a later plugship.
func Open(dir string) (*Cache, error) {
	dir, err := portable.Resolve(dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{Dir: dir, blobs: blobs.Store{Dir: dir, StageIn: filepath.Join(dir, "tmp"), NoSync: true}}
	marker, _ := c.marker()
	if strings.HasPrefix(marker, formatFamily) && !strings.HasPrefix(format, marker) {
		return nil, fmt.Errorf(
			"%s is a %.30q, which this plugship does not read; upgrade plugship, or use another cache",
			dir, strings.TrimSpace(marker))
	}
	return c, nil
}

// marker reads the file that states the format. A power cut may have left it empty, or filled it with zeros.
func (c *Cache) marker() (string, error) {
	data, err := os.ReadFile(c.path("format"))
	return string(bytes.TrimRight(data, "\x00")), err
}

func (c *Cache) path(parts ...string) string { return filepath.Join(c.Dir, filepath.Join(parts...)) }

// Root is where the tree with that key is, if it is there. See [Release.TreeKey].
func (c *Cache) Root(key digest.Digest) string { return c.path("trees", key.Encoded()) }

// Blob gives a stored blob, which is checked as it is read.
func (c *Cache) Blob(blob oci.Descriptor) artifact.Blob {
	return artifact.Blob{Descriptor: blob, Open: func() (io.ReadCloser, error) {
		file, err := os.Open(c.blobs.Path(blob.Digest))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fault.New(fault.NotFound, "blob %s is not in the cache", blob.Digest)
		}
		return file, err
	}}
}

// Holds reads a blob through, and reports whether it is whole.
func (c *Cache) Holds(blob oci.Descriptor) bool {
	_, err := c.Blob(blob).WriteTo(io.Discard)
	return err == nil
}

// Manifest reads a stored manifest.
func (c *Cache) Manifest(d digest.Digest) (*artifact.Manifest, error) {
	info, err := os.Stat(c.blobs.Path(d))
	if err != nil {
		return nil, fault.New(fault.NotFound, "%s is not in the cache", d)
	}
	raw, err := c.Blob(oci.Descriptor{Digest: d, Size: info.Size()}).Bytes()
	if err != nil {
		return nil, err
	}
	return artifact.ParseManifest(raw)
}

// A Writer adds to a cache, which is not pruned until the writer is closed. It is safe for concurrent use.
type Writer struct {
	*Cache
	close     func()
	unpacking chan struct{} // has a place for each core, shared by all the trees that are being unpacked
}

// Begin creates the cache if need be, and waits for any pruning to end.
func (c *Cache) Begin(ctx context.Context) (*Writer, error) {
	const pruning = "another plugship, which is pruning the cache or waiting to"
	return c.begin(ctx, c.lock("turnstile", pruning).Shared(), c.lock("writers", pruning).Shared())
}

// begin passes the turnstile on its way to the lock. A pruner holds the turnstile
// while it waits for the lock, so a stream of writers cannot starve it.
func (c *Cache) begin(ctx context.Context, turnstile, writers lock.Lock) (*Writer, error) {
	if err := c.create(); err != nil {
		return nil, fault.Advise(fmt.Errorf("cannot write to the cache: %w", err),
			"name another with --cache or PLUGSHIP_CACHE")
	}
	pass, err := turnstile.Take(ctx)
	if err != nil {
		return nil, err
	}
	defer pass()
	unlock, err := writers.Take(ctx)
	if err != nil {
		return nil, err
	}
	return c.writer(unlock), nil
}

func (c *Cache) lock(name, what string) lock.Lock { return lock.File(c.path("locks", name), what) }

func (c *Cache) writer(onClose func()) *Writer {
	return &Writer{Cache: c, close: onClose, unpacking: make(chan struct{}, min(runtime.GOMAXPROCS(0), 16))}
}

func (c *Cache) create() error {
	if err := c.mark(); err != nil {
		return err
	}
	for _, name := range []string{"tmp", "trees"} {
		if err := os.MkdirAll(c.path(name), 0o777); err != nil {
			return err
		}
	}
	return nil
}

// mark makes the folder a cache, unless it has something else under a name that a cache uses.
func (c *Cache) mark() error {
	// The marker is written before any of the folders, so they are looked for first:
	// a cache that another process is making at this moment is then never taken for a stranger's.
	hasFolders := false
	for _, folder := range sweptFolders {
		top, _, _ := strings.Cut(folder.name, "/")
		if _, err := os.Lstat(c.path(top)); err == nil {
			hasFolders = true
			break
		}
	}
	marker, err := c.marker()
	isMarked := err == nil && strings.HasPrefix(format, marker)
	isFree := err != nil && !hasFolders
	switch {
	case marker == format:
		return nil
	case !isMarked && !isFree:
		return fmt.Errorf("%s holds files that are not a plugship cache's", c.Dir)
	}
	return atomicfile.WriteFile(c.path("format"), []byte(format), atomicfile.Options{NoSync: true})
}

// Temporary gives an empty cache that is deleted when it is closed.
func Temporary() (*Writer, error) {
	dir, err := os.MkdirTemp("", "plugship-")
	if err != nil {
		return nil, err
	}
	c, err := Open(dir)
	if err == nil {
		err = c.create()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return c.writer(func() { os.RemoveAll(dir) }), nil
}

// GitDir is the place for what an import has fetched from a repository. Any pruning deletes it.
func (w *Writer) GitDir(repository string) string { return w.path("git", jsonfile.Key(repository)) }

// Close ends the writing.
func (w *Writer) Close() { w.close() }

// Put stores a blob, unless a whole copy is there.
func (w *Writer) Put(blob artifact.Blob) error {
	if w.blobs.Has(blob.Digest, blob.Size) && w.Holds(blob.Descriptor) {
		return nil
	}
	return w.blobs.Put(blob.Digest, blob)
}

// exclusively runs a short step that no other writer runs at the same time, in this process or another.
func (w *Writer) exclusively(ctx context.Context, step func() error) error {
	unlock, err := w.lock("records", "another plugship, which is writing to the cache").Take(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return step()
}
