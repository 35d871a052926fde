package wheel

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
)

// rewriteSource stages the plan in a source distribution's .agent-plugin folder, which planning then prefers.
func rewriteSource(ctx context.Context, out io.Writer, in io.Reader, p *plan.Plan, result *Result) error {
	decompressor, err := gzip.NewReader(in)
	if err != nil {
		return fault.New(fault.Invalid, "it does not start as a gzip file does: %w", err)
	}
	compressor := gzip.NewWriter(out)
	compressor.Header = decompressor.Header
	archive := tar.NewWriter(compressor)
	folder, err := copySource(ctx, archive, decompressor, result)
	if err != nil {
		return err
	}
	for _, f := range p.Files {
		if err := cmp.Or(ctx.Err(), f.WriteTar(archive, folder+"/"+plan.Staged+"/")); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), compressor.Close())
}

// copySource copies all but an earlier plugin, and gives the one folder that holds everything.
func copySource(ctx context.Context, archive *tar.Writer, in io.Reader, result *Result) (folder string, _ error) {
	old, last, isProject := tar.NewReader(in), "its start", false
	damaged := func(err error) error {
		return fault.New(fault.Invalid, "it is cut short or damaged at %.300q: %w", last, err)
	}
	for ctx.Err() == nil {
		header, err := old.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return "", damaged(err)
		}
		if last = path.Clean(header.Name); header.Typeflag != tar.TypeXGlobalHeader && last != "." {
			first, rest, _ := strings.Cut(last, "/")
			if folder = cmp.Or(folder, first); first != folder || first == "" || first == ".." {
				return "", fault.New(fault.Invalid, "it is not a source distribution: %.300q is outside its one top folder", header.Name)
			} else if top(rest) == plan.Staged {
				result.Replaced = true
				continue
			}
			isProject = isProject || rest == "PKG-INFO" || rest == "pyproject.toml" || rest == "setup.py"
		}
		if err := archive.WriteHeader(header); err != nil {
			return "", err
		} else if _, err := io.Copy(archive, old); err != nil {
			return "", damaged(err)
		}
	}
	// The checksum comes after the tar's end.
	if _, err := io.Copy(io.Discard, in); err != nil {
		return "", damaged(err)
	} else if !isProject && ctx.Err() == nil {
		return "", fault.New(fault.Invalid, "it is not a source distribution: it has no PKG-INFO and no pyproject.toml")
	}
	return folder, ctx.Err()
}
