// Package dirlock lets processes take turns at the files of a folder.
package dirlock

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// Lock creates dir if need be, and waits for its turn. The lock dies with the process.
// It is taken on the folder itself, so that a person's folder gains no file; Windows needs one.
func Lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" {
		lock = flock.New(filepath.Join(dir, ".plugship-lock"))
	}
	return func() { lock.Close() }, lock.Lock()
}
