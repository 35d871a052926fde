package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

const stagePrefix = "tree-"

// A Job is one tree to install.
type Job struct {
	// Key is the digest of the manifest that has the layers.
	Key     digest.Digest
	Content artifact.Content
	Limits  plan.Limits
	// Earlier is the key of a tree that may share layers with this one. Their files are checked and linked.
	Earlier digest.Digest
}

// Staged is a tree whose every file has just been hashed, and that only its caller knows of.
// Call Discard when done with it, whether or not it was published.
type Staged struct {
	*artifact.Tree
	writer *Writer
	job    Job
	stage  string // empty if the tree was in the cache already
}

// Installed is a published tree.
type Installed struct {
	*artifact.Tree
	Repaired []Damage
	SetAside []string // where the changed and added files are now
}

// Unpack unpacks each layer as it arrives. A tree that is in the cache and whole is not unpacked again.
func (w *Writer) Unpack(ctx context.Context, job Job, layers *Download) (*Staged, error) {
	if tree, err := w.recheck(job.Key); err == nil {
		// The layers are kept too, so that the tree can be repaired offline.
		for i := range layers.layers {
			if err := layers.layers[i].wait(ctx); err != nil {
				return nil, err
			}
		}
		return &Staged{Tree: tree, writer: w, job: job}, nil
	}
	staged, err := w.unpack(ctx, job, layers)
	if errors.Is(err, artifact.ErrNoLinks) {
		job.Earlier = ""
		return w.unpack(ctx, job, layers)
	}
	return staged, err
}

func (w *Writer) unpack(ctx context.Context, job Job, layers *Download) (*Staged, error) {
	stage, err := os.MkdirTemp(w.path("tmp"), stagePrefix)
	if err != nil {
		return nil, err
	}
	staged := &Staged{writer: w, job: job, stage: stage}
	if staged.Tree, err = w.unpackInto(ctx, filepath.Join(stage, "plugin"), job, layers); err != nil {
		staged.Discard()
		return nil, err
	}
	return staged, nil
}

func (w *Writer) unpackInto(ctx context.Context, dir string, job Job, layers *Download) (*artifact.Tree, error) {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return nil, err
	}
	earlier := w.earlierTree(job)
	unpacker := artifact.NewUnpacker(dir, job.Content, job.Limits)
	group, ctx := errgroup.WithContext(ctx)
	for i, layer := range job.Content.Layers {
		group.Go(func() error {
			if err := layers.layers[i].wait(ctx); err != nil {
				return err
			}
			if layers.layers[i].weight < heaviest {
				w.unpacking <- struct{}{}
				defer func() { <-w.unpacking }()
			}
			if files, whole := earlier.filesOf(layer.Digest); whole {
				return adopt(ctx, unpacker, earlier.Dir, files, i)
			}
			return w.unpackLayer(ctx, unpacker, layer.Digest, i)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return unpacker.Finish()
}

func (w *Writer) unpackLayer(ctx context.Context, unpacker *artifact.Unpacker, layer digest.Digest, index int) error {
	file, err := os.Open(w.blobs.Path(layer))
	if err != nil {
		return err
	}
	defer file.Close()
	return unpacker.Layer(ctx, index, file)
}

// earlierTree is empty unless there is one to take files from.
func (w *Writer) earlierTree(job Job) *inventory {
	if job.Earlier == "" || job.Earlier == job.Key || job.Content.Origin != artifact.Native {
		return new(inventory)
	}
	inv, err := w.inventory(job.Earlier)
	if err != nil {
		return new(inventory)
	}
	return inv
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
	states := inv.checkFiles(files, true)
	return files, !slices.ContainsFunc(states, fileState.isDamaged)
}

func adopt(ctx context.Context, unpacker *artifact.Unpacker, from string, files []artifact.File, layer int) error {
	for _, f := range files {
		f.Layer = layer
		if err := unpacker.Adopt(ctx, f, inTree(from, f.Path)); err != nil {
			return err
		}
	}
	return nil
}

// Discard deletes whatever is still staged.
func (s *Staged) Discard() {
	if s.stage != "" {
		os.RemoveAll(s.stage)
	}
}

// Publish puts the tree in its place. It has no name there until it is remembered.
func (s *Staged) Publish(ctx context.Context) (*Installed, error) {
	if s.stage == "" {
		return &Installed{Tree: s.Tree}, nil
	}
	inv := &inventory{Tree: *s.Tree}
	inv.Dir = s.writer.Root(s.job.Key)
	if s.job.Content.Origin == artifact.Native {
		for _, layer := range s.job.Content.Layers {
			inv.Layers = append(inv.Layers, layer.Digest)
		}
	}
	// A tree that is there already is damaged, and nothing may vouch for it until it is mended.
	if _, err := os.Lstat(inv.Dir); err != nil {
		inv.Checked = newStamp(time.Now())
	}
	// The inventory comes first, so that a tree is never without one.
	if err := s.writer.saveInventory(s.job.Key, inv); err != nil {
		return nil, err
	}
	installed := &Installed{Tree: &inv.Tree}
	if atomicfile.Rename(s.Dir, inv.Dir) == nil {
		return installed, nil
	}
	return installed, s.writer.exclusively(ctx, func() error { return s.repair(inv, installed) })
}

// repair mends a tree that is damaged, or that another process has just published. It goes
// file by file, so that a plugin which is running never loses its folder.
func (s *Staged) repair(inv *inventory, installed *Installed) error {
	found, err := inv.survey(true)
	if err != nil {
		return err
	}
	found.dropBytecode(inv.Dir)
	installed.Repaired = found.damage
	if installed.SetAside, err = s.writer.setAside(inv.Dir, found.altered()); err != nil {
		return err
	}
	for _, d := range found.damage {
		if d.Change == plugin.Added {
			continue
		}
		if err := move(inTree(s.Dir, d.Path), inTree(inv.Dir, d.Path)); err != nil {
			return err
		}
	}
	inv.Checked = newStamp(time.Now())
	return s.writer.saveInventory(s.job.Key, inv)
}
