package artifact

import (
	"bytes"
	"io"
	"os"
	"sync"
)

const spoolInMemory = 512 << 10

// A spool takes one layer: in memory while it is small, then in a temporary file.
type spool struct {
	pending []byte
	file    *os.File
	size    int64
}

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
		s.pending, rest = append(s.pending, rest[:n]...), rest[n:]
	}
	s.size += int64(len(p))
	return len(p), nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "plugship-layer-"); err != nil {
			return err
		}
		// Where an open file can lose its name, even a killed process leaves nothing behind.
		_ = os.Remove(s.file.Name())
	}
	_, err = s.file.Write(s.pending)
	s.pending = s.pending[:0]
	return err
}

// Flush ends the writing, of which there has been some.
func (s *spool) Flush() (err error) {
	if s.file != nil {
		err = s.spill()
	}
	buffer := (*[spoolInMemory]byte)(s.pending[:spoolInMemory])
	s.pending = bytes.Clone(s.pending)
	spoolBuffers.Put(buffer)
	return err
}

func (s *spool) Open() (io.ReadCloser, error) {
	if s.file == nil {
		return io.NopCloser(bytes.NewReader(s.pending)), nil
	}
	return io.NopCloser(io.NewSectionReader(s.file, 0, s.size)), nil
}

func (s *spool) Close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}
