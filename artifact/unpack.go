package artifact

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plan"
)

const (
	gzipMagic      = "\x1f\x8b"
	tarMagic       = "ustar"
	tarMagicOffset = 257

	// A tar may be read for initialAllowance bytes, and each entry adds entryAllowance and the size of its file.
	// So an archive of endless headers is refused early, however well it compresses.
	initialAllowance = 2 << 20
	entryAllowance   = 8 << 10
	// maxFileAllowance keeps a size that a header states from overflowing the allowance.
	maxFileAllowance = 1 << 50
)

// An Unpacker writes layers into an empty folder, as read-only files. It makes
// only files and folders, so no path can lead out of that folder.
// Its methods may be called for different layers at once.
type Unpacker struct {
	dir     string
	content Content

	// Every path is added to tree, under mu, before anything is made for it on disk. The tree refuses a path that
	// clashes with an earlier one, so two goroutines never write the same file, and they write without the lock.
	mu           sync.Mutex
	tree         portable.Tree
	otherEntries int // the count of tar entries that are not files
	files        []File

	// folders holds the paths of the folders that have been made, which saves a system call for most files.
	folders sync.Map
}

// NewUnpacker unpacks content into dir.
func NewUnpacker(dir string, content Content, limits plan.Limits) *Unpacker {
	return &Unpacker{dir: dir, content: content, tree: portable.Tree{Limits: limits}}
}

// Layer unpacks the content's index-th layer from r, whose digest the caller has checked.
func (u *Unpacker) Layer(ctx context.Context, index int, r io.ReadSeeker) error {
	err := u.unpackLayer(ctx, index, r)
	if err == nil {
		return nil
	}
	// A failing disk, a limit that the user can raise and an interrupt are no evidence of tampering.
	_, isDiskError := errors.AsType[*fs.PathError](err)
	_, isPastLimit := errors.AsType[*portable.LimitError](err)
	if isDiskError || isPastLimit || ctx.Err() != nil {
		return err
	}
	if u.content.Origin == Foreign {
		err = fault.New(ErrNoPlugin, "%w\n  it is %s, which may not be a plugin at all", err, u.content.kind)
	}
	return fault.New(fault.Tampered, "layer %s is refused: %w", u.content.Layers[index].Digest, err)
}

func (u *Unpacker) unpackLayer(ctx context.Context, index int, r io.ReadSeeker) error {
	layer := u.content.Layers[index]
	stream, err := decompress(r, layer.Size)
	if err != nil {
		return err
	}
	// Other tools store a single file as it is, with its name as the title, even under a tar's media type.
	isTar := hasTarMagic(stream) && strings.Contains(layer.MediaType, "tar")
	title := layer.Annotations[oci.AnnotationTitle]
	isSingleFile := u.content.Origin == Foreign && title != "" && !isTar
	if !isSingleFile {
		return u.unpackTar(ctx, index, stream)
	}
	// The file is the layer's own bytes, so one that happens to be compressed stays so.
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return err
	}
	f := File{Path: strings.TrimPrefix(title, "./"), Size: layer.Size, Layer: index}
	return u.writeFile(ctx, f, r)
}

// decompress reads a layer of that size, through gzip if it starts as a gzip stream does.
func decompress(r io.Reader, size int64) (*bufio.Reader, error) {
	// A large buffer saves system calls, and a small layer need not allocate one.
	bufferSize := min(max(size, 4<<10), 64<<10)
	stream := bufio.NewReaderSize(r, int(bufferSize))
	start, _ := stream.Peek(len(gzipMagic)) // A stream that is too short does not match.
	if string(start) != gzipMagic {
		return stream, nil
	}
	content, err := gzip.NewReader(stream)
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(content), nil
}

func hasTarMagic(stream *bufio.Reader) bool {
	start, _ := stream.Peek(tarMagicOffset + len(tarMagic))
	return bytes.HasSuffix(start, []byte(tarMagic))
}

func (u *Unpacker) unpackTar(ctx context.Context, layer int, r io.Reader) error {
	allowance := &io.LimitedReader{R: r, N: initialAllowance}
	archive := tar.NewReader(allowance)
	for {
		header, err := archive.Next()
		// The allowance is checked first, because to the tar reader its end looks like the end of the input.
		if allowance.N <= 0 {
			return errors.New("its tar headers are far larger than any file needs")
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return fmt.Errorf("it is not a whole tar or tar+gzip archive: %w", err)
		}
		allowance.N += entryAllowance
		if header.Typeflag == tar.TypeReg {
			allowance.N += min(header.Size, maxFileAllowance)
		}
		if err := u.unpackEntry(ctx, layer, header, archive); err != nil {
			return err
		}
	}
}

func (u *Unpacker) unpackEntry(ctx context.Context, layer int, header *tar.Header, content io.Reader) error {
	name, err := u.pathInPlugin(header)
	if err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeReg:
		f := File{Path: name, Size: header.Size, Executable: header.Mode&0o100 != 0, Layer: layer}
		return u.writeFile(ctx, f, content)
	case tar.TypeDir, tar.TypeXGlobalHeader:
		return u.checkOtherEntry(ctx, name, header.Typeflag)
	}
	return fmt.Errorf("path %.400q is a link or a special file; a plugin holds only files and folders", header.Name)
}

// pathInPlugin gives an entry's path from the plugin's root, which in a container image is [plan.Staged].
func (u *Unpacker) pathInPlugin(header *tar.Header) (string, error) {
	name := strings.TrimPrefix(header.Name, "./")
	if u.content.Origin != Attached {
		return name, nil
	}
	name, inside := strings.CutPrefix(name, plan.Staged+"/")
	if !inside {
		return "", fmt.Errorf("path %.400q is outside %s", header.Name, plan.Staged)
	}
	return name, nil
}

// checkOtherEntry counts and checks the entry of a folder or a global header.
// It writes nothing, because a folder is made when its first file is.
func (u *Unpacker) checkOtherEntry(ctx context.Context, name string, typeflag byte) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	// The tree lets a folder be added again, so its limits alone would not stop an archive that repeats one.
	maxEntries := 2*u.tree.Limits.OrDefault().MaxFiles + portable.MaxDepth
	u.otherEntries++
	if u.otherEntries > maxEntries {
		return errors.New("it repeats entries without end")
	}
	name = strings.TrimSuffix(name, "/")
	isRoot := name == "" || name == "."
	if isRoot || typeflag != tar.TypeDir {
		return ctx.Err()
	}
	return u.tree.AddFolder(name)
}
