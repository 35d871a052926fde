package export

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/internal/parallel"
)

// apply records what it is about to write before it writes, and replaces each file whole. So wherever
// it is killed, every file has a hash that the record knows, and the next export finishes the job.
func apply(ctx context.Context, dir string, want *wanted, c changes, before *record) error {
	if len(c.write) > 0 {
		if err := put(dir, recordFile, generated(jsonfile.Indented(unfinished(*before, want, c.write)))); err != nil {
			return err
		}
	}
	// Removals come first, since a file may make way for a folder.
	for _, name := range slices.Concat(c.debris, c.remove) {
		if err := remove(dir, name); err != nil {
			return err
		}
	}
	// The list of plugins comes after their files, so that a client finds no entry without its folder.
	files := slices.DeleteFunc(slices.Clone(c.write), func(name string) bool { return name == market.File })
	err := parallel.Each(ctx, parallel.Blobs, files, func(name string) error {
		return put(dir, name, want.files[name])
	})
	if err != nil {
		return err
	}
	if slices.Contains(c.write, market.File) {
		if err := put(dir, market.File, want.files[market.File]); err != nil {
			return err
		}
	}
	after := jsonfile.Indented(finished(want))
	if len(c.write) == 0 && slices.Equal(after, jsonfile.Indented(before)) {
		return nil
	}
	return put(dir, recordFile, generated(after))
}

// remove deletes a file, and the folders that this leaves empty.
func remove(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, filepath.FromSlash(name))); err != nil {
		return err
	}
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		isRemoved := os.Remove(filepath.Join(dir, filepath.FromSlash(folder))) == nil
		if !isRemoved {
			break
		}
	}
	return nil
}

func put(dir, name string, f file) error {
	target := filepath.Join(dir, filepath.FromSlash(name))
	// A folder that is still in the file's place holds no file, or it would have been an obstacle.
	if info, err := os.Lstat(target); err == nil && info.IsDir() {
		if err := os.Remove(target); err != nil {
			return err
		}
	}
	mode := fs.FileMode(0o666)
	if f.executable {
		mode = 0o777
	}
	// Staging outside the plugins keeps what a kill leaves from being installed with one.
	opts := atomicfile.Options{Mode: mode, StageIn: filepath.Join(dir, marketFolder)}
	return atomicfile.Write(target, opts, f.writeTo)
}

func (f file) writeTo(w io.Writer) error {
	if f.source == "" {
		_, err := w.Write(f.generated)
		return err
	}
	source, err := os.Open(f.source)
	if err != nil {
		return err
	}
	defer source.Close()
	sum, err := digest.FromReader(io.TeeReader(source, w))
	if err != nil {
		return err
	}
	if sum.Encoded() != f.sha256 {
		return fault.New(fault.Tampered, "%s has changed since it was verified; export again", f.source)
	}
	return nil
}
