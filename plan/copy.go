package plan

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/text/transform"

	"github.com/plugship/plugship/internal/pooled"
)

// Mode is the file's permissions wherever it is stored: only its executable bit counts.
func (f File) Mode() fs.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}

// open gives the bytes that ship.
func (f File) open() (io.ReadCloser, error) {
	if f.content != "" {
		return io.NopCloser(strings.NewReader(f.content)), nil
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return nil, err
	}
	if f.lineEnd == "" {
		return source, nil
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(source, f.lineEnd), source}, nil
}

// WriteTo copies the bytes that ship, and fails if their size is no longer the planned one.
func (f File) WriteTo(w io.Writer) (int64, error) {
	source, err := f.open()
	if err != nil {
		return 0, err
	}
	defer source.Close()
	n, err := pooled.Copy(w, io.LimitReader(source, f.Size))
	if err != nil {
		return n, err
	}
	// The copy stops at the planned size, so only one more read shows that the file has grown.
	extra, _ := source.Read(make([]byte, 1))
	if n < f.Size || extra > 0 {
		return n, fmt.Errorf("%s changed after it was planned; try again", f.Source)
	}
	return n, nil
}

// WriteTar adds the file to an archive under prefix, with nothing that depends on time, owner or umask.
func (f File) WriteTar(archive *tar.Writer, prefix string) error {
	header := &tar.Header{
		Typeflag: tar.TypeReg,
		Name:     prefix + f.Target,
		Size:     f.Size,
		Mode:     int64(f.Mode()),
		ModTime:  time.Unix(0, 0),
		Format:   tar.FormatPAX,
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := f.WriteTo(archive)
	return err
}
