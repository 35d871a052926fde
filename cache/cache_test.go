package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/plan"
)

// job installs the example plugin, which is small enough to stay in memory.
func job() cache.Job {
	packed := must.Get(artifact.Pack(context.Background(), must.Get(plan.Build("../docs/examples/reviewer", plan.Options{})), artifact.PackOptions{}))
	return cache.Job{Digest: packed.Manifest.Digest, Content: must.Get(packed.Manifest.Content(plan.Limits{})),
		Fetch: func(context.Context, oci.Descriptor) artifact.Blob { return packed.Layers[0] }}
}

func writer(t *testing.T) *cache.Writer {
	w := must.Get(must.Get(cache.Open(t.TempDir())).Begin(t.Context()))
	t.Cleanup(w.Close)
	return w
}

func TestNothingIsUnpackedUntilItIsPermitted(t *testing.T) {
	w, j := writer(t), job()
	refusal := errors.New("no")
	j.Permit = func(context.Context) error {
		// The layer arrives meanwhile, and has every chance to be unpacked too soon.
		for !w.Holds(j.Content.Layers[0]) {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(50 * time.Millisecond)
		if early := must.Get(filepath.Glob(w.Dir + "/tmp/*/*/*")); len(early) > 0 {
			t.Errorf("found %v", early)
		}
		return refusal
	}
	if _, err := w.Install(t.Context(), j); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

// A power cut can leave any file that was not synced empty.
func TestEmptiedFilesAreHealed(t *testing.T) {
	for _, pattern := range []string{"blobs/sha256/*", "inventories/*", "trees/*/plugin.json", "repositories/*"} {
		w, j := writer(t), job()
		install := func() {
			must.Get(w.Install(t.Context(), j))
			if err := w.Update("x.io/a", func(r *cache.Record) { r.Add(cache.Release{Digest: j.Digest, Name: "a"}) }); err != nil {
				t.Fatal(err)
			}
		}
		whole := func() bool {
			_, damaged := w.Tree(j.Digest)
			records, unread := w.Named("a")
			if err := errors.Join(damaged, unread); err != nil && !errors.Is(err, fault.Tampered) {
				t.Errorf("%s: got %v", pattern, err)
			}
			return damaged == nil && len(records) == 1 && w.Holds(j.Content.Layers[0])
		}
		install()
		victim := must.Get(filepath.Glob(filepath.Join(w.Dir, pattern)))[0]
		if err := errors.Join(os.Remove(victim), os.WriteFile(victim, nil, 0o644)); err != nil || whole() {
			t.Errorf("%s: the damage is not seen: %v", pattern, err)
		}
		if install(); !whole() {
			t.Errorf("%s is not healed", pattern)
		}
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

func ExampleWriter_Install() {
	w, err := cache.Temporary()
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	tree, err := w.Install(context.Background(), job())
	fmt.Println(tree.Name, tree.Version, len(tree.Files), err)
	// Output: reviewer 1.0.0 2 <nil>
}
