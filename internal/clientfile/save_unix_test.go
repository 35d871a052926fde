//go:build unix

package clientfile_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/clientfile"
	"github.com/plugship/plugship/internal/must"
)

func TestOnlyRegularFilesAreRead(t *testing.T) {
	if _, err := clientfile.Read(os.DevNull); err == nil {
		t.Error("a device was read")
	}
}

func TestSaveCreatesTheTargetOfADanglingLink(t *testing.T) {
	dir := t.TempDir()
	check(os.Symlink("dotfiles/client", filepath.Join(dir, "client")))
	check(os.Symlink("client/s.json", filepath.Join(dir, "s.json")))
	must.Get(edit(filepath.Join(dir, "s.json"), set("t", "a", on)))
	must.Get(os.Readlink(filepath.Join(dir, "s.json")))
	if mode := must.Get(os.Lstat(filepath.Join(dir, "dotfiles/client/s.json"))).Mode(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestSaveGivesUpOnALoopOfDanglingLinks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.json")
	check(os.Symlink("absent/../s.json", path))
	d := must.Get(clientfile.Read(path))
	check(d.Apply(changes{set("t", "a", on)}))
	if d.Save() == nil {
		t.Error("it was saved")
	}
}

func TestRootKeepsOwnerAndMode(t *testing.T) {
	dir := t.TempDir()
	if os.Chown(dir, 1234, 2345) != nil {
		t.Skip("only root can give files away")
	}
	old := write(dir, "old.json", "{}")
	check(os.Chown(old, 3456, 4567))
	check(os.Chmod(old, 0o664))
	must.Get(edit(old, set("t", "a", on)))
	must.Get(edit(filepath.Join(dir, "a/b/new.json"), set("t", "a", on)))
	for name, uid := range map[string]uint32{"old.json": 3456, "a": 1234, "a/b": 1234, "a/b/new.json": 1234} {
		stat := must.Get(os.Stat(filepath.Join(dir, name))).Sys().(*syscall.Stat_t)
		if stat.Uid != uid || stat.Gid != uid+1111 {
			t.Errorf("%s belongs to %d:%d", name, stat.Uid, stat.Gid)
		}
	}
	if mode := must.Get(os.Stat(old)).Mode(); mode != 0o664 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestSaveRemovesLeftoversAndSparesANeighbour(t *testing.T) {
	dir := t.TempDir()
	// This leaves what a kill during the write would.
	leftover := func(name string) (staged string) {
		check(atomicfile.Write(filepath.Join(dir, name), atomicfile.Options{Guest: true}, func(w io.Writer) error {
			staged = filepath.Base(w.(*os.File).Name())
			return nil
		}))
		return write(dir, staged, "{")
	}
	own, neighbour, old := leftover("s.json"), leftover("other.json"), leftover("old.json")
	check(os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))
	must.Get(edit(filepath.Join(dir, "s.json"), set("t", "a", on)))
	for path, stays := range map[string]bool{own: false, neighbour: true, old: false} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s: %v", path, err)
		}
	}
}
