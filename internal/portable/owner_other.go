//go:build !unix

package portable

import "io/fs"

// IsOurs is true of every file, since this system's file information has no owner.
func IsOurs(fs.FileInfo) bool { return true }
