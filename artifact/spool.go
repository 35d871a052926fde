package artifact

import (
	"bytes"
	"io"
	"os"
	"sync"
)

const spoolInMemory = 512 << 10

// A spool holds one layer: in memory while it is small, then in a temporary file.
// One goroutine writes it and calls Flush. After that, any number may read it at once.
type spool struct {
	pending []byte // what is not in the file
	file    *os.File
	size    int64
}

// spoolBuffers saves each layer from allocating a whole buffer, or growing one step by step.
var spoolBuffers = sync.Pool{New: func() any { return new([spoolInMemory]byte) }}

func (s *spool) Write(p []byte) (int, error) {
	if s.pending == nil {
		s.pending = spoolBuffers.Get().(*[spoolInMemory]byte)[:0]
	}
	for rest := p; len(rest) > 0; {
		if len(s.pending) == spoolInMemory {
			if err := s.spill(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), spoolInMemory-len(s.pending))
		s.pending = append(s.pending, rest[:n]...)
		rest = rest[n:]
	}
	s.size += int64(len(p))
	return len(p), nil
}

// spill moves the pending bytes to the temporary file.
func (s *spool) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "plugship-layer-")
		if err != nil {
			return err
		}
		// Where an open file can lose its name, even a killed process leaves nothing behind.
		// Windows refuses this, and there Close removes the file.
		_ = os.Remove(file.Name())
		s.file = file
	}
	_, err := s.file.Write(s.pending)
	s.pending = s.pending[:0]
	return err
}

// Flush ends the writing, and returns the buffer to the pool. Call it once, after at least one Write.
func (s *spool) Flush() error {
	if s.file != nil {
		if err := s.spill(); err != nil {
			return err
		}
	}
	buffer := (*[spoolInMemory]byte)(s.pending[:spoolInMemory])
	// Another layer will overwrite the buffer, so a layer that stays in memory needs its own copy.
	s.pending = bytes.Clone(s.pending)
	spoolBuffers.Put(buffer)
	return nil
}

// Open reads the layer from its start. Each reader has its own offset, so readers do not disturb each other.
func (s *spool) Open() (io.ReadCloser, error) {
	if s.file == nil {
		return io.NopCloser(bytes.NewReader(s.pending)), nil
	}
	return io.NopCloser(io.NewSectionReader(s.file, 0, s.size)), nil
}

// Close frees the temporary file, if there is one.
func (s *spool) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}
