// Package stray sorts the files that appear among a plugin's own, and that nobody signed.
package stray

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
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
func (s Signed) IsInstalled(folder, onDisk string) bool {
	name := path.Base(folder)
	if (name != "node_modules" && name != ".venv") || isLoadedByClients(folder, onDisk) {
		return false
	}
	return !slices.ContainsFunc(s, func(signed string) bool { return isUnder(signed, name) })
}

// isLoadedByClients reports a folder that a client takes for a skill, or searches for commands or agents.
func isLoadedByClients(folder, onDisk string) bool {
	if path.Dir(folder) == "skills" {
		_, err := os.Lstat(filepath.Join(onDisk, "SKILL.md"))
		return err == nil
	}
	return strings.HasPrefix(folder, "commands/") || strings.HasPrefix(folder, "agents/")
}

func isUnder(file, folderName string) bool { return strings.Contains("/"+file, "/"+folderName+"/") }

var (
	litter = lazy.Regexp(`(?i)^(\.DS_Store|thumbs\.db|desktop\.ini|\.directory|\._.*|\.nfs[0-9a-f]+|\.fuse_hidden\w+)$`)
	output = lazy.Regexp(`(?i)\.(log(\.\d+)?|jsonl|pid|(db|sqlite3?)(-wal|-shm|-journal)?)$`)
)

// Kind sorts a file that is not signed and is in no installed folder. It is at name in the plugin, and at onDisk.
func (s Signed) Kind(name, onDisk string, entry fs.DirEntry) Kind {
	switch {
	case isUnder(name+"/", "node_modules") && !litter().MatchString(entry.Name()), s.isShadowedBy(name):
		return Shadow
	case entry.Name() == "__pycache__":
		return Shadow // It is a link, which leads Python to bytecode elsewhere.
	case strings.EqualFold(path.Ext(name), ".md") && !isAppleDouble(onDisk):
		return Unknown // A client may load it, however much it looks like litter.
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

// isShadowedBy reports a file that an import of some signed module could find first. Node.js tries a name as it is,
// then with an extension, and then as a folder. Python tries a package, then an extension module, and then a source.
func (s Signed) isShadowedBy(name string) bool {
	folder, file := path.Split(name)
	stem, _, _ := strings.Cut(file, ".")
	switch {
	case s.hasPrefix(name + ".js"):
		return true
	case stem == "__init__":
		return s.hasPrefix(path.Clean(folder)+".py") || s.hasPrefix(folder+"__init__.py")
	case file == "package.json":
		return folder != "" && s.hasIndex(folder)
	}
	extension := path.Ext(file)
	module := strings.TrimSuffix(name, extension)
	switch extension {
	case ".js", ".json", ".node":
		isPackage := s.hasIndex(module+"/") || s.hasPrefix(module+"/package.json")
		return isPackage || (extension == ".js" && s.hasPrefix(module+".json"))
	case ".py", ".pyc":
		return s.isNamespace(module)
	case ".so", ".pyd":
		return s.hasPrefix(folder+stem+".py") || s.isNamespace(folder+stem)
	}
	return false
}

func (s Signed) hasIndex(folder string) bool {
	return s.hasPrefix(folder+"index.js") || s.hasPrefix(folder+"index.node") // The first finds index.json too.
}

// isNamespace reports a folder of Python sources with no __init__.py, which any module of its name comes before.
func (s Signed) isNamespace(folder string) bool {
	isSource := func(signed string) bool { return strings.HasPrefix(signed, folder+"/") && path.Ext(signed) == ".py" }
	return !s.hasPrefix(folder+"/__init__.py") && slices.ContainsFunc(s, isSource)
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
	const flags = 4 // They follow a magic number.
	return headerOf(onDisk)[flags]&0b11 == 0b01
}

// isAppleDouble reports the ._ file in which macOS keeps another's attributes, on a disk that has no place for them.
func isAppleDouble(onDisk string) bool {
	info, err := os.Lstat(onDisk)
	if err != nil || !info.Mode().IsRegular() || !strings.HasPrefix(info.Name(), "._") {
		return false
	}
	header := headerOf(onDisk)
	return bytes.HasPrefix(header[:], []byte{0x00, 0x05, 0x16, 0x07})
}

// headerOf is all zeros for a file that is too short, or cannot be read.
func headerOf(onDisk string) (header [8]byte) {
	file, err := os.Open(onDisk)
	if err != nil {
		return header
	}
	defer file.Close()
	if _, err := io.ReadFull(file, header[:]); err != nil {
		return [8]byte{}
	}
	return header
}
