//go:build unix

package settings

import (
	"io/fs"
	"os"
	"syscall"
)

// ownedByUs keeps a file that another user left in a shared folder, such as /tmp,
// from becoming the project of everything below it.
func ownedByUs(info fs.FileInfo, folder string) bool {
	parent, err := os.Stat(folder)
	owner, known := info.Sys().(*syscall.Stat_t)
	return err == nil && (parent.Mode()&fs.ModeSticky == 0 || known && int(owner.Uid) == os.Getuid())
}
