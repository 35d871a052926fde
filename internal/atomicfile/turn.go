package atomicfile

import (
	"io"
	"os"
	"path/filepath"
)

// DiscardStaged removes what a killed write with [Options].InTurn has left. The caller keeps the file's writers out.
func DiscardStaged(path string) {
	// What cannot be removed does no harm, and the next write reports a folder that cannot be changed.
	_ = os.RemoveAll(stagingFor(path))
}

func writeInTurn(path string, opts Options, fill func(io.Writer) error) error {
	opts.InTurn = false
	opts.StageIn = stagingFor(path)
	// A checkout could have a link of that name.
	if err := os.RemoveAll(opts.StageIn); err != nil {
		return err
	}
	if err := os.MkdirAll(opts.StageIn, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(opts.StageIn)
	return Write(path, opts, fill)
}

// stagingFor names a folder after the file, so that what is staged for it is never taken for a neighbour's.
// If the file is a link, the folder is beside its target, which may be on another disk.
func stagingFor(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return filepath.Join(filepath.Dir(path), Prefix+filepath.Base(path))
}
