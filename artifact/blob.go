package artifact

import (
	"bytes"
	"errors"
	"io"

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
		Descriptor: oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))},
		Open:       func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// Blob is the manifest as content to store.
func (m *Manifest) Blob() Blob { return NewBlob(m.MediaType, m.Raw) }

// Bytes reads a blob that is a document, and checks it.
func (b Blob) Bytes() ([]byte, error) {
	if b.Size > text.MaxDocument {
		return nil, fault.New(fault.Invalid, "blob %s is larger than %s, the limit for a document",
			b.Digest, text.Size(text.MaxDocument))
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

// Verified reads r, and checks its size and digest against want. If either differs, it fails in place of
// giving the last bytes, so even a caller that never reads to [io.EOF] cannot get the whole of an altered blob.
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
	v.size += int64(n)

	want := v.want
	switch {
	case v.size > want.Size:
		return 0, fault.New(fault.Tampered, "blob %s is longer than its stated %d bytes", want.Digest, want.Size)
	case v.size < want.Size && err == io.EOF:
		return 0, fault.New(fault.Tampered, "blob %s is cut short: %d of %d bytes", want.Digest, v.size, want.Size)
	case v.size == want.Size && v.digester.Digest() != want.Digest:
		return 0, fault.New(fault.Tampered, "blob %s is altered: its content has digest %s",
			want.Digest, v.digester.Digest())
	}
	return n, err
}
