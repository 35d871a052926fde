package tomlfile

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/dirlock"
	"github.com/plugship/plugship/internal/text"
)

// Edit replaces a file with what change makes of it, while no other process does. A file that is absent starts as initial.
func Edit(path, initial string, change func(Document) (Document, error)) error {
	unlock, err := dirlock.Lock(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	before, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		before = []byte(initial)
	} else if err != nil {
		return err
	}
	after, err := change(before)
	if err != nil || bytes.Equal(after, before) {
		return err
	}
	return atomicfile.WriteFile(path, after, atomicfile.Options{})
}
