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
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/stray"
	"github.com/plugship/plugship/plan"
)

// A folder is a copy to make of all or part of a plugin.
type folder struct {
	plugin string
	from   string
	files  map[string]artifact.File // by slash-separated path in the copy
}

// copyOf is the files under dir, a slash-separated path in the plugin.
func copyOf(p Plugin, dir string) folder {
	f := folder{p.Name, p.Tree.Dir, map[string]artifact.File{}}
	for _, file := range p.Tree.Files {
		if name, inside := strings.CutPrefix(file.Path, dir+"/"); inside || dir == "." {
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
	if s.Project == "" || !portable.Inside(s.Project, path) || portable.Inside(s.DataDir, path) {
		return nil
	}
	return settings.Contain(s.Project, path)
}

func (s *site) wantedFolders() map[string]folder {
	wanted := map[string]folder{}
	for _, p := range s.Plugins {
		for _, name := range s.Clients {
			maps.Copy(wanted, clients[name].folders(s, p))
		}
	}
	for dir := range wanted {
		if entries, err := os.ReadDir(dir); s.state.Folders[dir] == nil && (len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) || isLink(dir)) {
			s.notef("%s is not plugship's, so it is left as it is and that part of %s is not deployed; if it is an old copy, delete it and sync again", dir, wanted[dir].plugin)
			delete(wanted, dir)
		}
	}
	return wanted
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (s *site) placeFolders(ctx context.Context) error {
	wanted := s.wantedFolders()
	for dir, old := range s.state.Folders {
		if _, stays := wanted[dir]; !stays && (!slices.Contains(s.Keep, old.Plugin) || len(s.Clients) == 0) {
			wanted[dir] = folder{}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(wanted)) {
		if err := cmp.Or(ctx.Err(), s.contain(filepath.Dir(dir))); err != nil {
			return err
		} else if err := s.place(dir, wanted[dir]); err != nil {
			return err
		}
	}
	return s.writeMarket()
}

// place makes dir a copy of want, file by file, so that a client that is running never loses the folder.
func (s *site) place(dir string, want folder) error {
	own := cmp.Or(s.state.Folders[dir], &owned{Files: map[string][]string{}})
	if isLink(dir) {
		s.notef("%s has been replaced with a link, so it is no longer plugship's", dir)
		delete(s.state.Folders, dir)
		return nil
	}
	work, err := compare(dir, own, want)
	if err == nil {
		err = s.dropBytecode(dir, work.bytecode)
	}
	if err != nil || len(work.edited)+len(work.obsolete)+len(work.missing) == 0 && want.files != nil && own.Plugin == want.plugin {
		return err
	}
	aside := filepath.Join(s.DataDir, "aside", time.Now().UTC().Format("20060102-150405.000000")+"-"+filepath.Base(dir))
	for _, name := range work.edited {
		from, to := filepath.Join(dir, name), filepath.Join(aside, name)
		if err := s.change(fmt.Sprintf("set aside %s, which was edited or added, as %s", from, to), func() error { return move(from, to) }); err != nil {
			return err
		}
	}
	if want.files == nil {
		return s.change("remove "+dir, func() error {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			delete(s.state.Folders, dir)
			return s.save()
		})
	}
	return s.change(fmt.Sprintf("copy %s to %s", want.plugin, dir), func() error { return s.update(dir, own, want, work) })
}

// dropBytecode is no change to report, since running the plugin makes it again.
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

// work is how a copy differs from what is wanted, as slash-separated paths.
type work struct{ edited, obsolete, missing, bytecode []string }

// compare leaves alone a file that someone added, unless it is in the way, would be
// loaded in place of a signed file, or the folder is to go.
func compare(dir string, own *owned, want folder) (w work, err error) {
	right := map[string]bool{}
	signed := stray.Signed(slices.Sorted(maps.Keys(want.files)))
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || err == nil && path == dir {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.ToSlash(path[len(dir)+1:])
		file, wanted := want.files[name]
		hashes, ours := own.Files[name]
		switch {
		case entry.IsDir() && wanted && !holds(own.Files, name):
			w.edited = append(w.edited, name)
			return filepath.SkipDir
		case entry.IsDir() && signed.IsInstalled(name) && !holds(own.Files, name):
			if want.files == nil {
				w.edited = append(w.edited, name)
			}
			return filepath.SkipDir
		case entry.IsDir():
		case strings.HasPrefix(entry.Name(), atomicfile.Prefix):
			w.obsolete = append(w.obsolete, name)
		case !wanted && !ours:
			switch kind := signed.Kind(name, path, entry); {
			case kind == stray.Bytecode:
				w.bytecode = append(w.bytecode, name)
			case kind == stray.Litter && !holds(want.files, name):
			case kind == stray.Shadow, want.files == nil, holds(want.files, name):
				w.edited = append(w.edited, name)
			}
		case !entry.Type().IsRegular():
			w.edited = append(w.edited, name)
		default:
			sum, err := artifact.HashFile(path)
			if info, _ := entry.Info(); err == nil && wanted && sum == file.SHA256 {
				right[name] = runtime.GOOS == "windows" || (info.Mode()&0o100 != 0) == file.Executable
			} else if !slices.Contains(hashes, sum) {
				w.edited = append(w.edited, name)
			} else if !wanted {
				w.obsolete = append(w.obsolete, name)
			}
		}
		return nil
	})
	w.missing = slices.DeleteFunc(signed, func(name string) bool { return right[name] })
	return w, err
}

// holds reports whether any of the files lies under dir.
func holds[T any](files map[string]T, dir string) bool {
	for name := range files {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}

// update claims the new files before it writes them, so that an interrupted update is never taken for someone's edit.
func (s *site) update(dir string, own *owned, want folder, w work) error {
	done := &owned{want.plugin, map[string][]string{}}
	for name, file := range want.files {
		own.Files[name], done.Files[name] = append(own.Files[name], file.SHA256), []string{file.SHA256}
	}
	s.state.Folders[dir] = own
	if err := s.save(); err != nil {
		return err
	}
	for _, name := range w.obsolete {
		for path := filepath.Join(dir, name); path != dir && os.Remove(path) == nil; {
			path = filepath.Dir(path)
		}
	}
	for _, name := range w.missing {
		file := want.files[name]
		source := plan.File{Source: filepath.Join(want.from, file.Path), Size: file.Size, Executable: file.Executable}
		if err := copyFile(source, filepath.Join(dir, name), atomicfile.Options{Mode: source.Mode(), NoSync: true}); err != nil {
			return err
		}
	}
	s.state.Folders[dir] = done
	return s.save()
}

func copyFile(source plan.File, to string, opts atomicfile.Options) error {
	return atomicfile.Write(to, opts, func(w io.Writer) error {
		_, err := source.WriteTo(w)
		return err
	})
}

// move copies where it has to, since a project and plugship's data may be on different disks.
func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil || os.Rename(from, to) == nil {
		return err
	}
	info, err := os.Lstat(from)
	if target, notLink := os.Readlink(from); notLink == nil {
		err = os.Symlink(target, to)
	} else if err == nil && info.IsDir() {
		err = os.CopyFS(to, os.DirFS(from))
	} else if err == nil {
		err = copyFile(plan.File{Source: from, Size: info.Size()}, to, atomicfile.Options{Mode: info.Mode().Perm()})
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(from)
}
