// Package wheel puts a plugin inside Python wheels and source distributions,
// and finds the plugins that pip has installed.
package wheel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
)

// Options adjust [Attach].
type Options struct {
	// OutputDir receives the result under the same file name, and the input stays. Nothing there is overwritten.
	OutputDir string
}

// A Result says what [Attach] did.
type Result struct {
	Output            string   `json:"output"`
	Replaced          bool     `json:"replaced_existing_plugin"`
	RemovedSignatures []string `json:"removed_signatures"` // paths in the wheel
}

// IsDistribution reports the name of a wheel or a source distribution.
func IsDistribution(path string) bool {
	return isWheel(path) || strings.HasSuffix(strings.ToLower(path), ".tar.gz")
}

func isWheel(path string) bool { return strings.EqualFold(filepath.Ext(path), ".whl") }

// Outputs gives the paths that never ship in a distribution: the distribution itself, and the
// folders that hold built distributions. Those folders are often inside the plugin's own.
func Outputs(path string, opts Options) []string {
	return []string{path, filepath.Dir(path), opts.OutputDir, filepath.Join(opts.OutputDir, filepath.Base(path))}
}

// Attach puts a plan into a wheel or a source distribution, in place of any earlier
// plugin. Doing it twice gives the same bytes. On any failure the input is untouched.
func Attach(ctx context.Context, path string, p *plan.Plan, opts Options) (*Result, error) {
	if err := p.Findings.Err(false); err != nil {
		return nil, err
	}
	input, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "there is no file %s", path)
	}
	if err != nil {
		return nil, err
	}
	defer input.Close()
	info, err := input.Stat()
	if err != nil {
		return nil, err
	}

	output := path
	var writeOpts atomicfile.Options
	if opts.OutputDir != "" {
		output = filepath.Join(opts.OutputDir, filepath.Base(path))
		writeOpts = atomicfile.Options{Exclusive: true, Mode: info.Mode().Perm()}
	}
	output, err = filepath.Abs(output)
	if err != nil {
		return nil, err
	}
	atomicfile.Sweep(filepath.Dir(output))

	p = p.Without(Outputs(path, opts)...)
	// The list is empty rather than nil, so that it is never null in JSON.
	result := &Result{Output: output, RemovedSignatures: []string{}}
	err = atomicfile.Write(output, writeOpts, func(w io.Writer) error {
		defer input.Close() // Windows does not replace a file that is open.
		if isWheel(path) {
			return rewriteWheel(ctx, w, input, info.Size(), p, result)
		}
		return rewriteSource(ctx, w, input, p, result)
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf(
			"%s exists, and --output-dir never overwrites; remove it, or name another folder", output)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}
