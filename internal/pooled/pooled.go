// Package pooled copies through buffers that are used again, since a plugin may have many thousands of files.
package pooled

import (
	"io"
	"sync"
)

const bufferSize = 128 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Copy is [io.Copy] with a buffer from the pool, which saves an allocation for each file.
func Copy(w io.Writer, r io.Reader) (int64, error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	// The wrappers hide ReadFrom and WriteTo. With those, CopyBuffer would ignore
	// the buffer, and an os.File would usually allocate one of its own.
	writer := struct{ io.Writer }{w}
	reader := struct{ io.Reader }{r}
	return io.CopyBuffer(writer, reader, buffer[:])
}
