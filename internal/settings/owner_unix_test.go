//go:build unix

package settings

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// ownedFile says only who owns it, since making a file of another user's takes root.
type ownedFile struct {
	fs.FileInfo
	sys any
}

func (f ownedFile) Sys() any { return f.sys }

func TestAnotherUsersFileInASharedFolderIsNotMyProject(t *testing.T) {
	ordinary, shared := t.TempDir(), t.TempDir()
	if err := os.Chmod(shared, fs.ModeSticky|0o777); err != nil {
		t.Fatal(err)
	}
	me := uint32(os.Getuid())
	mine, theirs := ownedFile{sys: &syscall.Stat_t{Uid: me}}, ownedFile{sys: &syscall.Stat_t{Uid: me + 1}}
	for name, c := range map[string]struct {
		file   ownedFile
		folder string
		want   bool
	}{
		"mine, in a shared folder":         {mine, shared, true},
		"theirs, in a shared folder":       {theirs, shared, false},
		"anyone's, in a shared folder":     {ownedFile{}, shared, false},
		"mine, in an ordinary folder":      {mine, ordinary, true},
		"theirs, as in a mounted checkout": {theirs, ordinary, true},
		"in a folder that is gone":         {mine, filepath.Join(ordinary, "gone"), false},
	} {
		if ownedByUs(c.file, c.folder) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
