package artifact

import (
	"bytes"
	"io"
	"os"
)

const spoolInMemory = 512 << 10

// A spool takes one layer: in memory while it is small, then in a temporary file.
type spool struct {
	pending []byte
	file    *os.File
	size    int64
}

func (s *spool) Write(p []byte) (int, error) {
	s.pending, s.size = append(s.pending, p...), s.size+int64(len(p))
	if len(s.pending) < spoolInMemory {
		return len(p), nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "plugship-layer-")
		if err != nil {
			return 0, err
		}
		// Where an open file can lose its name, even a killed process leaves nothing behind.
		s.file, _ = file, os.Remove(file.Name())
	}
	_, err := s.file.Write(s.pending)
	s.pending = s.pending[:0]
	return len(p), err
}

// Flush ends the writing.
func (s *spool) Flush() (err error) {
	if s.file != nil {
		_, err = s.file.Write(s.pending)
		s.pending = nil
	}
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
