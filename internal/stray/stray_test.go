package stray_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/stray"
)

var signed = stray.Signed{"app.db.js", "config.json", "lib/Util.py", "main.py", "node_modules/dep/index.js", "server.js"}

// entryOf is a folder's entry with any mode, which not every file system could hold.
func entryOf(name string, mode fs.FileMode) fs.DirEntry {
	return must.Get(fstest.MapFS{path.Base(name): {Mode: mode}}.ReadDir("."))[0]
}

func TestKinds(t *testing.T) {
	for want, names := range map[stray.Kind][]string{
		stray.Shadow: {
			"server", "config", "app.db",
			"node_modules/dep.js", "node_modules/dep/debug.log", "lib/node_modules/dep/index.js", "lib/node_modules",
			"__pycache__", "lib/__pycache__",
		},
		stray.Output: {
			"server.log", "logs/SERVER.LOG.12", "events.jsonl", "server.pid",
			"state.db", "state.db-wal", "state.sqlite", "state.sqlite3-shm", "state.sqlite-journal",
		},
		stray.Litter: {
			".DS_Store", "lib/Thumbs.db", "desktop.ini", ".directory", "._server.js", ".nfs00ab", ".fuse_hidden0001",
			"node_modules/.DS_Store", "__pycache__/other.cpython-312.pyc", "lib/__pycache__/main.cpython-312.pyc",
		},
		stray.Unknown: {
			"extra.js", "serve", "lib/server", "zz", "main.pyc", ".mcp.json", "skills/new/SKILL.md", "my_node_modules/dep.js",
			"server.log.js", "catalog", "x.DS_Store", ".DS_Store.js",
		},
	} {
		for _, name := range names {
			if got := signed.Kind(name, "", entryOf(name, 0o644)); got != want {
				t.Errorf("%s: got kind %d, want %d", name, got, want)
			}
		}
	}
}

type vanished struct{ fs.DirEntry }

func (vanished) Info() (fs.FileInfo, error) { return nil, fs.ErrNotExist }

func TestOnlyPlainDataIsHarmless(t *testing.T) {
	for _, name := range []string{"server.log", ".DS_Store"} {
		for what, entry := range map[string]fs.DirEntry{
			"a program":            entryOf(name, 0o744),
			"a program for others": entryOf(name, 0o645),
			"a link":               entryOf(name, fs.ModeSymlink|0o644),
			"a pipe":               entryOf(name, fs.ModeNamedPipe|0o644),
			"what cannot be read":  vanished{entryOf(name, 0o644)},
		} {
			if got := signed.Kind(name, "", entry); got != stray.Unknown {
				t.Errorf("%s named %s: got kind %d", what, name, got)
			}
		}
	}
}

func TestBytecode(t *testing.T) {
	const compiled = "__pycache__/main.cpython-312.pyc"
	// The header is a magic number, then the flags of PEP 552.
	write := func(flags string) string {
		file := filepath.Join(t.TempDir(), "compiled")
		if err := os.WriteFile(file, []byte("\xcb\r\r\n"+flags), 0o644); err != nil {
			t.Fatal(err)
		}
		return file
	}
	byTime, byHash, unchecked := write("\x00\x00\x00\x00"), write("\x03\x00\x00\x00"), write("\x01\x00\x00\x00")
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(byTime, link); err != nil {
		t.Fatal(err)
	}
	for what, c := range map[string]struct {
		name, onDisk string
		want         stray.Kind
	}{
		"checked by time":        {compiled, byTime, stray.Bytecode},
		"checked by hash":        {compiled, byHash, stray.Bytecode},
		"optimised":              {"__pycache__/main.cpython-312.opt-1.pyc", byTime, stray.Bytecode},
		"in other letters":       {"lib/__pycache__/util.cpython-312.pyc", byTime, stray.Bytecode},
		"half written":           {compiled, write("\x01"), stray.Bytecode},
		"deleted meanwhile":      {compiled, filepath.Join(t.TempDir(), "gone"), stray.Bytecode},
		"never checked":          {compiled, unchecked, stray.Shadow},
		"a link":                 {compiled, link, stray.Shadow},
		"of no source that runs": {"__pycache__/other.cpython-312.pyc", unchecked, stray.Litter},
	} {
		if got := signed.Kind(c.name, c.onDisk, entryOf(c.name, 0o644)); got != c.want {
			t.Errorf("%s: got kind %d, want %d", what, got, c.want)
		}
	}
}

func TestInstalledFolders(t *testing.T) {
	withSkill := t.TempDir()
	if err := os.WriteFile(filepath.Join(withSkill, "SKILL.md"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	shipsNone := stray.Signed{"docs/node_modules.md", "my_node_modules/x.js", "server.js"}
	for _, c := range []struct {
		signed stray.Signed
		folder string
		want   bool
	}{
		{shipsNone, "node_modules", true},
		{shipsNone, "server/node_modules", true},
		{shipsNone, ".venv", true},
		{shipsNone, "skills/review/node_modules", true},
		{shipsNone, "skills/node_modules", false},
		{shipsNone, "agents/.venv", false},
		{shipsNone, "vendor", false},
		{shipsNone, "old_node_modules", false},
		{signed, "node_modules", false},
		{signed, "lib/node_modules", false},
		{signed, ".venv", true},
		{stray.Signed{"server/node_modules/dep/index.js"}, "node_modules", false},
		{stray.Signed{".venv/pyvenv.cfg"}, ".venv", false},
	} {
		if c.signed.IsInstalled(c.folder, withSkill) != c.want {
			t.Errorf("%s among %q: want %v", c.folder, c.signed, c.want)
		}
	}
}

func TestWhatAnImportFindsFirst(t *testing.T) {
	shipped := stray.Signed{
		"config.json", "helpers/text.py", "lib/util/index.js", "main/package.json", "pkg/__init__.py", "report/index.html", "util.py",
	}
	for name, isShadow := range map[string]bool{
		"config.js": true, "lib/util.js": true, "lib/util.json": true, "lib/util/package.json": true,
		"util/__init__.py": true, "util.so": true, "util.cpython-312-x86_64-linux-gnu.so": true, "pkg/__init__.so": true,

		"helpers.py": true, "helpers.so": true, "main.js": true,

		"report.json": false, "report/package.json": false, "report.py": false, "pkg.py": false,
		"config.node": false, "util.json": false, "util.log": false, "package.json": false, "other/__init__.py": false,
	} {
		if got := shipped.Kind(name, "", entryOf(name, 0o644)); (got == stray.Shadow) != isShadow {
			t.Errorf("%s: got kind %d", name, got)
		}
	}
}

func TestMarkdownIsLitterOnlyIfMacOSWroteIt(t *testing.T) {
	const appleDouble = "\x00\x05\x16\x07\x00\x02\x00\x00"
	for _, c := range []struct {
		name, content string
		want          stray.Kind
	}{
		{"commands/._review.md", appleDouble, stray.Litter},
		{"commands/._review.md", "Run this.", stray.Unknown},
		{"skills/__pycache__/SKILL.md", appleDouble, stray.Unknown},
	} {
		onDisk := filepath.Join(t.TempDir(), path.Base(c.name))
		if err := os.WriteFile(onDisk, []byte(c.content), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := signed.Kind(c.name, onDisk, entryOf(c.name, 0o644)); got != c.want {
			t.Errorf("%s with %q: got kind %d, want %d", c.name, c.content, got, c.want)
		}
	}
}
