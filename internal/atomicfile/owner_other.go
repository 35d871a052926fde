//go:build !unix

package atomicfile

import (
	"io/fs"
	"os"
)

// These have nothing to do, since on Windows a new file inherits the access rules of its folder.

func copyOwner(*os.File, fs.FileInfo) error { return nil }
func giveToFolderOwner(*os.File) error      { return nil }
func giveFolderToParentOwner(string) error  { return nil }
