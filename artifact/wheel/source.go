package wheel

import (
	"archive/tar"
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

	source := &sourceCopier{in: decompressor, out: archive, position: "its start"}
	if err := source.copyAll(ctx); err != nil {
		return err
	}
	result.Replaced = source.hadPlugin

	prefix := source.folder + "/" + plan.Staged + "/"
	for _, f := range p.Files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f.WriteTar(archive, prefix); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return compressor.Close()
}

// A sourceCopier copies a source distribution without any earlier plugin, and checks its layout on the way.
type sourceCopier struct {
	in  io.Reader // the tar, after decompression
	out *tar.Writer

	position  string // the path of the latest entry, for messages
	folder    string // the one top folder, which holds everything
	isProject bool   // that folder has a file that marks a Python project
	hadPlugin bool
}

func (c *sourceCopier) copyAll(ctx context.Context) error {
	entries := tar.NewReader(c.in)
	for ctx.Err() == nil {
		header, err := entries.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return c.damagedError(err)
		}
		if err := c.copyEntry(header, entries); err != nil {
			return err
		}
	}
	// The gzip checksum comes after the tar's end, so only reading on verifies it.
	if _, err := io.Copy(io.Discard, c.in); err != nil {
		return c.damagedError(err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !c.isProject {
		return fault.New(fault.Invalid, "it is not a source distribution: it has no PKG-INFO and no pyproject.toml")
	}
	return nil
}

func (c *sourceCopier) copyEntry(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	c.position = name
	// A global header and the archive's own root are the only entries that may lie outside the top folder.
	if header.Typeflag == tar.TypeXGlobalHeader || name == "." {
		return c.writeEntry(header, content)
	}
	folder, rest, _ := strings.Cut(name, "/")
	if c.folder == "" {
		c.folder = folder
	}
	leavesArchive := folder == "" || folder == ".."
	if leavesArchive || folder != c.folder {
		return fault.New(fault.Invalid,
			"it is not a source distribution: %.300q is outside its one top folder", header.Name)
	}
	if topFolder(rest) == plan.Staged {
		c.hadPlugin = true
		return nil
	}
	switch rest {
	case "PKG-INFO", "pyproject.toml", "setup.py":
		c.isProject = true
	}
	return c.writeEntry(header, content)
}

func (c *sourceCopier) writeEntry(header *tar.Header, content io.Reader) error {
	if err := c.out.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.Copy(c.out, content); err != nil {
		return c.damagedError(err)
	}
	return nil
}

func (c *sourceCopier) damagedError(cause error) error {
	return fault.New(fault.Invalid, "it is cut short or damaged at %.300q: %w", c.position, cause)
}
