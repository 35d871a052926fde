// Package testplugin makes plugins for tests, and compares folders.
package testplugin

import (
	"cmp"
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
	if version != "" {
		version = fmt.Sprintf(`, "version": %q`, version)
	}
	return fmt.Sprintf(`{"$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json", "name": %q%s}`, name, version)
}

// Skill is a valid SKILL.md.
func Skill(name, body string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: A skill for tests.\n---\n%s\n", name, body)
}

// Write makes dir a plugin that is named for the folder, with one skill that states the version. The version "none" is left out.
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
		path, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), mode)); err != nil {
			return err
		}
	}
	return nil
}

// Dir is a new temporary folder with those files.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err := cmp.Or(err, WriteFiles(dir, files)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// New is a plugin in a new temporary folder, with an executable and that many more files of about that size. They depend only on the arguments.
func New(t testing.TB, name, version string, files, size int) string {
	t.Helper()
	dir, random := filepath.Join(Dir(t, nil), name), rand.New(rand.NewPCG(uint64(files), uint64(size)))
	content := map[string]string{"bin/run": "#!/bin/sh\necho " + name + "\n"}
	for i := range files {
		var text strings.Builder
		for text.Len() < size {
			fmt.Fprintf(&text, "line %d of %s\n", random.Uint32(), name)
		}
		content[fmt.Sprintf("lib/%02d/file%d.txt", i%40, i)] = text.String()
	}
	if err := cmp.Or(Write(dir, version), WriteFiles(dir, content)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Compare fails unless two folders hold the same paths, bytes and executable bits.
func Compare(a, b string) error {
	first, errA := snapshot(a)
	second, errB := snapshot(b)
	if err := cmp.Or(errA, errB); err != nil {
		return err
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(first)), slices.Sorted(maps.Keys(second))) {
		if first[name] != second[name] {
			return fmt.Errorf("%s differs between %s and %s", name, a, b)
		}
	}
	return nil
}

func snapshot(dir string) (map[string]string, error) {
	files := map[string]string{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, statErr := entry.Info()
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err := cmp.Or(statErr, err); err != nil {
			return err
		}
		files[name] = fmt.Sprintf("%x %v", sha256.Sum256(data), info.Mode()&0o100)
		return nil
	})
}
