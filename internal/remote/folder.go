package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/blobs"
	"github.com/plugship/plugship/internal/lock"
)

// A folder keeps a layout as files. Any number of processes may write to it.
type folder struct {
	dir    string
	create func() error
}

func newFolder(dir string) *folder {
	f := &folder{dir: dir}
	f.create = sync.OnceValue(f.mark)
	return f
}

// mark makes the folder a layout, unless it holds something else.
//
// Another process may be making the same layout. It writes the marker before any other file, and
// this one lists the folder before it looks for the marker. So if the listing shows that process's
// files, the marker is found too, and they are never taken for someone else's.
func (f *folder) mark() error {
	entries, err := os.ReadDir(f.dir)
	if HasLayout(f.dir) {
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.ContainsFunc(entries, isContent) {
		return fmt.Errorf("%s holds files and is not an OCI layout; name a new or empty folder", f.dir)
	}
	return atomicfile.WriteFile(filepath.Join(f.dir, oci.ImageLayoutFile), []byte(layoutMarker), atomicfile.Options{})
}

// isContent reports an entry that keeps a folder from counting as empty.
func isContent(entry fs.DirEntry) bool {
	return !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "lost+found"
}

// open reads only plain files inside the folder, which may have come from anywhere.
func (f *folder) open(name string) (io.ReadSeekCloser, error) {
	info, err := os.Stat(filepath.Join(f.dir, name))
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s in %s is not a file", name, f.dir)
	}
	return os.OpenInRoot(f.dir, name)
}

func (f *folder) put(blob artifact.Blob) error {
	if err := f.create(); err != nil {
		return err
	}
	return blobs.Store{Dir: f.dir, StageIn: f.dir}.Put(blob.Digest, blob)
}

// update holds the lock from reading the index to replacing it, so no writer drops another's entries.
// Readers take no lock, since the index is replaced by a rename and is therefore always whole.
func (f *folder) update(ctx context.Context, change func(*index) ([]byte, error)) error {
	unlock, err := lock.File(filepath.Join(f.dir, ".lock"), "another plugship, which is writing "+f.dir).Take(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	present, err := readIndex(f)
	if err != nil {
		return err
	}
	data, err := change(present)
	if err != nil {
		return err
	}
	atomicfile.Sweep(f.dir)
	return atomicfile.WriteFile(filepath.Join(f.dir, oci.ImageIndexFile), data, atomicfile.Options{})
}

func (*folder) close() {}

// HasLayout reports a folder that is an OCI layout.
func HasLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, oci.ImageLayoutFile))
	return err == nil
}
