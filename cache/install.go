package cache

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// parallelDownloads keeps a link full, and still lets layers arrive one after another, to be unpacked meanwhile.
const parallelDownloads = 6

// A Job is one tree to install.
type Job struct {
	Digest  digest.Digest
	Content artifact.Content
	Limits  plan.Limits
	// Fetch gives a layer that the cache lacks.
	Fetch func(context.Context, oci.Descriptor) artifact.Blob
	// Permit, if set, runs beside the downloads. Nothing is unpacked until it has returned nil.
	Permit func(context.Context) error
	// Accept, if set, sees the tree before anyone else can.
	Accept func(*artifact.Tree) error
	// Earlier is a tree that may share layers with this one. Their files are checked and linked.
	Earlier digest.Digest
}

// Installed is a tree whose every file has just been hashed.
type Installed struct {
	*artifact.Tree
	Repaired []Damage
	SetAside []string // where the changed and added files are now
}

// Install fetches and unpacks a tree. One that is there already is checked, and repaired if need be.
func (w *Writer) Install(ctx context.Context, job Job) (*Installed, error) {
	if job.Accept == nil {
		job.Accept = func(*artifact.Tree) error { return nil }
	}
	if tree, err := w.tree(job.Digest, true); err == nil {
		if err := w.eachLayer(ctx, job, nil); err != nil {
			return nil, err
		}
		return &Installed{Tree: tree}, job.Accept(tree)
	}
	installed, err := w.unpack(ctx, job)
	if errors.Is(err, artifact.ErrNoLinks) {
		job.Earlier = ""
		return w.unpack(ctx, job)
	}
	return installed, err
}

// eachLayer brings every layer into the cache and, once that is permitted, hands each to use.
func (w *Writer) eachLayer(ctx context.Context, job Job, use func(context.Context, int) error) error {
	transfers, cancel := context.WithCancel(ctx)
	defer cancel()
	group, transfers := errgroup.WithContext(transfers)
	permitted, downloading := make(chan struct{}), semaphore.NewWeighted(parallelDownloads)
	var refused error
	go func() {
		defer close(permitted)
		if job.Permit != nil {
			if refused = job.Permit(ctx); refused != nil {
				cancel()
			}
		}
	}()
	for i, layer := range job.Content.Layers {
		weight := weigh(layer, job.Content.Layers)
		if downloading.Acquire(transfers, weight) != nil {
			break
		}
		group.Go(func() error {
			err := w.Put(job.Fetch(transfers, layer))
			if downloading.Release(weight); err != nil || use == nil {
				return err
			} else if <-permitted; refused != nil {
				return refused
			} else if weight < parallelDownloads-1 {
				w.unpacking <- struct{}{}
				defer func() { <-w.unpacking }()
			}
			return use(transfers, i)
		})
	}
	err := group.Wait()
	<-permitted
	return cmp.Or(refused, err, ctx.Err())
}

// weigh gives a layer that is far larger than the rest most of the link, and with
// that no wait to be unpacked. It would otherwise arrive last, and be unpacked alone.
func weigh(layer oci.Descriptor, all []oci.Descriptor) int64 {
	var total int64
	for _, other := range all {
		total += other.Size
	}
	return min(max(layer.Size*int64(len(all))/max(total, 1), 1), parallelDownloads-1)
}

func (w *Writer) unpack(ctx context.Context, job Job) (*Installed, error) {
	stage, err := os.MkdirTemp(w.path("tmp"), "tree-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stage)
	dir := filepath.Join(stage, "plugin")
	if err := os.Mkdir(dir, 0o777); err != nil {
		return nil, err
	}
	earlier := new(inventory)
	if job.Earlier != "" && job.Earlier != job.Digest && job.Content.Origin == artifact.Native {
		if inv, err := w.inventory(job.Earlier); err == nil {
			earlier = inv
		}
	}
	unpacker := artifact.NewUnpacker(dir, job.Content, job.Limits)
	err = w.eachLayer(ctx, job, func(ctx context.Context, i int) error {
		layer := job.Content.Layers[i].Digest
		if files, whole := earlier.filesOf(layer); whole {
			return adopt(ctx, unpacker, earlier.Dir, files, i)
		}
		file, err := os.Open(w.blobs.Path(layer))
		if err != nil {
			return err
		}
		defer file.Close()
		return unpacker.Layer(ctx, i, file)
	})
	if err != nil {
		return nil, err
	}
	tree, err := unpacker.Finish()
	if err != nil {
		return nil, err
	} else if err := job.Accept(tree); err != nil {
		return nil, err
	}
	return w.publish(job, tree)
}

// filesOf gives the files that came from a layer, if they are all still intact.
func (inv *inventory) filesOf(layer digest.Digest) (files []artifact.File, whole bool) {
	at := slices.Index(inv.Layers, layer)
	if at < 0 {
		return nil, false
	}
	for _, f := range inv.Files {
		if f.Layer == at {
			files = append(files, f)
		}
	}
	var damaged atomic.Bool
	inParallel(len(files), func(i int) {
		if !isIntact(inv.Dir, files[i], true) {
			damaged.Store(true)
		}
	})
	return files, !damaged.Load()
}

func adopt(ctx context.Context, unpacker *artifact.Unpacker, from string, files []artifact.File, layer int) error {
	for _, f := range files {
		f.Layer = layer
		if err := unpacker.Adopt(ctx, f, filepath.Join(from, filepath.FromSlash(f.Path))); err != nil {
			return err
		}
	}
	return nil
}

// publish writes the inventory first, so that a tree is never without one.
func (w *Writer) publish(job Job, staged *artifact.Tree) (*Installed, error) {
	inv := inventory{Tree: *staged}
	inv.Dir = w.Root(job.Digest)
	for _, layer := range job.Content.Layers {
		if job.Content.Origin == artifact.Native {
			inv.Layers = append(inv.Layers, layer.Digest)
		}
	}
	if err := jsonfile.Write(w.inventoryPath(job.Digest), inv, w.staged()); err != nil {
		return nil, err
	}
	installed := &Installed{Tree: &inv.Tree}
	if atomicfile.Rename(staged.Dir, inv.Dir) == nil {
		return installed, nil
	}
	// The tree is there: damaged, or just published by another process. It is
	// mended file by file, so a plugin that is running never loses its folder.
	return installed, w.exclusively(func() (err error) {
		if installed.Repaired, err = survey(installed.Tree, true); err != nil {
			return err
		} else if installed.SetAside, err = w.setAside(inv.Dir, installed.Repaired); err != nil {
			return err
		}
		for _, d := range installed.Repaired {
			if to := filepath.Join(inv.Dir, filepath.FromSlash(d.Path)); d.Change != plugin.Added {
				err = cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o777), atomicfile.Rename(filepath.Join(staged.Dir, filepath.FromSlash(d.Path)), to))
			}
		}
		return err
	})
}
