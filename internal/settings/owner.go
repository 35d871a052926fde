package settings

import (
	"io/fs"
	"os"

	"github.com/plugship/plugship/internal/portable"
)

// ownedByUs keeps a file that another user left in a shared folder, such as /tmp,
// from becoming the project of everything below it.
func ownedByUs(info fs.FileInfo, folder string) bool {
	parent, err := os.Stat(folder)
	return err == nil && (parent.Mode()&fs.ModeSticky == 0 || portable.IsOurs(info))
}
