package remote

import (
	"io"
	"sync"

	"github.com/plugship/plugship/artifact"
)

// Progress is told of transfers, from many goroutines.
type Progress interface {
	Expect(bytes int64)
	Advance(bytes int64)
}

// Metered reports a blob's transfer. A retry is counted only past where the last attempt got to.
func (s *Session) Metered(blob artifact.Blob) artifact.Blob {
	progress := s.client.Progress
	if progress == nil {
		return blob
	}
	m := &meter{progress: progress}
	expect := sync.OnceFunc(func() { progress.Expect(blob.Size) })
	open := blob.Open
	blob.Open = func() (io.ReadCloser, error) {
		expect()
		content, err := open()
		return &meteredReader{ReadCloser: content, meter: m}, err
	}
	return blob
}

// A meter is shared by every attempt at one blob. It has a lock because the HTTP
// transport may still be reading the body of a failed attempt when the next begins.
type meter struct {
	sync.Mutex
	progress Progress
	reported int64
}

type meteredReader struct {
	io.ReadCloser
	meter *meter
	read  int64
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.meter.Lock()
	defer r.meter.Unlock()
	r.read += int64(n)
	if r.read > r.meter.reported {
		r.meter.progress.Advance(r.read - r.meter.reported)
		r.meter.reported = r.read
	}
	return n, err
}
