package plan

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"

	"golang.org/x/text/transform"
)

// A lineEnd is what each line of a file ships with. The zero value leaves the file as it is.
type lineEnd string

const (
	endLF   lineEnd = "\n"
	endCRLF lineEnd = "\r\n"
)

// Transform writes each LF and each CRLF as the line end. A lone CR stays, as it does in git.
func (end lineEnd) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		if len(dst)-written < len(endCRLF) {
			return written, read, transform.ErrShortDst
		}
		switch {
		case rest[0] == '\n':
			written += copy(dst[written:], end)
		case rest[0] == '\r' && len(rest) == 1 && !atEOF:
			return written, read, transform.ErrShortSrc
		case rest[0] == '\r' && len(rest) > 1 && rest[1] == '\n':
			// The LF that follows writes the whole line end.
		default:
			dst[written] = rest[0]
			written++
		}
		read++
	}
	return written, read, nil
}

// Reset completes [transform.Transformer].
func (lineEnd) Reset() {}

// A census counts what git counts to decide on a file's line ends, in gather_stats of its convert.c.
type census struct {
	size                 int64
	crlf, loneLF, loneCR int64
	printable, controls  int64
	hasZero              bool
	last                 byte
	sumWithLF            hash.Hash
}

// takeCensus counts what write writes.
func takeCensus(write func(io.Writer) error) (*census, error) {
	c := &census{sumWithLF: sha256.New()}
	normalised := transform.NewWriter(c.sumWithLF, endLF)
	if err := write(io.MultiWriter(c, normalised)); err != nil {
		return nil, err
	}
	// DOS ends a text file with this byte.
	if c.last == 0x1a {
		c.controls--
	}
	return c, normalised.Close()
}

func (c *census) Write(data []byte) (int, error) {
	for _, b := range data {
		switch {
		case b == '\n' && c.last == '\r':
			c.loneCR--
			c.crlf++
		case b == '\n':
			c.loneLF++
		case b == '\r':
			c.loneCR++
		case b >= ' ' && b != 0x7f, b == '\b', b == '\t', b == '\f', b == 0x1b:
			c.printable++
		default:
			c.controls++
			c.hasZero = c.hasZero || b == 0
		}
		c.last = b
	}
	c.size += int64(len(data))
	return len(data), nil
}

// looksBinary is git's guess, where the attributes do not say.
func (c *census) looksBinary() bool {
	return c.hasZero || c.loneCR > 0 || c.printable/128 < c.controls
}

// hasSameLines reports content that differs at most in its line ends.
func (c *census) hasSameLines(other *census) bool {
	return bytes.Equal(c.sumWithLF.Sum(nil), other.sumWithLF.Sum(nil))
}

// sizeWith is the size of the content once each line has that end.
func (c *census) sizeWith(end lineEnd) int64 {
	if end == endCRLF {
		return c.size + c.loneLF
	}
	return c.size - c.crlf
}
