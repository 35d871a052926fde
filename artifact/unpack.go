package artifact

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plan"
)

// A File is one unpacked file.
type File struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
	SHA256     string `json:"sha256"`
	Layer      int    `json:"layer"` // an index into the content's layers
}

// ModTime is the time that the file is given: one between 2000 and 2009 that its
// content chooses. Any later write changes it, and any copy of a tree agrees on it.
func (f File) ModTime() time.Time {
	seconds, _ := strconv.ParseInt(fmt.Sprintf("%.7s", f.SHA256), 16, 64)
	return time.Unix(946684800+seconds&^1, 0)
}

// An Unpacker writes layers into an empty folder, as read-only files. It makes
// only files and folders, so no path can lead out of that folder.
// Its methods may be called for different layers at once.
type Unpacker struct {
	dir     string
	content Content

	mu      sync.Mutex
	tree    portable.Tree
	entries int
	files   []File
	folders sync.Map
}

// NewUnpacker unpacks content into dir.
func NewUnpacker(dir string, content Content, limits plan.Limits) *Unpacker {
	return &Unpacker{dir: dir, content: content, tree: portable.Tree{Limits: limits}}
}

// Layer unpacks the content's index-th layer from r, whose digest the caller has checked.
func (u *Unpacker) Layer(ctx context.Context, index int, r io.ReadSeeker) error {
	err := u.layer(ctx, index, r)
	_, onDisk := errors.AsType[*fs.PathError](err)
	if _, pastLimit := errors.AsType[*portable.LimitError](err); err == nil || onDisk || pastLimit || ctx.Err() != nil {
		return err
	}
	if u.content.Origin == Foreign {
		err = fmt.Errorf("%w\n  it is %s, which may not be a plugin at all", err, u.content.kind)
	}
	return fault.New(fault.Tampered, "layer %s is refused: %w", u.content.Layers[index].Digest, err)
}

func (u *Unpacker) layer(ctx context.Context, index int, r io.ReadSeeker) error {
	layer := u.content.Layers[index]
	stream := bufio.NewReaderSize(r, int(min(max(layer.Size, 4<<10), 64<<10)))
	if magic, _ := stream.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		content, err := gzip.NewReader(stream)
		if err != nil {
			return err
		}
		stream = bufio.NewReader(content)
	}
	// Other tools store a lone file as it is, even under a tar's media type.
	header, _ := stream.Peek(262)
	isTar := bytes.HasSuffix(header, []byte("ustar")) && strings.Contains(layer.MediaType, "tar")
	if title := layer.Annotations[oci.AnnotationTitle]; u.content.Origin == Foreign && title != "" && !isTar {
		if _, err := r.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return u.write(ctx, File{Path: strings.TrimPrefix(title, "./"), Size: layer.Size, Layer: index}, r)
	}

	// Headers earn their room entry by entry, so endless ones are refused early.
	const headerRoom = 8 << 10
	room := &io.LimitedReader{R: stream, N: 2 << 20}
	archive := tar.NewReader(room)
	for {
		header, err := archive.Next()
		switch {
		case room.N <= 0:
			return errors.New("its tar headers are far larger than any file needs")
		case err == io.EOF:
			return nil
		case err != nil:
			return fmt.Errorf("it is not a whole tar or tar+gzip archive: %w", err)
		}
		if room.N += headerRoom; header.Typeflag == tar.TypeReg {
			room.N += min(header.Size, 1<<50)
		}
		if err := u.entry(ctx, index, header, archive); err != nil {
			return err
		}
	}
}

func (u *Unpacker) entry(ctx context.Context, layer int, header *tar.Header, content io.Reader) error {
	name := strings.TrimPrefix(header.Name, "./")
	if u.content.Origin == Attached {
		var inside bool
		if name, inside = strings.CutPrefix(name, plan.Staged+"/"); !inside {
			return fmt.Errorf("path %.400q is outside %s", header.Name, plan.Staged)
		}
	}
	switch header.Typeflag {
	case tar.TypeReg:
		return u.write(ctx, File{Path: name, Size: header.Size, Executable: header.Mode&0o100 != 0, Layer: layer}, content)
	case tar.TypeDir, tar.TypeXGlobalHeader:
		// Folders come into being with their files; their entries are only checked and counted.
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.entries++; u.entries > 2*u.tree.Limits.OrDefault().MaxFiles+portable.MaxDepth {
			return errors.New("it repeats entries without end")
		}
		if name = strings.TrimSuffix(name, "/"); name == "" || name == "." || header.Typeflag != tar.TypeDir {
			return ctx.Err()
		}
		return u.tree.AddFolder(name)
	}
	return fmt.Errorf("path %.400q is a link or a special file; a plugin holds only files and folders", header.Name)
}

// place admits a file, makes its folder, and gives its path on disk.
func (u *Unpacker) place(f File) (string, error) {
	u.mu.Lock()
	err := u.tree.AddFile(f.Path, f.Size)
	u.mu.Unlock()
	if err != nil {
		return "", err
	}
	return filepath.Join(u.dir, filepath.FromSlash(f.Path)), u.makeFolder(path.Dir(f.Path))
}

func (u *Unpacker) makeFolder(name string) error {
	if _, made := u.folders.Load(name); made || name == "." {
		return nil
	}
	if err := u.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(u.dir, filepath.FromSlash(name)), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	u.folders.Store(name, true)
	return nil
}

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

func (u *Unpacker) write(ctx context.Context, f File, content io.Reader) error {
	target, err := u.place(f)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o444)
	if f.Executable {
		mode = 0o555
	}
	// With O_NONBLOCK, which means nothing to a plain file, Go spares itself four system calls.
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, mode)
	if err != nil {
		return err
	}
	hash := sha256.New()
	// The decompressor gives small pieces, and the file system does better with large ones.
	writer := writers.Get().(*bufio.Writer)
	defer writers.Put(writer)
	writer.Reset(io.MultiWriter(cancellable{ctx}, out, hash))
	if _, err = writer.ReadFrom(content); err == nil {
		err = writer.Flush()
	}
	f.SHA256 = hex.EncodeToString(hash.Sum(nil))
	u.record(f)
	return cmp.Or(err, out.Close(), os.Chtimes(target, time.Time{}, f.ModTime()))
}

func (u *Unpacker) record(f File) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.files = append(u.files, f)
}

// Adopt takes a file from an earlier tree in place of unpacking it. The caller has checked its hash.
func (u *Unpacker) Adopt(ctx context.Context, f File, from string) error {
	target, err := u.place(f)
	if err != nil {
		return err
	}
	if os.Link(from, target) == nil {
		u.record(f)
		return ctx.Err()
	}
	return fmt.Errorf("%w: %s", ErrNoLinks, from)
}

// ErrNoLinks says that [Unpacker.Adopt] could not link a file. Start again and unpack every layer.
var ErrNoLinks = errors.New("cannot hard-link")
