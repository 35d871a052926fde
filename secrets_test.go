package plugship_test

import (
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/plan"
)

func TestNoErrorHoldsAPassword(t *testing.T) {
	for _, address := range []string{"ann:hunter2@localhost:1/x", "https://ann:hunter2@localhost:1/x:1", "ann:hunter2/a@localhost:1/x@^1"} {
		entry := "version = 1\n[[mirror]]\nprefix = '*'\nto = '" + address + "'"
		configured := must.Get(plugship.New(plugship.Options{
			CacheDir: t.TempDir(), Dir: t.TempDir(), DataDir: t.TempDir(), SystemConfigDir: t.TempDir(),
			ConfigDir: testplugin.Dir(t, map[string]string{"config.toml": entry}),
		}))
		client := newClient(t, plugship.Options{})
		_, pullErr := client.Pull(t.Context(), address, plugship.PullOptions{})
		_, locateErr := client.Locate(address)
		_, mirrorErr := configured.Pull(t.Context(), "localhost:1/x", plugship.PullOptions{})
		for _, err := range []error{pullErr, locateErr, mirrorErr} {
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v", address, err)
			}
		}
	}
}

func TestTheSourceIsPublishedWithoutCredentials(t *testing.T) {
	p := must.Get(plan.Build(testplugin.New(t, "tool", "1.0.0", 0, 0), plan.Options{}))
	source := map[string]string{oci.AnnotationSource: "https://ci:hunter2@example.com/a.git?t=hunter2"}
	packed := must.Get(artifact.Pack(t.Context(), p, artifact.PackOptions{Annotations: source}))
	defer packed.Close()
	if got := packed.Manifest.Annotations[oci.AnnotationSource]; got != "https://example.com/a.git" {
		t.Errorf("got %q", got)
	}
}
