package tomlfile

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/text"
)

// Edit replaces a file with what change makes of it. A file that is absent starts as initial.
// The caller holds a lock that keeps other writers out.
func Edit(path, initial string, change func(Document) (Document, error)) error {
	before, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		before = []byte(initial)
	} else if err != nil {
		return err
	}
	after, err := change(before)
	if err != nil {
		return err
	}
	if bytes.Equal(after, before) {
		return nil
	}
	return atomicfile.WriteFile(path, after, atomicfile.Options{})
}
