package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/plan"
)

// A folder is a copy to make of all or part of a plugin. The zero value asks for a copy to be removed.
type folder struct {
	plugin string
	from   string
	files  map[string]artifact.File // by slash-separated path in the copy
}

// isRemoval reports a copy that is to go.
func (f folder) isRemoval() bool { return f.files == nil }

// copyOf is the files under dir, a slash-separated path in the plugin.
func copyOf(p Plugin, dir string) folder {
	f := folder{plugin: p.Name, from: p.Tree.Dir, files: map[string]artifact.File{}}
	for _, file := range p.Tree.Files {
		name, inside := strings.CutPrefix(file.Path, dir+"/")
		if inside || dir == "." {
			f.files[name] = file
		}
	}
	return f
}

// owned is a copy that plugship made. During an update a file has two hashes, the old and the new.
type owned struct {
	Plugin string              `json:"plugin"`
	Files  map[string][]string `json:"files"`
}

// contain refuses a path in the project that a link leads out of it.
func (s *site) contain(path string) error {
	isInProject := s.Project != "" && portable.Inside(s.Project, path)
	if !isInProject || portable.Inside(s.DataDir, path) {
		return nil
	}
	return settings.Contain(s.Project, path)
}

// wantedFolders gives the copies that the clients need, apart from those whose place someone else has taken.
func (s *site) wantedFolders() map[string]folder {
	wanted := map[string]folder{}
	for _, p := range s.Plugins {
		for _, name := range s.Clients {
			maps.Copy(wanted, clients[name].folders(s, p))
		}
	}
	for dir, want := range wanted {
		isOwned := s.state.Folders[dir] != nil
		if !isOwned && !isVacant(dir) {
			s.notef("%s is not plugship's, so it is left as it is and that part of %s is not deployed; "+
				"if it is an old copy, delete it and sync again", dir, want.plugin)
			delete(wanted, dir)
		}
	}
	return wanted
}

// isVacant reports a path with nothing at it, or with an empty folder.
func isVacant(dir string) bool {
	if isLink(dir) {
		return false
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return true
	}
	return err == nil && len(entries) == 0
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (s *site) placeFolders(ctx context.Context) error {
	wanted := s.wantedFolders()
	for dir, old := range s.state.Folders {
		_, isWanted := wanted[dir]
		isKept := len(s.Clients) > 0 && slices.Contains(s.Keep, old.Plugin)
		if !isWanted && !isKept {
			wanted[dir] = folder{}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(wanted)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.contain(filepath.Dir(dir)); err != nil {
			return err
		}
		if err := s.place(dir, wanted[dir]); err != nil {
			return err
		}
	}
	return s.writeMarket()
}

// place makes dir a copy of want, file by file, so that a client that is running never loses the folder.
func (s *site) place(dir string, want folder) error {
	if isLink(dir) {
		s.notef("%s has been replaced with a link, so it is no longer plugship's", dir)
		delete(s.state.Folders, dir)
		return nil
	}
	own := cmp.Or(s.state.Folders[dir], &owned{Files: map[string][]string{}})
	work, err := compare(dir, own, want)
	if err != nil {
		return err
	}
	if err := s.dropBytecode(dir, work.bytecode); err != nil {
		return err
	}
	if err := s.setAside(dir, work.edited); err != nil {
		return err
	}
	if want.isRemoval() {
		return s.change("remove "+dir, func() error { return s.remove(dir) })
	}
	if work.isEmpty() && own.Plugin == want.plugin {
		return nil
	}
	description := fmt.Sprintf("copy %s to %s", want.plugin, dir)
	return s.change(description, func() error { return s.update(dir, own, want, work) })
}

// setAside moves what someone edited or added out of a copy, so that their work is not lost.
func (s *site) setAside(dir string, names []string) error {
	stamp := time.Now().UTC().Format("20060102-150405.000000")
	aside := filepath.Join(s.DataDir, "aside", stamp+"-"+filepath.Base(dir))
	for _, name := range names {
		from := filepath.Join(dir, name)
		to := filepath.Join(aside, name)
		description := fmt.Sprintf("set aside %s, which was edited or added, as %s", from, to)
		if err := s.change(description, func() error { return move(from, to) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) remove(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	delete(s.state.Folders, dir)
	return s.save()
}

// dropBytecode deletes what Python compiled. It reports no change, since running the plugin makes that again.
func (s *site) dropBytecode(dir string, names []string) error {
	if s.DryRun {
		return nil
	}
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// update claims the new files before it writes them, so that an interrupted update is never taken for someone's edit.
func (s *site) update(dir string, own *owned, want folder, w work) error {
	done := &owned{Plugin: want.plugin, Files: map[string][]string{}}
	for name, file := range want.files {
		own.Files[name] = append(own.Files[name], file.SHA256)
		done.Files[name] = []string{file.SHA256}
	}
	s.state.Folders[dir] = own
	if err := s.save(); err != nil {
		return err
	}
	for _, name := range w.obsolete {
		removeWithEmptyParents(dir, name)
	}
	for _, name := range w.missing {
		file := want.files[name]
		source := plan.File{Source: filepath.Join(want.from, file.Path), Size: file.Size, Executable: file.Executable}
		opts := atomicfile.Options{Mode: source.Mode(), NoSync: true}
		if err := copyFile(source, filepath.Join(dir, name), opts); err != nil {
			return err
		}
	}
	s.state.Folders[dir] = done
	return s.save()
}

// removeWithEmptyParents removes a file in dir, and each folder below dir that this leaves empty.
func removeWithEmptyParents(dir, name string) {
	for path := filepath.Join(dir, name); path != dir; path = filepath.Dir(path) {
		if err := os.Remove(path); err != nil {
			return
		}
	}
}

func copyFile(source plan.File, to string, opts atomicfile.Options) error {
	return atomicfile.Write(to, opts, func(w io.Writer) error {
		_, err := source.WriteTo(w)
		return err
	})
}

// move copies where it has to, since a project and plugship's data may be on different disks.
func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if err := os.Rename(from, to); err == nil {
		return nil
	}
	if err := copyEntry(from, to); err != nil {
		return err
	}
	return os.RemoveAll(from)
}

// copyEntry copies a link, a folder or a file.
func copyEntry(from, to string) error {
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	return copyFile(plan.File{Source: from, Size: info.Size()}, to, atomicfile.Options{Mode: info.Mode().Perm()})
}
