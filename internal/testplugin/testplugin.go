// Package testplugin makes plugins for tests, and compares folders.
package testplugin

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Manifest is a valid plugin.json. An empty version is left out.
func Manifest(name, version string) string {
	const schema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
	if version == "" {
		return fmt.Sprintf(`{"$schema": %q, "name": %q}`, schema, name)
	}
	return fmt.Sprintf(`{"$schema": %q, "name": %q, "version": %q}`, schema, name, version)
}

// Skill is a valid SKILL.md.
func Skill(name, body string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: A skill for tests.\n---\n%s\n", name, body)
}

// Write makes dir a plugin that is named for the folder, with one skill that states the version.
// The version "none" is left out of the manifest.
func Write(dir, version string) error {
	name := filepath.Base(dir)
	return WriteFiles(dir, map[string]string{
		"plugin.json":                       Manifest(name, strings.TrimPrefix(version, "none")),
		"skills/" + name + "-help/SKILL.md": Skill(name+"-help", "This is "+version+"."),
	})
}

// WriteFiles writes files by slash-separated path. One that starts with #! is executable.
func WriteFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			return err
		}
	}
	return nil
}

// Dir is a new temporary folder with those files.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	// The temporary folder is behind a link on macOS, and tests compare it with resolved paths.
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := WriteFiles(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

// New is a plugin in a new temporary folder, with an executable and that many more files of about that size.
// Their content depends only on the arguments, so a test can pin its digest.
func New(t testing.TB, name, version string, files, size int) string {
	t.Helper()
	dir := filepath.Join(Dir(t, nil), name)
	random := rand.New(rand.NewPCG(uint64(files), uint64(size)))
	content := map[string]string{"bin/run": "#!/bin/sh\necho " + name + "\n"}
	for i := range files {
		var text strings.Builder
		for text.Len() < size {
			fmt.Fprintf(&text, "line %d of %s\n", random.Uint32(), name)
		}
		path := fmt.Sprintf("lib/%02d/file%d.txt", i%40, i)
		content[path] = text.String()
	}
	if err := Write(dir, version); err != nil {
		t.Fatal(err)
	}
	if err := WriteFiles(dir, content); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Compare fails unless two folders hold the same paths, bytes and executable bits.
func Compare(a, b string) error {
	first, err := snapshot(a)
	if err != nil {
		return err
	}
	second, err := snapshot(b)
	if err != nil {
		return err
	}
	names := slices.Concat(slices.Sorted(maps.Keys(first)), slices.Sorted(maps.Keys(second)))
	for _, name := range names {
		// A file that one folder lacks has the zero state there, which no real file has.
		if first[name] != second[name] {
			return fmt.Errorf("%s differs between %s and %s", name, a, b)
		}
	}
	return nil
}

// A fileState is what [Compare] compares of one file.
type fileState struct {
	sum        [sha256.Size]byte
	executable bool
}

// snapshot gives the state of every file under dir, by slash-separated path.
func snapshot(dir string) (map[string]fileState, error) {
	files := map[string]fileState{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		files[name] = fileState{sum: sha256.Sum256(data), executable: info.Mode()&0o100 != 0}
		return nil
	})
	return files, err
}
