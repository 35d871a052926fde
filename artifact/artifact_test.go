package artifact_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"pgregory.net/rapid"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

func pack(t testing.TB, dir string) *artifact.Packed {
	packed := must.Get(artifact.Pack(t.Context(), must.Get(plan.Build(dir, plan.Options{})), artifact.PackOptions{}))
	t.Cleanup(packed.Close)
	return packed
}

// These digests are the format. If one changes, every plugin's digest changes with it.
func TestGoldenDigests(t *testing.T) {
	for _, c := range []struct {
		files, layers int
		digest        string
	}{
		{3, 1, "11355268b34c5d53c9ac2b18fa738469cb361ad3be6204bb222f8f6ed13fa4a6"},
		{600, 10, "9ef3cc269e0eb10ef72a0c698ad89c0e703882b573ce8a9e894de7423ba58a80"},
	} {
		packed := pack(t, testplugin.New(t, "golden", "1.0.0", c.files, 20_000))
		if packed.Manifest.Digest.Encoded() != c.digest || len(packed.Layers) != c.layers {
			t.Errorf("%d files gave %d layers and %s", c.files, len(packed.Layers), packed.Manifest.Digest)
		}
	}
}

func TestAnyPluginComesBackTheSame(t *testing.T) {
	name := rapid.StringMatching(`[a-zé世 _-]{0,3}[a-z]{1,60}`)
	rapid.Check(t, func(r *rapid.T) {
		files := map[string]string{"plugin.json": testplugin.Manifest("tool", "")}
		for range rapid.IntRange(0, 8).Draw(r, "files") {
			path := "d" + strings.Join(rapid.SliceOfN(name, 1, 4).Draw(r, "path"), "-/d") + ".txt"
			files[path] = rapid.SampledFrom([]string{"", "#!"}).Draw(r, "mode") + strings.Repeat(rapid.String().Draw(r, "text"), rapid.SampledFrom([]int{1, 1, 1, 30_000}).Draw(r, "times"))
		}
		dir, out := testplugin.Dir(t, files), t.TempDir()
		packed := pack(t, dir)
		unpacker := artifact.NewUnpacker(out, must.Get(packed.Manifest.Content(plan.Limits{})), plan.Limits{})
		for i, layer := range packed.Layers {
			if err := unpacker.Layer(t.Context(), i, bytes.NewReader(must.Get(layer.Bytes()))); err != nil {
				r.Fatal(err)
			} else if id := must.Get(artifact.DiffID(layer, plan.Limits{})); id != packed.DiffIDs[i] {
				r.Fatalf("layer %d has diff ID %s", i, id)
			}
		}
		if err := testplugin.Compare(must.Get(unpacker.Finish()).Dir, dir); err != nil {
			r.Fatal(err)
		}
	})
}

func TestAnEditChangesOnlyItsOwnLayer(t *testing.T) {
	dir := testplugin.New(t, "tool", "1.0.0", 600, 20_000)
	before := pack(t, dir).DiffIDs
	for _, path := range []string{"lib/00/file0.txt", "lib/17/new.txt", "lib/39/file599.txt"} {
		if err := testplugin.WriteFiles(dir, map[string]string{path: "edited"}); err != nil {
			t.Fatal(err)
		}
		after := pack(t, dir).DiffIDs
		if changed := slices.DeleteFunc(slices.Clone(after), func(d digest.Digest) bool { return slices.Contains(before, d) }); len(changed) != 1 {
			t.Errorf("%s changed %d of %d layers", path, len(changed), len(after))
		}
		before = after
	}
}

func TestABlobThatIsNotAsStatedIsRefused(t *testing.T) {
	stated := artifact.NewBlob("", []byte("whole")).Descriptor
	for says, content := range map[string]io.Reader{"longer": rand.Reader, "cut short": strings.NewReader("who"), "altered": strings.NewReader("whale")} {
		if got, err := io.ReadAll(artifact.Verified(content, stated)); !errors.Is(err, fault.Tampered) || !strings.Contains(err.Error(), says) || len(got) >= len("whole") {
			t.Errorf("got %q, %v, want %q", got, err, says)
		}
	}
}

func TestALaterFormatIsNamed(t *testing.T) {
	m := must.Get(artifact.NewManifest(oci.Manifest{Config: oci.DescriptorEmptyJSON, Annotations: map[string]string{artifact.AnnotationFormat: "2"}}))
	if _, err := m.Content(plan.Limits{}); err == nil || !strings.Contains(err.Error(), "upgrade plugship") {
		t.Errorf("got %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(testplugin.Tar(testplugin.Entries("plugin.json", testplugin.Manifest("a", ""), "b/c", "d")...), "")
	f.Add(testplugin.Gzip(testplugin.Tar(testplugin.Entries("a/SKILL.md", "x", "b/SKILL.md", "y", "../z", "")...)), "")
	f.Add([]byte("raw"), "SKILL.md")
	f.Fuzz(func(t *testing.T, data []byte, title string) {
		outer := t.TempDir()
		dir, layer := filepath.Join(outer, "stage", "plugin"), artifact.NewBlob(oci.MediaTypeImageLayer, data).Descriptor
		layer.Annotations = map[string]string{oci.AnnotationTitle: title}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		unpacker := artifact.NewUnpacker(dir, artifact.Content{Origin: artifact.Foreign, Layers: []oci.Descriptor{layer}}, plan.Limits{MaxFiles: 20, MaxSize: 1 << 20})
		if unpacker.Layer(t.Context(), 0, bytes.NewReader(data)) == nil {
			_, _ = unpacker.Finish()
		}
		_ = filepath.WalkDir(outer, func(path string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() && (!entry.Type().IsRegular() || !strings.HasPrefix(path, dir+string(filepath.Separator))) {
				t.Errorf("it made %s", path)
			}
			return nil
		})
	})
}

func ExamplePack() {
	p, err := plan.Build("../docs/examples/reviewer", plan.Options{})
	if err != nil {
		log.Fatal(err)
	}
	packed, err := artifact.Pack(context.Background(), p, artifact.PackOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer packed.Close()
	fmt.Println(packed.Manifest.ArtifactType, len(packed.Layers))
	// Output: application/vnd.plugship.plugin.v1 1
}
