package wheel_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/artifact/wheel"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

const info = "demo-1.0.0.dist-info/"

var (
	signedWheel = testplugin.Zip("demo/a,b.py", "code", info+"WHEEL", "", info+"RECORD", "stale", info+"RECORD.jws", "", info+"RECORD.p7s", "")
	sdist       = testplugin.Gzip(testplugin.Tar(testplugin.Entries("demo-1.0.0/PKG-INFO", "Name: demo", "demo-1.0.0/.agent-plugin/old", "")...))
)

func file(t testing.TB, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func planOf(t testing.TB, files int) *plan.Plan {
	return must.Get(plan.Build(testplugin.New(t, "tool", "1.0.0", files, 10), plan.Options{}))
}

func TestAttachToAWheel(t *testing.T) {
	path := file(t, "demo-1.0.0-py3-none-any.whl", signedWheel)
	if first := must.Get(wheel.Attach(t.Context(), path, planOf(t, 3), wheel.Options{})); first.Replaced || !slices.Equal(first.RemovedSignatures, []string{info + "RECORD.jws", info + "RECORD.p7s"}) {
		t.Errorf("got %+v", first)
	}
	if second := must.Get(wheel.Attach(t.Context(), path, planOf(t, 0), wheel.Options{})); !second.Replaced || len(second.RemovedSignatures) > 0 {
		t.Errorf("got %+v", second)
	}
	archive := must.Get(zip.OpenReader(path))
	defer archive.Close()
	if got := string(must.Get(fs.ReadFile(archive, info+"agent_plugins.json"))); got != `{"root":"demo-1.0.0.agent-plugin","files":["bin/run","plugin.json","skills/tool-help/SKILL.md"]}` {
		t.Errorf("the marker is %s", got)
	}
	record := must.Get(csv.NewReader(must.Get(archive.Open(info + "RECORD"))).ReadAll())
	for i, member := range archive.File[:len(archive.File)-1] {
		content := must.Get(fs.ReadFile(archive, member.Name))
		sum := sha256.Sum256(content)
		if want := []string{member.Name, "sha256=" + base64.RawURLEncoding.EncodeToString(sum[:]), fmt.Sprint(len(content))}; !slices.Equal(record[i], want) {
			t.Errorf("RECORD has %v, want %v", record[i], want)
		}
	}
	if len(record) != 7 || archive.Comment != "made for a test" || must.Get(os.Stat(path)).Mode() != 0o640 || must.Get(fs.Stat(archive, "demo-1.0.0.agent-plugin/bin/run")).Mode() != 0o755 {
		t.Errorf("got %v with comment %q", record, archive.Comment)
	}
}

func TestAttachingAgainGivesTheSameBytes(t *testing.T) {
	for name, content := range map[string][]byte{"demo.whl": signedWheel, "demo.tar.gz": sdist} {
		path, out := file(t, name, content), wheel.Options{OutputDir: t.TempDir()}
		copied := must.Get(wheel.Attach(t.Context(), path, planOf(t, 2), out)).Output
		if _, err := wheel.Attach(t.Context(), path, planOf(t, 1), out); err == nil || !bytes.Equal(must.Get(os.ReadFile(path)), content) {
			t.Errorf("%s: the output was overwritten, or the input changed", name)
		}
		for _, files := range []int{5, 2, 2} {
			must.Get(wheel.Attach(t.Context(), path, planOf(t, files), wheel.Options{}))
		}
		if !bytes.Equal(must.Get(os.ReadFile(path)), must.Get(os.ReadFile(copied))) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestBrokenInputIsNamedAndUntouched(t *testing.T) {
	flipped := bytes.Clone(signedWheel)
	flipped[len("demo/a,b.py")+33] ^= 1
	for _, c := range []struct {
		name    string
		content []byte
		says    string
	}{
		{"a.whl", signedWheel[:100], "not a whole zip"},
		{"a.whl", flipped, `member "demo/a,b.py" is damaged`},
		{"a.whl", testplugin.Zip("a.py", ""), "one .dist-info folder"},
		{"a.whl", testplugin.Zip(info+"WHEEL", "", "../a", ""), `"../a"`},
		{"a.tar.gz", sdist[:len(sdist)-6], "cut short or damaged at"},
		{"a.tar.gz", []byte("text"), "gzip"},
		{"a.tar.gz", testplugin.Gzip(testplugin.Tar(testplugin.Entries("a/PKG-INFO", "", "b/c", "")...)), `"b/c" is outside`},
	} {
		path := file(t, c.name, c.content)
		_, err := wheel.Attach(t.Context(), path, planOf(t, 0), wheel.Options{})
		if err == nil || !strings.Contains(err.Error(), c.says) || !bytes.Equal(must.Get(os.ReadFile(path)), c.content) || len(must.Get(os.ReadDir(filepath.Dir(path)))) != 1 {
			t.Errorf("got %v, want %q and nothing changed", err, c.says)
		}
	}
}

// A script that prints a path list stands in for the interpreter, so that a marker can be broken at will.
func TestMarkers(t *testing.T) {
	authored := testplugin.New(t, "tool", "1.0.0", 1, 10)
	for marker, says := range map[string]string{
		fmt.Sprintf(`{"root": %q, "files": ["plugin.json"]}`, authored):         "",
		fmt.Sprintf(`{"root": %q, "files": ["plugin.json", "../x"]}`, authored): `"../x"`,
		`{"root": "../up", "files": ["plugin.json"]}`:                           "inside the packages' folder",
		`{"root": `: "agent_plugins.json",
	} {
		site := testplugin.Dir(t, map[string]string{"my_demo-1.0.dist-info/agent_plugins.json": marker, "python": "#!/bin/sh\nprintf '\\0%s' \"${0%/*}\""})
		found, err := wheel.Locate(t.Context(), filepath.Join(site, "python"), "My.Demo")
		if says == "" && (err != nil || found.Plugin.Root != authored || len(must.Get(found.Plugin.Files())) != 1) || says != "" && !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%s gave %v, %v", marker, found, err)
		}
	}
}

func FuzzAttach(f *testing.F) {
	f.Add(signedWheel, true)
	f.Add(sdist, false)
	p := planOf(f, 0)
	f.Fuzz(func(t *testing.T, content []byte, isWheel bool) {
		path := file(t, map[bool]string{true: "a.whl", false: "a.tar.gz"}[isWheel], content)
		if _, err := wheel.Attach(t.Context(), path, p, wheel.Options{}); err != nil && !bytes.Equal(must.Get(os.ReadFile(path)), content) {
			t.Error("a failure changed the input")
		}
	})
}

func ExampleAttach() {
	dist, _ := os.MkdirTemp("", "dist")
	defer os.RemoveAll(dist)
	built := filepath.Join(dist, "demo-1.0.0-py3-none-any.whl")
	_ = os.WriteFile(built, signedWheel, 0o644)

	p, err := plan.Build("../../docs/examples/reviewer", plan.Options{})
	if err != nil {
		log.Panic(err)
	}
	result, err := wheel.Attach(context.Background(), built, p, wheel.Options{})
	fmt.Println(result.RemovedSignatures, err)
	// Output: [demo-1.0.0.dist-info/RECORD.jws demo-1.0.0.dist-info/RECORD.p7s] <nil>
}
