package remote

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/blobs"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lock"
)

const maxBundleEntries = 1_000_000

// A bundle keeps a layout in a tar, which is read in place and never unpacked.
// New blobs wait in a folder beside it until the whole tar is written anew.
type bundle struct {
	path    string
	file    *os.File // nil if there is none yet
	members map[string]span

	begin  func() error
	staged blobs.Store
	unlock func()   // nil until the stage is taken
	added  sync.Map // of sizes, by path in the layout
}

// A span is where a member's content lies in the tar.
type span struct{ offset, size int64 }

func openBundle(name string) (*bundle, error) {
	stage := filepath.Join(filepath.Dir(name), atomicfile.Prefix+filepath.Base(name))
	b := &bundle{path: name, members: map[string]span{}, staged: blobs.Store{Dir: stage, NoSync: true}}
	b.begin = sync.OnceValue(b.takeStage)
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	}
	if err != nil {
		return nil, err
	}
	b.file = file
	if err := b.scan(); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// scan notes where each member lies, so that it can be read in place.
func (b *bundle) scan() error {
	archive := tar.NewReader(b.file)
	last := ""
	for range maxBundleEntries {
		header, err := archive.Next()
		_, indexed := b.members[oci.ImageIndexFile]
		switch {
		case err == io.EOF && indexed:
			return nil
		case err == io.EOF:
			return fault.New(fault.Invalid, "%s is not a bundle: it has no index.json", b.path)
		case err != nil && last == "":
			return fault.New(fault.Invalid, "%s is not a bundle, which is an uncompressed tar: %w", b.path, err)
		case err != nil:
			damaged := strings.Replace(last, "blobs/sha256/", "sha256:", 1)
			return fault.New(fault.Tampered, "%s is cut short or damaged at %.100q: %w", b.path, damaged, err)
		}
		last = path.Clean(header.Name)
		// A million names of any length would not fit in memory.
		if len(last) > maxMemberName {
			return fault.New(fault.Invalid, "%s has a name longer than %d bytes, the limit: %.100q",
				b.path, maxMemberName, last)
		}
		if header.Typeflag == tar.TypeReg {
			offset, _ := b.file.Seek(0, io.SeekCurrent)
			b.members[last] = span{offset, header.Size}
		}
	}
	return fault.New(fault.Invalid, "%s has more than %d entries, the limit", b.path, maxBundleEntries)
}

const maxMemberName = 255

type member struct{ *io.SectionReader }

func (member) Close() error { return nil }

func (b *bundle) open(name string) (io.ReadSeekCloser, error) {
	if _, added := b.added.Load(name); added {
		return os.Open(filepath.Join(b.staged.Dir, name))
	}
	if at, ok := b.members[name]; ok {
		return member{io.NewSectionReader(b.file, at.offset, at.size)}, nil
	}
	return nil, fs.ErrNotExist
}

// takeStage claims the staging folder. Its name is fixed, so the next run clears what a killed one left.
func (b *bundle) takeStage() error {
	busy := fmt.Errorf("another process is writing %s; run the command again when it is done", b.path)
	unlock, err := lock.File(filepath.Join(b.staged.Dir, "lock"), b.path).Try()
	if errors.Is(err, lock.ErrHeld) {
		return busy
	}
	if err != nil {
		return err
	}
	b.unlock = unlock
	// A writer that finished since the bundle was opened has replaced the file, and its releases would be lost.
	opened, _ := b.file.Stat()
	current, err := os.Stat(b.path)
	if err == nil && !os.SameFile(opened, current) {
		return busy
	}
	return nil
}

func (b *bundle) put(blob artifact.Blob) error {
	if err := b.begin(); err != nil {
		return err
	}
	if err := b.staged.Put(blob.Digest, blob); err != nil {
		return err
	}
	b.added.Store(blobPath(blob.Digest), blob.Size)
	return nil
}

func (b *bundle) update(ctx context.Context, change func(*index) ([]byte, error)) error {
	present, err := readIndex(b)
	if err != nil {
		return err
	}
	if err := b.begin(); err != nil {
		return err
	}
	indexJSON, err := change(present)
	if err != nil {
		return err
	}
	return atomicfile.Write(b.path, atomicfile.Options{StageIn: b.staged.Dir}, func(w io.Writer) error {
		// Windows does not replace a file that is open.
		defer b.file.Close()
		return b.writeTar(ctx, w, indexJSON)
	})
}

// writeTar writes the marker, the index, and then every other member in the order of their names.
func (b *bundle) writeTar(ctx context.Context, w io.Writer, indexJSON []byte) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	archive := tar.NewWriter(buffered)
	if err := writeDocument(archive, oci.ImageLayoutFile, []byte(layoutMarker)); err != nil {
		return err
	}
	if err := writeDocument(archive, oci.ImageIndexFile, indexJSON); err != nil {
		return err
	}
	sizes := b.contentSizes()
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := b.copyMember(archive, name, sizes[name]); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// contentSizes gives the size of every member, old or new, apart from the marker and the index.
func (b *bundle) contentSizes() map[string]int64 {
	sizes := map[string]int64{}
	for name, at := range b.members {
		sizes[name] = at.size
	}
	for name, size := range b.added.Range {
		sizes[name.(string)] = size.(int64)
	}
	delete(sizes, oci.ImageLayoutFile)
	delete(sizes, oci.ImageIndexFile)
	return sizes
}

func (b *bundle) copyMember(archive *tar.Writer, name string, size int64) error {
	file, err := b.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if hex, isBlob := strings.CutPrefix(name, "blobs/sha256/"); isBlob {
		blob := oci.Descriptor{Digest: digest.NewDigestFromEncoded(digest.SHA256, hex), Size: size}
		content = artifact.Verified(file, blob)
	}
	return writeMember(archive, name, size, content)
}

func writeDocument(archive *tar.Writer, name string, data []byte) error {
	return writeMember(archive, name, int64(len(data)), bytes.NewReader(data))
}

func writeMember(archive *tar.Writer, name string, size int64, content io.Reader) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644, ModTime: time.Unix(0, 0)}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

func (b *bundle) close() {
	_ = b.file.Close()
	if b.unlock != nil {
		// The lock is held while the stage empties, and released before the rest goes, as Windows demands.
		os.RemoveAll(b.staged.Folder())
		b.unlock()
		os.RemoveAll(b.staged.Dir)
	}
}
