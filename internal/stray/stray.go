// Package stray sorts the files that appear among a plugin's own, and that nobody signed.
package stray

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/lazy"
)

// A Kind says what a stray file could do.
type Kind int

// The kinds.
const (
	// Unknown is any other file. A client or an interpreter may load it.
	Unknown Kind = iota
	// Shadow would be loaded in place of a signed file.
	Shadow
	// Bytecode is what Python compiles a signed file to. Python then runs it in place of that
	// file, and nothing shows that it is genuine, so it is deleted. Python makes it again.
	Bytecode
	// Output is what running the plugin made: a log, a database, or the packages that it installed.
	Output
	// Litter is what a file manager leaves behind.
	Litter
)

// Signed is the slash-separated paths of a plugin's own files, sorted.
type Signed []string

// IsInstalled reports a folder that is [Output] as a whole, such as the node_modules of a plugin that
// ships none. If it ships any, a package in any such folder could be found ahead of a signed one.
func (s Signed) IsInstalled(folder string) bool {
	name := path.Base(folder)
	if name != "node_modules" && name != ".venv" {
		return false
	}
	return !slices.ContainsFunc(s, func(signed string) bool { return isUnder(signed, name) })
}

func isUnder(file, folderName string) bool { return strings.Contains("/"+file, "/"+folderName+"/") }

var (
	litter = lazy.Regexp(`(?i)^(\.DS_Store|thumbs\.db|desktop\.ini|\.directory|\._.*|\.nfs[0-9a-f]+|\.fuse_hidden\w+)$`)
	output = lazy.Regexp(`(?i)\.(log(\.\d+)?|jsonl|pid|(db|sqlite3?)(-wal|-shm|-journal)?)$`)
)

// Kind sorts a file that is not signed and is in no installed folder. It is at name in the plugin, and at onDisk.
func (s Signed) Kind(name, onDisk string, entry fs.DirEntry) Kind {
	switch {
	// Node.js tries a name as it is before it adds an extension, and a file before a folder.
	case isUnder(name+"/", "node_modules") && !litter().MatchString(entry.Name()), s.hasPrefix(name + ".js"):
		return Shadow
	case entry.Name() == "__pycache__":
		return Shadow // It is a link, which leads Python to bytecode elsewhere.
	case path.Base(path.Dir(name)) == "__pycache__":
		return s.bytecodeKind(name, onDisk)
	case !isPlainData(entry):
		return Unknown
	case litter().MatchString(entry.Name()):
		return Litter
	case output().MatchString(entry.Name()):
		return Output
	}
	return Unknown
}

func (s Signed) hasPrefix(prefix string) bool {
	at, _ := slices.BinarySearch(s, prefix)
	return at < len(s) && strings.HasPrefix(s[at], prefix)
}

func isPlainData(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 == 0
}

// bytecodeKind sorts a file in __pycache__, which Python reads only for the source that it is named after.
func (s Signed) bytecodeKind(name, onDisk string) Kind {
	module, _, _ := strings.Cut(path.Base(name), ".")
	// On macOS and Windows, the name need not match in letter case.
	source := path.Join(path.Dir(path.Dir(name)), module+".py")
	if !slices.ContainsFunc(s, func(signed string) bool { return strings.EqualFold(signed, source) }) {
		return Litter
	}
	if isUnchecked(onDisk) {
		return Shadow
	}
	return Bytecode
}

// isUnchecked reports bytecode that is marked to run whatever its source says (PEP 552). No import writes that.
func isUnchecked(onDisk string) bool {
	if info, err := os.Lstat(onDisk); err != nil || !info.Mode().IsRegular() {
		return err == nil
	}
	file, err := os.Open(onDisk)
	if err != nil {
		return false
	}
	defer file.Close()
	var header [8]byte // a magic number, then the flags
	_, err = io.ReadFull(file, header[:])
	return err == nil && header[4]&0b11 == 0b01
}
