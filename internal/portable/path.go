// Package portable decides which trees of files unpack alike on Linux, macOS and
// Windows. Planning and unpacking both ask it, so what ships always unpacks.
package portable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxDepth is the most levels that a path may have.
	MaxDepth = 64

	maxNameBytes = 255
)

// CheckPath says why a slash-separated relative path is not portable.
func CheckPath(path string) error {
	if strings.Count(path, "/") >= MaxDepth {
		return fmt.Errorf("path %.200q is deeper than %d levels, the limit", path, MaxDepth)
	}
	for name := range strings.SplitSeq(path, "/") {
		if err := checkName(name); err != nil {
			return fmt.Errorf("path %.400q %w", path, err)
		}
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "" || name == "." || name == "..":
		return errors.New("is not a plain path inside the plugin")
	case len(name) > maxNameBytes:
		return fmt.Errorf("has a name longer than %d bytes", maxNameBytes)
	case !utf8.ValidString(name):
		return errors.New("is not UTF-8")
	case strings.ContainsFunc(name, isControl):
		return errors.New("has a control character")
	case strings.ContainsAny(name, `<>:"\|?*`):
		return errors.New(`has one of < > : " \ | ? *, which Windows forbids`)
	case strings.HasSuffix(name, ".") || strings.HasSuffix(name, " "):
		return errors.New("has a name that ends in a dot or a space, which Windows drops")
	case isDevice(name):
		return errors.New("has a name that Windows reserves for a device")
	case strings.HasPrefix(name, ".wh."):
		return errors.New("has a name that starts with .wh., which marks a deletion in an image layer")
	case strings.EqualFold(name, ".git"):
		return errors.New("is inside .git, whose settings can make git run programs")
	}
	return nil
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// isDevice reports a name that Windows reserves, with or without an extension.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	if len(stem) < 3 {
		return false
	}
	stem = strings.ToUpper(strings.TrimRight(stem, " "))
	switch stem {
	case "CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$":
		return true
	}
	if !strings.HasPrefix(stem, "COM") && !strings.HasPrefix(stem, "LPT") {
		return false
	}
	number := stem[3:]
	return utf8.RuneCountInString(number) == 1 && strings.Contains("123456789¹²³", number)
}

// Inside reports whether path is root or lies under it. It reads no links.
func Inside(root, path string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && (rel == "." || filepath.IsLocal(rel))
}

// Resolve gives the absolute path with every link followed, as far as the path exists.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if _, absent := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && absent != nil && filepath.Dir(path) != path {
		resolved, err = Resolve(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

// IsGenerated reports a folder that running a plugin may create inside it.
func IsGenerated(name string) bool { return name == "__pycache__" || name == "node_modules" }
