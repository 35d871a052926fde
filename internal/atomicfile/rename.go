package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"
)

// Rename is [os.Rename]. On Windows it waits up to two seconds for a reader,
// often a virus scanner, to let go.
func Rename(from, to string) error {
	err := os.Rename(from, to)
	for range 40 {
		if err == nil || runtime.GOOS != "windows" || errors.Is(err, fs.ErrNotExist) {
			break
		}
		time.Sleep(50 * time.Millisecond)
		err = os.Rename(from, to)
	}
	return err
}
