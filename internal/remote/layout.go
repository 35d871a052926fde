package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// A Layout is an OCI image layout, in a folder or in a .tar, which is then called
// a bundle. It may hold many repositories. It is safe for concurrent use.
type Layout struct {
	path  string
	files layoutFiles

	mu        sync.Mutex
	index     *index
	edits     []edit
	referrers map[digest.Digest][]oci.Descriptor // read on first use
}

// layoutFiles is where a layout is kept.
type layoutFiles interface {
	// open reads a slash-separated path of the layout.
	open(name string) (io.ReadSeekCloser, error)
	put(blob artifact.Blob) error
	// update replaces index.json, atomically, with what change makes of the present one.
	update(ctx context.Context, change func(*index) ([]byte, error)) error
	close()
}

// OpenLayout opens the layout or bundle at path, which need not exist yet. It writes nothing.
func OpenLayout(path string) (*Layout, error) {
	files, err := openFiles(path)
	if err != nil {
		return nil, err
	}
	present, err := readIndex(files)
	if err != nil {
		files.close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Layout{path: path, files: files, index: present}, nil
}

func openFiles(path string) (layoutFiles, error) {
	if (ref.Reference{Layout: path}).IsBundle() {
		return openBundle(path)
	}
	return newFolder(path), nil
}

// Close drops what is not committed.
func (l *Layout) Close() { l.files.close() }

// MarkPartial records that the layout lacks blobs on purpose, because an earlier one carries them.
func (l *Layout) MarkPartial() { l.index.partial = true }

// References lists every release in the layout, sorted. What is attached to them is not among them.
func (l *Layout) References() ([]ref.Reference, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var refs []ref.Reference
	for repository, releases := range l.index.named {
		for name := range releases {
			if !ref.IsAttachmentTag(name) {
				refs = append(refs, ref.Reference{Layout: l.path, Repository: repository}.WithTarget(name))
			}
		}
	}
	slices.SortFunc(refs, func(a, b ref.Reference) int {
		return cmp.Or(
			cmp.Compare(a.Repository, b.Repository),
			cmp.Compare(a.Tag, b.Tag),
			cmp.Compare(a.Digest, b.Digest),
		)
	})
	return refs, l.checkExists()
}

func (l *Layout) checkExists() error {
	if !l.index.exists && len(l.edits) == 0 {
		return fault.New(fault.NotFound, "there is no OCI layout at %s", l.path)
	}
	return nil
}

func blobPath(d digest.Digest) string { return "blobs/sha256/" + d.Encoded() }

func (l *Layout) manifest(d digest.Digest) (*artifact.Manifest, error) {
	if artifact.CheckDigest(d) != nil {
		return nil, fs.ErrNotExist
	}
	file, err := l.files.open(blobPath(d))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, text.MaxDocument+1))
	if err != nil {
		return nil, err
	}
	// A manifest that is too large has been read only in part, and ParseManifest refuses it for its size.
	isWhole := len(raw) <= text.MaxDocument
	if got := digest.FromBytes(raw); isWhole && got != d {
		return nil, fault.New(fault.Tampered, "blob %s in %s is altered: its content has digest %s", d, l.path, got)
	}
	return artifact.ParseManifest(raw)
}

func (l *Layout) missing(d digest.Digest) error {
	if l.index.partial {
		return fault.New(fault.Tampered,
			"blob %s is not in %s, which was made with --since; import the earlier bundle first", d, l.path)
	}
	return fault.New(fault.Tampered, "blob %s is missing from %s, which is incomplete", d, l.path)
}

// carries reports whether the layout has the blob, and has it intact.
func (l *Layout) carries(blob oci.Descriptor) bool {
	file, err := l.files.open(blobPath(blob.Digest))
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, artifact.Verified(file, blob))
	return err == nil
}

func (l *Layout) record(e edit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.edits = append(l.edits, e)
	l.index.apply(e)
}

// commit repeats the edits on the index as it is now, so that what other processes have committed
// since the layout was opened is kept. A guarded tag that one of them has moved is a conflict.
func (l *Layout) commit(ctx context.Context) error {
	if len(l.edits) == 0 {
		return nil
	}
	return l.files.update(ctx, func(present *index) ([]byte, error) {
		for _, e := range l.edits {
			current := present.named[e.repository][e.name].Digest
			movedByOthers := current != e.before && current != e.target.Digest
			if e.guarded && movedByOthers {
				return nil, changedMeanwhile(ref.Reference{Layout: l.path, Repository: e.repository, Tag: e.name})
			}
			present.apply(e)
		}
		present.partial = present.partial || l.index.partial
		return present.encode()
	})
}
