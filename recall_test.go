package plugship_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/verify"
)

var unsigned = plugship.PullOptions{AllowUnsigned: true}

func TestADeniedDigestIsRefusedBeforeItIsFetched(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	pushed := push(t, newClient(t, plugship.Options{}), testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", nil)
	if _, _, err := client.Deny(t.Context(), verify.User, pushed.Digest.String(), ""); err != nil {
		t.Fatal(err)
	}
	_, err := client.Pull(t.Context(), pushed.Reference, unsigned)
	wantError(t, err, plugship.ErrUntrusted, "is denied")
	if asked := registry.seen("GET", pushed.Digest.String()); len(asked) > 0 {
		t.Errorf("it asked for %q", asked)
	}

	// Under a tag, the manifest has to be read, but no layer.
	_, err = client.Pull(t.Context(), registry.host+"/tool:1.0.0", unsigned)
	wantError(t, err, plugship.ErrUntrusted, "is denied")
	if asked := registry.seen("GET", "/blobs/"); len(asked) > 0 {
		t.Errorf("it asked for %q", asked)
	}
}

func TestAnIndexIsPulledAgainOffline(t *testing.T) {
	t.Parallel()
	folder, reference := filepath.Join(t.TempDir(), "cache"), testregistry.Start(t, true)+"/tool:1.0.0"
	manifest := layer(oci.MediaTypeImageLayerGzip, "plugin.json", testplugin.Manifest("tool", "1.0.0"))
	testregistry.Artifact{Platforms: 2, Layers: []artifact.Blob{manifest}}.Publish(t, reference)
	online := must.Get(newClient(t, plugship.Options{CacheDir: folder}).Pull(t.Context(), reference, unsigned))

	offline := newClient(t, plugship.Options{CacheDir: folder, Offline: true})
	if again, err := offline.Pull(t.Context(), reference, unsigned); err != nil || again.Root != online.Root {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestASignatureThatIsFoundTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, true), newClient(t, plugship.Options{})
	key, trusted := newKey(t)
	_, stranger := newKey(t)
	pushed := push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/other/tool", key)
	must.Get(client.Pull(t.Context(), pushed.Reference, trusted))
	if _, _, err := client.Deny(t.Context(), verify.User, trusted.Signers[0].Fingerprint(), ""); err != nil {
		t.Fatal(err)
	}
	_, err := client.Pull(t.Context(), pushed.Reference, stranger)
	wantError(t, err, plugship.ErrUntrusted, "no signature that holds")
	if strings.Count(err.Error(), "does not count") != 1 {
		t.Error(err)
	}
}

func TestVerifyMissesASignatureThatIsNoLongerListed(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, false), newClient(t, plugship.Options{})
	key, trusted := newKey(t)
	pushed := push(t, client, testplugin.New(t, "tool", "1.0.0", 1, 10), registry.host+"/tool", key)
	must.Get(client.Pull(t.Context(), pushed.Reference, trusted))
	registry.inject(on("GET", "/manifests/sha256-", http.NotFound))
	_, err := client.Verify(t.Context(), pushed.Reference, trusted)
	wantError(t, err, plugship.ErrUntrusted, "it has no signature")
}
