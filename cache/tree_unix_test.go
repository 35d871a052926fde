//go:build unix

package cache

import (
	"os"
	"syscall"
	"testing"
)

func TestOnlyATreeThatThePluginCannotWriteKeepsItsBytecode(t *testing.T) {
	ours, anothers := t.TempDir(), "/"
	if os.Getuid() == 0 {
		anothers = t.TempDir()
		if err := os.Chown(anothers, 1, 1); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		root    string
		removal error
		want    bool
	}{
		"a read-only disk":           {ours, syscall.EROFS, true},
		"another user's":             {anothers, syscall.EACCES, true},
		"ours, made to look like it": {ours, syscall.EACCES, false},
		"a failing disk":             {anothers, syscall.EIO, false},
	} {
		if isSealed(c.root, c.removal) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
