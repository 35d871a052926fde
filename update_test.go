package plugship_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/verify"
)

// A hookedProject locks version 1.0.0 of a plugin, and 1.1.0 has another hook.
type hookedProject struct {
	*plugship.Client
	dir      string
	registry *proxy
	release  func(version string)
}

func newHookedProject(t *testing.T) hookedProject {
	p := hookedProject{dir: t.TempDir(), registry: newProxy(t, true)}
	p.Client = newClient(t, plugship.Options{Dir: p.dir})
	key, trusted := newKey(t)
	p.release = func(version string) {
		push(t, p.Client, testplugin.Dir(t, map[string]string{
			".claude-plugin/plugin.json": `{"name": "tool", "version": "` + version + `"}`,
			"hooks/hooks.json":           `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "check ` + version + `"}]}]}}`,
		}), p.registry.host+"/tool", key)
	}
	p.release("1.0.0")
	must.Get(p.Add(t.Context(), []string{p.registry.host + "/tool"}, plugship.AddOptions{PullOptions: trusted}))
	p.release("1.1.0")
	return p
}

func (p hookedProject) wantVersion(t *testing.T, want string) {
	t.Helper()
	if got := must.Get(p.Locate("tool")).Version; got != want {
		t.Errorf("the project has version %s, want %s", got, want)
	}
}

func TestAnUpdateWithNobodyToAskIsRefused(t *testing.T) {
	p := newHookedProject(t)
	_, err := p.Update(t.Context(), nil, plugship.UpdateOptions{})
	wantError(t, err, plugship.ErrUntrusted, "check 1.1.0")
	unconfirmed, ok := errors.AsType[*plugship.UnconfirmedError](err)
	if !ok || len(unconfirmed.Plugins) != 1 || len(unconfirmed.Plugins[0].Activities) != 2 {
		t.Fatalf("got %+v", unconfirmed)
	}
	p.wantVersion(t, "1.0.0")
}

func TestAYesIsOnlyForTheReleaseThatWasShown(t *testing.T) {
	p := newHookedProject(t)
	asked := 0
	confirm := func(_ context.Context, plugins []*plugship.SyncedPlugin) (bool, error) {
		asked++
		if want := "1." + strconv.Itoa(asked) + ".0"; plugins[0].Version != want {
			t.Errorf("asked about %s, want %s", plugins[0].Version, want)
		}
		p.release("1." + strconv.Itoa(asked+1) + ".0")
		return asked < 10, nil
	}
	_, err := p.Update(t.Context(), nil, plugship.UpdateOptions{Confirm: confirm})
	wantError(t, err, plugship.ErrUntrusted, "nobody has confirmed")
	if asked != 3 {
		t.Errorf("asked %d times", asked)
	}
	p.wantVersion(t, "1.0.0")
}

func TestADenialWhileTheQuestionIsOpenCounts(t *testing.T) {
	p := newHookedProject(t)
	confirm := func(ctx context.Context, plugins []*plugship.SyncedPlugin) (bool, error) {
		_, _, err := p.Deny(ctx, verify.User, plugins[0].Digest.String(), "")
		return true, err
	}
	must.Get(p.Update(t.Context(), nil, plugship.UpdateOptions{Confirm: confirm}))
	p.wantVersion(t, "1.0.0")
}

func TestPlugshipTomlTakesNoDenial(t *testing.T) {
	_, _, err := newClient(t, plugship.Options{}).Deny(t.Context(), verify.Entries, "ann@example.com", "")
	wantError(t, err, plugship.ErrUsage, "holds only rules")
}

func TestOutdatedListsWhatItCouldNotCheck(t *testing.T) {
	p := newHookedProject(t)
	p.registry.inject(on(http.MethodGet, "/tags/list", refusing(http.StatusForbidden, "DENIED", "closed")))
	outdated, err := p.Outdated(t.Context(), plugship.ProjectOptions{})
	if err == nil || len(outdated) != 1 || outdated[0].Problem == "" || outdated[0].Wanted != "" {
		t.Errorf("got %+v, %v", outdated, err)
	}
}

func TestOutdatedListsAnEntryThatIsNeitherLockedNorFound(t *testing.T) {
	entry := "[[plugin]]\nreference = '" + testregistry.Start(t, true) + "/absent'\nallow_unsigned = true\n"
	client := newClient(t, plugship.Options{Dir: testplugin.Dir(t, map[string]string{"plugship.toml": entry})})
	outdated, err := client.Outdated(t.Context(), plugship.ProjectOptions{})
	if err == nil || len(outdated) != 1 || outdated[0].Name != "absent" {
		t.Errorf("got %+v, %v", outdated, err)
	}
}

func TestOutdatedRefusesAStepBack(t *testing.T) {
	p := newHookedProject(t)
	must.Get(p.Update(t.Context(), nil, plugship.UpdateOptions{RunUnconfirmed: true}))
	if err := os.RemoveAll(p.Cache().Dir); err != nil {
		t.Fatal(err)
	}
	p.registry.inject(on(http.MethodGet, "/tags/list", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"name": "tool", "tags": ["1.0.0"]}`))
	}))
	_, err := p.Outdated(t.Context(), plugship.ProjectOptions{})
	wantError(t, err, plugship.ErrUntrusted, "older than the locked 1.1.0")
}

func TestOutdatedReadsTheVersionInAnotherToolsArtifact(t *testing.T) {
	dir, reference := t.TempDir(), testregistry.Start(t, true)+"/tool:stable"
	client := newClient(t, plugship.Options{Dir: dir, CacheDir: filepath.Join(dir, "cache")})
	publish := func(version string) {
		files := layer(oci.MediaTypeImageLayerGzip, "plugin.json", testplugin.Manifest("tool", version))
		testregistry.Artifact{Type: "dev.toolhive.plugins.v1", Layers: []artifact.Blob{files}}.Publish(t, reference)
	}
	publish("1.0.0")
	unsigned := plugship.AddOptions{PullOptions: plugship.PullOptions{AllowUnsigned: true}}
	must.Get(client.Add(t.Context(), []string{reference}, unsigned))
	publish("1.1.0")
	if got := must.Get(client.Outdated(t.Context(), plugship.ProjectOptions{})); len(got) != 1 || got[0].Wanted != "1.1.0" {
		t.Errorf("got %+v", got)
	}
}
