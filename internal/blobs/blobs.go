// Package blobs is a folder of content named by digest, as OCI layouts and the cache both have.
package blobs

import (
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/atomicfile"
)

// A Store keeps blobs under Dir/blobs/sha256. Its digests must have been checked for form.
type Store struct {
	Dir     string
	StageIn string // as in [atomicfile.Options]
	NoSync  bool   // as in [atomicfile.Options]
}

// Path is where the blob is, if it is there.
func (s Store) Path(d digest.Digest) string { return filepath.Join(s.Folder(), d.Encoded()) }

// Folder holds every blob.
func (s Store) Folder() string { return filepath.Join(s.Dir, "blobs", "sha256") }

// Has reports a file of the blob's name and size. Only reading it shows whether it is whole.
func (s Store) Has(d digest.Digest, size int64) bool {
	info, err := os.Stat(s.Path(d))
	return err == nil && info.Size() == size
}

// Put stores content under a digest. It does not check the digest: content must fail to write if its own differs.
func (s Store) Put(d digest.Digest, content io.WriterTo) error {
	opts := atomicfile.Options{Mode: 0o444, StageIn: s.StageIn, NoSync: s.NoSync}
	return atomicfile.Write(s.Path(d), opts, func(w io.Writer) error {
		_, err := content.WriteTo(w)
		return err
	})
}
