//go:build unix

package portable

import (
	"io/fs"
	"os"
	"syscall"
)

// IsOurs reports a file that the user who runs this process owns.
func IsOurs(info fs.FileInfo) bool {
	owner, known := info.Sys().(*syscall.Stat_t)
	return known && int(owner.Uid) == os.Getuid()
}
