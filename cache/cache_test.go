package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

// example is the example plugin, which is small enough to stay in memory.
func example() *artifact.Packed {
	return must.Get(artifact.Pack(context.Background(), must.Get(plan.Build("../docs/examples/reviewer", plan.Options{})), artifact.PackOptions{}))
}

// install puts a release into the cache as x.io/a.
func install(t *testing.T, w *cache.Writer, packed *artifact.Packed) *cache.Installed {
	t.Helper()
	content := must.Get(packed.Manifest.Content(plan.Limits{}))
	staged := must.Get(w.Unpack(t.Context(), cache.Job{Key: packed.Manifest.Digest, Content: content}, w.Download(t.Context(), packed.Layers)))
	defer staged.Discard()
	tree := must.Get(staged.Publish(t.Context()))
	release := cache.Release{Digest: packed.Manifest.Digest, Name: "a", Version: content.Version}
	if err := errors.Join(w.Put(packed.Manifest.Blob()), w.Remember(t.Context(), cache.Pull{Repository: "x.io/a", Release: release})); err != nil {
		t.Fatal(err)
	}
	return tree
}

func writer(t *testing.T) *cache.Writer {
	w := must.Get(must.Get(cache.Open(t.TempDir())).Begin(t.Context()))
	t.Cleanup(w.Close)
	return w
}

// zero fills a file with zeros, and leaves its size, mode and modification time.
func zero(t *testing.T, path string) {
	t.Helper()
	info := must.Get(os.Stat(path))
	time.Sleep(20 * time.Millisecond) // A file's times are only as fine as the kernel's tick.
	err := errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, make([]byte, info.Size()), 0), os.Chmod(path, info.Mode()), os.Chtimes(path, info.ModTime(), info.ModTime()))
	if err != nil {
		t.Fatal(err)
	}
}

func empty(t *testing.T, path string) {
	t.Helper()
	if err := errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o644)); err != nil {
		t.Fatal(err)
	}
}

// A power cut can leave any file that was not flushed empty, or full of zeros.
func TestWhatAPowerCutLeavesIsSeenAndHealed(t *testing.T) {
	for _, damage := range []func(*testing.T, string){empty, zero} {
		for _, pattern := range []string{"blobs/sha256/*", "inventories/*", "trees/*/plugin.json", "repositories/*"} {
			w, packed := writer(t), example()
			isWhole := func() bool {
				_, damaged := w.Tree(packed.Manifest.Digest)
				found, unread := must.Get(w.View("")).Find(ref.Query{Name: "a"})
				if err := errors.Join(damaged, unread); err != nil && !errors.Is(err, fault.Tampered) {
					t.Errorf("%s: got %v", pattern, err)
				}
				return damaged == nil && len(found) == 1 && w.Holds(packed.Layers[0].Descriptor)
			}
			install(t, w, packed)
			for _, victim := range must.Get(filepath.Glob(filepath.Join(w.Dir, pattern))) {
				damage(t, victim)
			}
			if _, problems, _ := w.Verify(t.Context()); isWhole() || len(problems) == 0 {
				t.Errorf("%s: the damage is not seen", pattern)
			}
			install(t, w, packed)
			if !isWhole() {
				t.Errorf("%s is not healed", pattern)
			}
		}
		w := writer(t)
		damage(t, filepath.Join(w.Dir, "format"))
		must.Get(must.Get(cache.Open(w.Dir)).Begin(t.Context())).Close()
	}
}

// A real power cut moves no file's change time, so here the stamp is dated after the damage.
func TestATreeFromAnEarlierBootIsHashed(t *testing.T) {
	w, packed := writer(t), example()
	tree := install(t, w, packed)
	inventory := must.Get(filepath.Glob(filepath.Join(w.Dir, "inventories/*")))[0]
	restamp := func(boot string) {
		stamp := regexp.MustCompile(`"at":"[^"]*","boot":"([^"]*)"`)
		if err := os.WriteFile(inventory, stamp.ReplaceAll(must.Get(os.ReadFile(inventory)), []byte(`"at":"2200-01-01T00:00:00Z","boot":"`+boot+`"`)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	zero(t, filepath.Join(tree.Dir, "plugin.json"))
	restamp("$1")
	if _, err := w.Tree(packed.Manifest.Digest); err != nil {
		t.Errorf("a stamp of this boot did not spare the hashing: %v", err)
	}
	restamp("earlier")
	if _, err := w.Tree(packed.Manifest.Digest); !errors.Is(err, fault.Tampered) {
		t.Errorf("got %v", err)
	}

	install(t, w, packed)
	restamp("earlier")
	install(t, w, packed)
	if stamp := must.Get(os.ReadFile(inventory)); !bytes.Contains(stamp, []byte(`"on_disk":true`)) {
		t.Errorf("a tree that was hashed after a restart is not known to be on the disk: %s", stamp)
	}
}

func TestAMissingLayerIsDamage(t *testing.T) {
	w, packed := writer(t), example()
	install(t, w, packed)
	if err := os.Remove(filepath.Join(w.Dir, "blobs/sha256", packed.Layers[0].Digest.Encoded())); err != nil {
		t.Fatal(err)
	}
	if _, problems, _ := w.Verify(t.Context()); len(problems) != 1 {
		t.Errorf("got %v", problems)
	}
}

func TestALaterFormatIsNamed(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "format"), []byte("plugship cache 2\n"), 0o644); err != nil {
		t.Fatal(err)
	} else if _, err := cache.Open(dir); err == nil || !strings.Contains(err.Error(), "upgrade plugship") {
		t.Errorf("got %v", err)
	}
}

func ExampleWriter_Unpack() {
	ctx, packed := context.Background(), example()
	content, _ := packed.Manifest.Content(plan.Limits{})
	w, err := cache.Temporary()
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	layers := w.Download(ctx, packed.Layers)
	// This is the moment to check the signature, while the layers arrive.
	staged, err := w.Unpack(ctx, cache.Job{Key: packed.Manifest.Digest, Content: content}, layers)
	if err != nil {
		log.Panic(err)
	}
	defer staged.Discard()
	tree, err := staged.Publish(ctx)
	fmt.Println(tree.Name, tree.Version, len(tree.Files), err)
	// Output: reviewer 1.0.0 2 <nil>
}
