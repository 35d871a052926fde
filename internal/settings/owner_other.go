//go:build !unix

package settings

import "io/fs"

func ownedByUs(fs.FileInfo, string) bool { return true }
