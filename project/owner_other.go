//go:build !unix

package project

import "io/fs"

func ownedByUs(fs.FileInfo, string) bool { return true }
