package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// capped runs plugship with at most 512 MB of data, where the system can enforce that.
func (u *user) capped(args ...string) outcome {
	if runtime.GOOS != "linux" {
		return u.try(args...)
	}
	return run(u.program("sh", append([]string{"-c", `ulimit -d 500000 && exec plugship "$@"`, "sh"}, args...)...))
}

func TestHostileArtifacts(t *testing.T) {
	t.Parallel()
	host, outside := testregistry.Start(t, true), testplugin.Dir(t, map[string]string{"precious": "mine"})
	gzipped := func(data []byte) artifact.Blob { return artifact.NewBlob(oci.MediaTypeImageLayerGzip, data) }
	layer := func(entries ...testplugin.Entry) artifact.Blob {
		return gzipped(testplugin.Gzip(testplugin.Tar(entries...)))
	}
	files := func(pairs ...string) artifact.Blob { return layer(testplugin.Entries(pairs...)...) }
	special := func(kind byte) artifact.Blob {
		return layer(testplugin.Entry{Header: tar.Header{Typeflag: kind, Name: "way", Linkname: outside}}, testplugin.Entries("way/precious", "theirs")[0])
	}
	sized := func(size int64) []byte {
		return testplugin.Gzip(testplugin.Tar(testplugin.Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: "big", Size: size}}))
	}
	zeros := testplugin.Gzip(make([]byte, 8<<20))
	folder := testplugin.Tar(testplugin.Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: "again/"}})[:512]

	for name, c := range map[string]struct {
		layers []artifact.Blob
		says   string
	}{
		"escape":      {[]artifact.Blob{files(strings.Repeat("../", 20)+outside[1:]+"/precious", "theirs")}, "not a plain path"},
		"absolute":    {[]artifact.Blob{files(outside+"/precious", "theirs")}, "not a plain path"},
		"backslash":   {[]artifact.Blob{files(`..\x`, "")}, "Windows forbids"},
		"symlink":     {[]artifact.Blob{special(tar.TypeSymlink)}, "a link or a special file"},
		"hardlink":    {[]artifact.Blob{special(tar.TypeLink)}, "a link or a special file"},
		"device":      {[]artifact.Blob{special(tar.TypeChar)}, "a link or a special file"},
		"twins":       {[]artifact.Blob{files("Readme", "", "README", "")}, "letter case"},
		"twice":       {[]artifact.Blob{files("a", "1"), files("a", "2")}, "appears twice"},
		"git":         {[]artifact.Blob{files(".git/config", "")}, "inside .git"},
		"deep":        {[]artifact.Blob{files(strings.Repeat("a/", 64)+"b", "")}, "deeper than 64"},
		"escapes":     {[]artifact.Blob{files("\x1b[2Jgone", "")}, "control character"},
		"bomb":        {[]artifact.Blob{gzipped(slices.Concat(sized(5<<30), bytes.Repeat(zeros, 640)))}, "--max-size"},
		"lying-entry": {[]artifact.Blob{gzipped(sized(1 << 30))}, "unexpected EOF"},
		"endless":     {[]artifact.Blob{gzipped(bytes.Repeat(testplugin.Gzip(bytes.Repeat(folder, 10_000)), 1000))}, "without end"},
		"layers":      {slices.Repeat([]artifact.Blob{files("a", "")}, 64), "the limit is 64"},
		"relabelled":  {[]artifact.Blob{files("plugin.json", testplugin.Manifest("other", "1.0.0"))}, "it is labelled"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "relabelled" {
				c.layers = append(c.layers, files("plugin.json", testplugin.Manifest("tool", "1.0.0")))
			}
			ref, u := fmt.Sprintf("%s/%s/tool:1.0.0", host, name), newUser(t)
			testregistry.Artifact{Type: artifact.Type, Layers: c.layers, Annotations: map[string]string{oci.AnnotationTitle: "tool", oci.AnnotationVersion: "1.0.0"}}.Publish(t, ref)
			got := u.capped("pull", ref, "--allow-unsigned")
			if got.code != 1 && got.code != 3 || !strings.Contains(got.stderr, c.says) || strings.Contains(got.stderr, "\x1b") {
				t.Errorf("got %+v, want %q", got, c.says)
			}
			if left := must.Get(filepath.Glob(u.cache + "/t[mr]*/*")); len(left) > 0 || len(must.Get(os.ReadDir(u.dir))) != 1 {
				t.Errorf("it left %v in the cache, or something beside the cache", left)
			}
			check(t, testplugin.Compare(outside, testplugin.Dir(t, map[string]string{"precious": "mine"})))
		})
	}
}

func TestTextFromAPluginStaysText(t *testing.T) {
	t.Parallel()
	const nasty = `\u001b]0;x\u0007\u009b2J\u202e`
	u, dir := newUser(t), testplugin.Dir(t, map[string]string{
		".claude-plugin/plugin.json": `{"name": "tool", "version": "1` + nasty + `", "description": "` + nasty + `"}`,
		".mcp.json":                  `{"mcpServers": {"a` + nasty + `": {"command": "npx", "args": ["` + nasty + `"]}}}`,
		"skills/a/SKILL.md":          testplugin.Skill("a", "\x1b[2J"),
	})
	for _, args := range [][]string{
		{"validate", dir}, {"push", dir, "oci:store//tool:latest"}, {"add", "oci:store//tool", "--allow-unsigned", "--client=skills"}, {"list"}, {"inspect", "tool"},
		{"inspect", "tool", "--skill=a"}, {"diff", testplugin.New(t, "other", "1.0.0", 0, 0), "tool"}, {"mirror", "oci:store", "--to=oci:copy"}, {"mcp", "resolve", "tool", "b"},
	} {
		for _, format := range []string{"--json=false", "--json"} {
			if got := u.try(append(args, format)...); strings.ContainsAny(got.stdout+got.stderr, "\x1b\a\u009b\u202e") || got.code != 0 && args[0] != "mcp" {
				t.Errorf("%v %s: %+q", args, format, fmt.Sprint(got))
			}
		}
	}
}
