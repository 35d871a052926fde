// Package pooled copies through buffers that are used again, since a plugin may have many thousands of files.
package pooled

import (
	"io"
	"sync"
)

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// Copy is [io.Copy] that always uses such a buffer.
func Copy(w io.Writer, r io.Reader) (int64, error) {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, buffer[:])
}
