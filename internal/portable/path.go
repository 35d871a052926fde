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

// checkName checks one element of a path. Its error completes a sentence that starts with the path.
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

// isControl reports a control character, or one that changes the direction of text and so can disguise a name.
func isControl(r rune) bool {
	// Latin-1 has no character of the second kind, so most names are spared a search of that table.
	changesDirection := r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
	return unicode.IsControl(r) || changesDirection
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
	if err != nil {
		return false
	}
	return rel == "." || filepath.IsLocal(rel)
}

// Resolve gives the absolute path with every link followed, as far as the path exists.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	// A link to nothing gives the same error as an absent path, but it is there, and stays an error.
	_, statErr := os.Lstat(path)
	isBrokenLink := statErr == nil
	parent := filepath.Dir(path)
	isRoot := parent == path
	if isBrokenLink || isRoot {
		return resolved, err
	}
	resolvedParent, err := Resolve(parent)
	return filepath.Join(resolvedParent, filepath.Base(path)), err
}

// IsGenerated reports a folder that running a plugin may create inside it.
func IsGenerated(name string) bool { return name == "__pycache__" || name == "node_modules" }
