package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/plan"
)

// placeCopies works on several folders at once. No two steps have the same folder.
func (a *applying) placeCopies(ctx context.Context) {
	steps := slices.DeleteFunc(slices.Clone(a.Copies), func(step CopyStep) bool {
		// No setting refers to a copy that is on by being there, so it goes whatever else has failed.
		isReferredTo := portable.Inside(a.inFolder(a.marketDir(), "."), step.Dir) ||
			portable.Inside(a.inFolder(codexCache(a.site), "."), step.Dir)
		isBarred := a.failed[step.Plugin] && (isReferredTo || !step.IsRemoval)
		a.unplaced[step.Plugin] = a.unplaced[step.Plugin] || isBarred
		return isBarred
	})
	asides := make(map[string]string, len(steps))
	for i, step := range steps {
		asides[step.Dir] = a.asideFor(fmt.Sprintf("%d-%s", i, filepath.Base(step.Dir)))
	}
	stamps, errs := parallel.Map(ctx, 2*runtime.GOMAXPROCS(0), steps, func(step CopyStep) (string, error) {
		if a.job.DryRun {
			return "", nil
		}
		return place(step, a.Next.Copies[step.Dir], asides[step.Dir])
	})
	for i, step := range steps {
		if errs[i] != nil {
			a.fail(fmt.Errorf("cannot %s: %w", describeCopy(step), errs[i]), step.Plugin)
			a.unplaced[step.Plugin] = true
			continue
		}
		a.reportCopy(step, asides[step.Dir])
		if !step.IsRemoval {
			a.Next.Copies[step.Dir].Stamp = stamps[i]
		} else if !a.job.DryRun {
			a.removeEmptyParents(step.Dir)
		}
	}
}

// asideFor gives a new place for what someone edited or added, so that their work is not lost.
func (s *site) asideFor(name string) string {
	stamp := time.Now().UTC().Format("20060102-150405.000000")
	return filepath.Join(s.DataDir, "aside", stamp+"-"+name)
}

func (a *applying) reportCopy(step CopyStep, aside string) {
	for _, name := range step.Aside {
		a.reportAside(filepath.Join(step.Dir, name), filepath.Join(aside, name))
	}
	wasGone := step.IsRemoval && step.IsNew
	if step.changesFiles() && !wasGone {
		a.donef("%s", describeCopy(step))
	}
}

func describeCopy(step CopyStep) string {
	switch {
	case step.IsRemoval:
		return "remove " + step.Dir
	case step.Plugin == "":
		return "write " + filepath.Join(step.Dir, marketFile)
	}
	return fmt.Sprintf("copy %s to %s", step.Plugin, step.Dir)
}

// place changes a copy file by file, so that a client that is running never loses the folder. It gives the new stamp.
func place(step CopyStep, wanted *Copy, aside string) (stamp string, _ error) {
	for _, name := range step.Aside {
		if err := move(filepath.Join(step.Dir, name), filepath.Join(aside, name)); err != nil {
			return "", err
		}
		removeUpTo(step.Dir, filepath.Dir(filepath.Join(step.Dir, name)))
	}
	if step.IsRemoval {
		return "", os.RemoveAll(step.Dir)
	}
	for _, name := range slices.Concat(step.Debris, step.Delete) {
		if err := removeIfThere(filepath.Join(step.Dir, name)); err != nil {
			return "", err
		}
		removeUpTo(step.Dir, filepath.Dir(filepath.Join(step.Dir, name)))
	}
	for _, name := range step.Write {
		if err := write(wanted.files[name], filepath.Join(step.Dir, name)); err != nil {
			return "", err
		}
	}
	// Someone may have edited one of the other files since it was hashed, so only a new copy is known to be right.
	if !step.IsNew {
		return "", nil
	}
	l := newListing(step.Dir, wanted, nil)
	err := l.walk()
	return l.stamp, err
}

// write does not flush. After a restart every file is hashed again, and a damaged one is replaced.
func write(f File, to string) error {
	// Only an empty folder can still be in the way.
	if info, err := os.Lstat(to); err == nil && info.IsDir() {
		if err := os.RemoveAll(to); err != nil {
			return err
		}
	}
	return atomicfile.Write(to, atomicfile.Options{Mode: f.Mode(), NoSync: true}, func(w io.Writer) error {
		if f.generated != nil {
			_, err := w.Write(f.generated)
			return err
		}
		_, err := f.WriteTo(w)
		return err
	})
}

// removeUpTo removes dir and each folder above it, for as long as they are empty and lie below top.
func removeUpTo(top, dir string) {
	for dir != top && portable.Inside(top, dir) {
		// Remove would also take a file, or a link to a folder.
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || os.Remove(dir) != nil {
			return
		}
		dir = filepath.Dir(dir)
	}
}

// removeEmptyParents tidies the folders that were made only to hold something that has gone.
func (s *site) removeEmptyParents(gone string) {
	cache := s.inFolder(filepath.Dir(codexCache(s)), ".")
	if portable.Inside(cache, gone) {
		removeUpTo(cache, filepath.Dir(gone))
	}
	// A folder that a link leads to has to stay, or the link would dangle.
	if _, isCheckouts := s.inProject(gone); s.Project != "" && isCheckouts && !s.hasLinkedFolders() {
		removeUpTo(s.Project, filepath.Dir(gone))
	}
}

func (s *site) hasLinkedFolders() bool {
	return slices.ContainsFunc(clients, func(c client) bool {
		route, isLoose := c.project.(loose)
		parent := filepath.Join(s.Project, filepath.FromSlash(route.skills))
		return isLoose && s.inFolder(parent, ".") != parent
	})
}

// move copies where it has to, since a project and plugship's data may be on different disks.
func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := os.Rename(from, to); err == nil || errors.Is(err, fs.ErrNotExist) {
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
	if !info.Mode().IsRegular() {
		// A pipe or a socket holds nothing to keep.
		return nil
	}
	return atomicfile.Write(to, atomicfile.Options{Mode: info.Mode().Perm()}, func(w io.Writer) error {
		_, err := plan.File{Source: from, Size: info.Size()}.WriteTo(w)
		return err
	})
}
