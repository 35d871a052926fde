package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/portable"
)

// An inventory lists a tree's files, and the layers that they came from.
type inventory struct {
	artifact.Tree
	Layers  []digest.Digest `json:"layers"` // empty unless each file's path is the one in its layer
	Checked stamp           `json:"checked,omitzero"`
}

// A stamp says when every file of a tree was last known to be right, so that it need not be hashed again.
//
// A program that writes a file moves its change time past the stamp, and cannot set that time back.
// A power cut moves no time: it can leave a file that was never flushed full of zeros. So a stamp
// holds only until the machine restarts, unless the files were hashed after a restart.
type stamp struct {
	At     time.Time `json:"at"`
	Boot   string    `json:"boot"`
	OnDisk bool      `json:"on_disk,omitempty"`
}

func newStamp(at time.Time) stamp { return stamp{At: at.UTC(), Boot: portable.BootID()} }

func (s stamp) holds() bool {
	return portable.BootID() != "" && (s.OnDisk || s.Boot == portable.BootID())
}

func (c *Cache) inventoryPath(key digest.Digest) string {
	return c.path("inventories", key.Encoded()+".json")
}

func (c *Cache) inventory(key digest.Digest) (*inventory, error) {
	inv, err := jsonfile.Read[inventory](c.inventoryPath(key))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, jsonfile.ErrDamaged) {
		err = fault.New(fault.Tampered, "the inventory of %s is missing or damaged", c.Root(key))
	}
	inv.Dir = c.Root(key)
	return &inv, err
}

// saveInventory does not flush, since a lost inventory is noticed, and the next pull writes it again.
func (w *Writer) saveInventory(key digest.Digest, inv *inventory) error {
	return jsonfile.Write(w.inventoryPath(key), inv, atomicfile.Options{StageIn: w.path("tmp"), NoSync: true})
}

func inTree(root, name string) string { return filepath.Join(root, filepath.FromSlash(name)) }

// A fileState is how a file compares with its inventory.
type fileState int

const (
	untouched fileState = iota
	touched             // its times have moved since the stamp, and its content is right
	changed
	missing
)

func (s fileState) isDamaged() bool { return s == changed || s == missing }

// checkFiles works in batches, so that a small tree costs no goroutine.
func (inv *inventory) checkFiles(files []artifact.File, hashAll bool) []fileState {
	const batch = 128
	states := make([]fileState, len(files))
	checkBatch := func(start int) {
		for i := start; i < min(start+batch, len(files)); i++ {
			states[i] = inv.checkFile(files[i], hashAll)
		}
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start := batch; start < len(files); start += batch {
		group.Go(func() error {
			checkBatch(start)
			return nil
		})
	}
	checkBatch(0)
	_ = group.Wait()
	return states
}

func (inv *inventory) checkFile(f artifact.File, hashAll bool) fileState {
	path := inTree(inv.Dir, f.Path)
	info, err := os.Lstat(path)
	if err != nil {
		return missing
	}
	modeDiffers := runtime.GOOS != "windows" && (info.Mode()&0o100 != 0) != f.Executable
	if !info.Mode().IsRegular() || info.Size() != f.Size || modeDiffers {
		return changed
	}
	state := touched
	if info.ModTime().Equal(f.ModTime()) && !portable.ChangeTime(info).After(inv.Checked.At) {
		state = untouched
	}
	if state == untouched && inv.Checked.holds() && !hashAll {
		return state
	}
	if sum, err := artifact.HashFile(path); err != nil || sum != f.SHA256 {
		return changed
	}
	return state
}
