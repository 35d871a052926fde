package artifact

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/pooled"
	"github.com/plugship/plugship/internal/text"
)

// A Blob is content that can be read any number of times.
type Blob struct {
	oci.Descriptor
	Open func() (io.ReadCloser, error)
}

// NewBlob holds data in memory.
func NewBlob(mediaType string, data []byte) Blob {
	return Blob{
		oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))},
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// Blob is the manifest as content to store.
func (m *Manifest) Blob() Blob { return NewBlob(m.MediaType, m.Raw) }

// Bytes reads a blob that is a document, and checks it.
func (b Blob) Bytes() ([]byte, error) {
	if b.Size > text.MaxDocument {
		return nil, fault.New(fault.Invalid, "blob %s is larger than %s, the limit for a document", b.Digest, text.Size(text.MaxDocument))
	}
	var data bytes.Buffer
	_, err := b.WriteTo(&data)
	return data.Bytes(), err
}

// WriteTo copies the blob, and fails if it is not what its descriptor says.
func (b Blob) WriteTo(w io.Writer) (int64, error) {
	r, err := b.Open()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return pooled.Copy(w, Verified(r, b.Descriptor))
}

// CheckDigest accepts only a whole SHA-256 digest.
func CheckDigest(d digest.Digest) error {
	if d.Validate() != nil || d.Algorithm() != digest.SHA256 {
		return errors.New("a digest is sha256: and 64 lowercase hex digits")
	}
	return nil
}

// Verified reads r, and fails in place of giving the last bytes unless size and digest are those of want.
func Verified(r io.Reader, want oci.Descriptor) io.Reader {
	return &verifier{r: r, want: want, digester: digest.SHA256.Digester()}
}

type verifier struct {
	r        io.Reader
	want     oci.Descriptor
	digester digest.Digester
	size     int64
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.r.Read(p)
	v.digester.Hash().Write(p[:n])
	switch v.size += int64(n); {
	case v.size > v.want.Size:
		return 0, fault.New(fault.Tampered, "blob %s is longer than its stated %d bytes", v.want.Digest, v.want.Size)
	case v.size < v.want.Size && err == io.EOF:
		return 0, fault.New(fault.Tampered, "blob %s is cut short: %d of %d bytes", v.want.Digest, v.size, v.want.Size)
	case v.size == v.want.Size && v.digester.Digest() != v.want.Digest:
		return 0, fault.New(fault.Tampered, "blob %s is altered: its content has digest %s", v.want.Digest, v.digester.Digest())
	}
	return n, err
}

// HashFile gives a file's SHA-256 in hex, as [File] has it.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digester := digest.SHA256.Digester()
	_, err = pooled.Copy(digester.Hash(), file)
	return digester.Digest().Encoded(), err
}
