// Package cache is the content-addressed store of pulled plugins.
//
// Every write is staged inside the cache and published by rename: blobs, then
// the tree, then the name. Any number of processes may share a cache, and any
// may be killed at any moment. Reading takes no lock and writes nothing.
//
// The cache guards against accidents and a hostile registry, not against other
// programs of the same user. It applies no trust policy: its caller does.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/blobs"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
)

const format = "plugship cache 1\n"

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
	c := &Cache{dir, blobs.Store{Dir: dir, StageIn: filepath.Join(dir, "tmp"), NoSync: true}}
	if found, _ := os.ReadFile(c.path("format")); strings.HasPrefix(string(found), "plugship cache") && string(found) != format {
		return nil, fmt.Errorf("%s is a %.30q, which this plugship does not read; upgrade plugship, or use another cache", dir, strings.TrimSpace(string(found)))
	}
	return c, nil
}

func (c *Cache) path(parts ...string) string { return filepath.Join(c.Dir, filepath.Join(parts...)) }

// Root is where a digest's tree is, if it is there.
func (c *Cache) Root(d digest.Digest) string { return c.path("trees", d.Encoded()) }

// staged is for files that are checked when read and can be fetched again, so they are not synced.
func (c *Cache) staged() atomicfile.Options {
	return atomicfile.Options{StageIn: c.blobs.StageIn, NoSync: true}
}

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
	release   func()
	unpacking chan struct{}
	records   sync.Mutex
}

// Begin creates the cache if need be, and waits for any pruning to end.
func (c *Cache) Begin(ctx context.Context) (*Writer, error) { return c.begin(ctx, false) }

func (c *Cache) begin(ctx context.Context, alone bool) (*Writer, error) {
	if err := c.create(); err != nil {
		return nil, fmt.Errorf("cannot write to the cache: %w\n  name another with --cache or PLUGSHIP_CACHE", err)
	}
	// Everyone passes the turnstile, and a pruner holds it while it waits, so a stream of writers cannot starve it.
	turnstile, lock := c.lock("turnstile"), c.lock("writers")
	defer turnstile.Close()
	for _, l := range []*flock.Flock{turnstile, lock} {
		take := l.TryRLockContext
		if alone {
			take = l.TryLockContext
		}
		if _, err := take(ctx, 5*time.Millisecond); err != nil {
			return nil, fmt.Errorf("cannot lock the cache: %w", err)
		}
	}
	return c.writer(func() { lock.Close() }), nil
}

func (c *Cache) lock(name string) *flock.Flock {
	return flock.New(c.path("locks", name), flock.SetPermissions(0o666))
}

func (c *Cache) writer(release func()) *Writer {
	return &Writer{Cache: c, release: release, unpacking: make(chan struct{}, min(runtime.GOMAXPROCS(0), 16))}
}

// create refuses a folder that holds something else, since pruning deletes what it does not know.
func (c *Cache) create() error {
	entries, _ := os.ReadDir(c.Dir)
	// A power cut may leave the marker empty.
	marker, unmarked := os.ReadFile(c.path("format"))
	if unmarked == nil && !strings.HasPrefix(format, string(marker)) {
		return fmt.Errorf("%s holds files that are not a plugship cache's", c.Dir)
	}
	if unmarked != nil && slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return slices.Contains([]string{"tmp", "blobs", "trees", "inventories", "repositories", "index"}, e.Name())
	}) {
		return fmt.Errorf("%s holds files that are not a plugship cache's", c.Dir)
	} else if unmarked != nil {
		if err := atomicfile.WriteFile(c.path("format"), []byte(format), atomicfile.Options{NoSync: true}); err != nil {
			return err
		}
	}
	for _, name := range []string{"tmp", "trees", "locks"} {
		if err := os.MkdirAll(c.path(name), 0o777); err != nil {
			return err
		}
	}
	return nil
}

// Temporary gives an empty cache that is deleted when it is closed.
func Temporary() (*Writer, error) {
	dir, err := os.MkdirTemp("", "plugship-")
	if err != nil {
		return nil, err
	}
	c, err := Open(dir)
	if err == nil {
		err = errors.Join(os.Mkdir(c.path("tmp"), 0o777), os.Mkdir(c.path("trees"), 0o777))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return c.writer(func() { os.RemoveAll(dir) }), nil
}

// Close ends the writing.
func (w *Writer) Close() { w.release() }

// Put stores a blob, unless a whole copy is there.
func (w *Writer) Put(blob artifact.Blob) error {
	if w.blobs.Has(blob.Digest, blob.Size) && w.Holds(blob.Descriptor) {
		return nil
	}
	return w.blobs.Put(blob.Digest, blob)
}
