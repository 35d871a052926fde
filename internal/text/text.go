// Package text reads documents as people save them, and shows text that came from elsewhere.
package text

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
)

// MaxDocument bounds every document and manifest that is parsed.
const MaxDocument = 4 << 20

// Read returns the document in r as UTF-8, honouring and dropping a byte-order mark.
// Without a mark the bytes pass unchanged. The name is for errors.
func Read(r io.Reader, name string) ([]byte, error) {
	// One byte more than the limit tells a document that is too large from one that just fits.
	data, err := io.ReadAll(io.LimitReader(r, MaxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxDocument {
		return nil, fault.New(fault.Invalid, "%s is larger than %s, the limit for a document",
			Line(name), Size(MaxDocument))
	}
	data, _, err = transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return data, err
}

// ReadFS is [Read] on a file of fsys.
func ReadFS(fsys fs.FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, name)
}

// ReadFile is [Read] on a file on disk.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, path)
}

// Line escapes whatever in s could move a terminal's cursor, start a new line, reorder text or go unseen.
func Line(s string) string { return escape.Line(s) }

// plainWord matches text to which a shell gives no special meaning.
var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Word quotes s as one word of a shell command that a message suggests.
func Word(s string) string {
	if plainWord().MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Line(s), "'", `'\''`) + "'"
}

// Size writes a number of bytes for people.
func Size(n int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	size := float64(n)
	unit := 0
	for size >= 1024 && unit < len(units)-1 {
		size /= 1024
		unit++
	}
	number := strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0")
	return number + " " + units[unit]
}

// Count writes "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// From resolves a path that a file in dir names. A relative path starts at dir, and an absolute one stays.
func From(dir, path string) string {
	path = filepath.FromSlash(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
