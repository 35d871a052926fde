package artifact

import (
	"bufio"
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
	"sync"
	"syscall"
	"time"
)

// ErrNoLinks says that [Unpacker.Adopt] could not link a file. Start again and unpack every layer.
var ErrNoLinks = errors.New("cannot hard-link")

// Adopt takes a file from an earlier tree in place of unpacking it. The caller has checked its hash.
func (u *Unpacker) Adopt(ctx context.Context, f File, from string) error {
	target, err := u.reserve(f)
	if err != nil {
		return err
	}
	if err := os.Link(from, target); err != nil {
		return fmt.Errorf("%w: %s", ErrNoLinks, from)
	}
	u.record(f)
	return ctx.Err()
}

// writeFile creates a read-only file, and records it with the hash of what was written.
func (u *Unpacker) writeFile(ctx context.Context, f File, content io.Reader) error {
	target, err := u.reserve(f)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o444)
	if f.Executable {
		mode = 0o555
	}
	// O_NONBLOCK means nothing to a regular file, but it saves the four system
	// calls with which Go would otherwise set the flag and clear it again.
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, mode)
	if err != nil {
		return err
	}
	hash := sha256.New()
	copyErr := copyBuffered(io.MultiWriter(contextWriter{ctx}, out, hash), content)
	closeErr := out.Close()
	f.SHA256 = hex.EncodeToString(hash.Sum(nil))
	u.record(f)
	if err := cmp.Or(copyErr, closeErr); err != nil {
		return err
	}
	return os.Chtimes(target, time.Time{}, f.ModTime())
}

// writeBuffers saves each of a plugin's many files from allocating a buffer.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// copyBuffered gathers the decompressor's small pieces into large writes, which take fewer system calls.
func copyBuffered(w io.Writer, r io.Reader) error {
	buffered := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(buffered)
	buffered.Reset(w)
	if _, err := buffered.ReadFrom(r); err != nil {
		return err
	}
	return buffered.Flush()
}

// reserve checks a file against the limits and the paths so far, makes its folder, and gives its path on disk.
func (u *Unpacker) reserve(f File) (string, error) {
	u.mu.Lock()
	err := u.tree.AddFile(f.Path, f.Size)
	u.mu.Unlock()
	if err != nil {
		return "", err
	}
	if err := u.makeFolder(path.Dir(f.Path)); err != nil {
		return "", err
	}
	return u.pathOnDisk(f.Path), nil
}

// makeFolder makes a folder and its parents.
//
// Two goroutines may both find a folder missing, and both try to make it. The second is told that it exists, and
// what exists is a folder, because the tree refuses a file at that path. A name is stored only after its folder
// is there, so a goroutine that finds the name can write into the folder at once.
func (u *Unpacker) makeFolder(name string) error {
	if name == "." {
		return nil
	}
	if _, made := u.folders.Load(name); made {
		return nil
	}
	if err := u.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	err := os.Mkdir(u.pathOnDisk(name), 0o777)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	u.folders.Store(name, true)
	return nil
}

func (u *Unpacker) pathOnDisk(name string) string {
	return filepath.Join(u.dir, filepath.FromSlash(name))
}

func (u *Unpacker) record(f File) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.files = append(u.files, f)
}
