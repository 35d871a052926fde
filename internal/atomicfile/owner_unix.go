//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// copyOwner gives file the owner and group of model. Only root may give a file away, so for others it does nothing.
func copyOwner(file *os.File, model fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	current, err := file.Stat()
	if err != nil {
		return err
	}
	have := current.Sys().(*syscall.Stat_t)
	want := model.Sys().(*syscall.Stat_t)
	// A file system that has one owner for everything may refuse even a change to that same owner.
	if have.Uid == want.Uid && have.Gid == want.Gid {
		return nil
	}
	return file.Chown(int(want.Uid), int(want.Gid))
}

// giveToFolderOwner gives file the owner and group of the folder that holds it.
func giveToFolderOwner(file *os.File) error {
	folder, err := os.Stat(filepath.Dir(file.Name()))
	if err != nil {
		return err
	}
	return copyOwner(file, folder)
}

func giveFolderToParentOwner(dir string) error {
	// The parent's owner could have put a link here meanwhile, and must not be given its target.
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	return giveToFolderOwner(folder)
}
