package plugship_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

func layer(mediaType string, files ...string) artifact.Blob {
	return artifact.NewBlob(mediaType, testplugin.Gzip(testplugin.Tar(testplugin.Entries(files...)...)))
}

func titled(title string, blob artifact.Blob) artifact.Blob {
	blob.Annotations = map[string]string{oci.AnnotationTitle: title}
	return blob
}

// The shapes are rebuilt from each tool's documented media types and paths.
func TestOtherToolsArtifacts(t *testing.T) {
	skill, manifest, gz := testplugin.Skill("tool", "Hello."), testplugin.Manifest("tool", "1.0.0"), oci.MediaTypeImageLayerGzip
	for name, c := range map[string]struct {
		artifact testregistry.Artifact
		skills   string
	}{
		"ToolHive plugin": {testregistry.Artifact{Type: "dev.toolhive.plugins.v1", Platforms: 2,
			Layers: []artifact.Blob{titled("plugin.tar.gz", layer(gz, ".claude-plugin/plugin.json", `{"name": "tool"}`, "skills/tool/SKILL.md", skill))}}, "tool"},
		"ToolHive skill": {testregistry.Artifact{Type: "dev.toolhive.skills.v1", Platforms: 2, Layers: []artifact.Blob{titled("skill.tar.gz", layer(gz, "SKILL.md", skill))}}, "tool"},
		"Agent Package": {testregistry.Artifact{Type: "application/vnd.agentpackage.plugin.v1", ConfigType: "application/vnd.agentpackage.config.v1+json",
			Layers: []artifact.Blob{layer("application/vnd.agentpackage.plugin.payload.v1.tar+gzip", "payload/plugin.json", manifest, "payload/skills/tool/SKILL.md", skill)}}, "tool"},
		"Agent Skills": {testregistry.Artifact{Type: "application/vnd.agentskills.skill.v1", ConfigType: "application/vnd.agentskills.skill.config.v1+json",
			Layers: []artifact.Blob{layer("application/vnd.agentskills.skill.content.v1.tar+gzip", "tool/SKILL.md", skill)}}, "tool"},
		"a layer for each file": {testregistry.Artifact{Type: "application/vnd.agentskills.skill.v1", Layers: []artifact.Blob{
			titled("SKILL.md", artifact.NewBlob(oci.MediaTypeImageLayer, []byte(skill))), titled("docs/a.md", artifact.NewBlob("text/markdown", []byte("a")))}}, "tool"},
		"skillimage": {testregistry.Artifact{Layers: []artifact.Blob{layer(gz, "./skill.yaml", "name: tool", "./SKILL.md", skill)}}, "tool"},
		"Flux": {testregistry.Artifact{ConfigType: "application/vnd.cncf.flux.config.v1+json",
			Layers: []artifact.Blob{layer("application/vnd.cncf.flux.content.v1.tar+gzip", "a/SKILL.md", testplugin.Skill("a", ""), "b/SKILL.md", testplugin.Skill("b", ""))}}, "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, ref, bundle := newClient(t, plugship.Options{}), testregistry.Start(t, true)+"/tool:1.0.0", filepath.Join(t.TempDir(), "b.tar")
			c.artifact.Publish(t, ref)
			key, trusted := newKey(t)
			_, err := client.Pull(t.Context(), ref, trusted)
			wantError(t, err, plugship.ErrUntrusted, "no signature")
			must.Get(client.Preview(t.Context(), ref, plugin.LoadOptions{}, plan.Options{}, plugship.PullOptions{})).Close()
			must.Get(client.Sign(t.Context(), ref, key))
			must.Get(client.Mirror(t.Context(), []string{ref}, bundle, plugship.MirrorOptions{Signers: trusted.Signers}))

			inside := newClient(t, plugship.Options{Mirror: bundle, Offline: true})
			must.Get(inside.Pull(t.Context(), ref, trusted))
			var skills []string
			for _, skill := range must.Get(must.Get(inside.Locate("tool")).Plugin.Skills()) {
				skills = append(skills, skill.Name)
			}
			if got := strings.Join(skills, " "); got != c.skills {
				t.Errorf("got skills %q, want %q", got, c.skills)
			}
		})
	}
}

func TestWhatIsNoPluginIsNamed(t *testing.T) {
	t.Parallel()
	client, host := newClient(t, plugship.Options{}), testregistry.Start(t, true)
	for says, a := range map[string]testregistry.Artifact{
		"a container image":                        {Layers: []artifact.Blob{layer(oci.MediaTypeImageLayerGzip, "bin/sh", "", "etc/passwd", "")}},
		"application/vnd.cncf.helm.config.v1+json": {ConfigType: "application/vnd.cncf.helm.config.v1+json", Layers: []artifact.Blob{layer("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "chart/Chart.yaml", "")}},
	} {
		a.Publish(t, host+"/thing:latest")
		_, err := client.Pull(t.Context(), host+"/thing", plugship.PullOptions{AllowUnsigned: true})
		wantError(t, err, nil, says+", not a plugin")
		wantNoTree(t, client)
	}
}

func TestAttachToEveryPlatform(t *testing.T) {
	t.Parallel()
	registry, client := newProxy(t, false), newClient(t, plugship.Options{})
	ref, base := registry.host+"/server:3.1.0", layer(oci.MediaTypeImageLayerGzip, "bin/server", "code")
	testregistry.Artifact{Platforms: 2, Layers: []artifact.Blob{base}}.Publish(t, ref)
	key, trusted := newKey(t)
	signature := must.Get(client.Sign(t.Context(), ref, key)).Signature

	dir := testplugin.New(t, "tool", "1.0.0", 2, 10)
	attachNow := func() *plugship.Pushed {
		return must.Get(client.Attach(t.Context(), must.Get(plan.Build(dir, plan.Options{})), ref, plugship.AttachOptions{Signer: key}))
	}
	first := attachNow()
	if first.ReplacedExistingPlugin || !slices.Equal(first.RemovedSignatures, []string{signature.String()}) {
		t.Errorf("first: %+v", first)
	} else if again := attachNow(); again.Digest != first.Digest || len(again.RemovedSignatures) > 0 {
		t.Errorf("again: %+v", again)
	}
	if err := cmp.Or(os.Remove(filepath.Join(dir, "bin/run")), testplugin.Write(dir, "1.1.0")); err != nil {
		t.Fatal(err)
	}
	second := attachNow()
	if !second.ReplacedExistingPlugin || !slices.Equal(second.RemovedSignatures, []string{first.Signature.String()}) {
		t.Errorf("second: %+v", second)
	}
	repo, _, _ := testregistry.Open(ref)
	for _, entry := range must.Get(repo.Manifest(t.Context(), "3.1.0")).Manifests {
		if layers := must.Get(repo.Manifest(t.Context(), entry.Digest.String())).Layers; len(layers) != 2 || layers[0].Digest != base.Digest {
			t.Errorf("%s has layers %v", entry.Platform.Architecture, layers)
		}
	}
	registry.inject(nil)
	pullSame(t, ref, dir, trusted)
	if fetched := registry.seen("GET", base.Digest.String()); len(fetched) > 0 {
		t.Error("the image's own layer was fetched")
	}
}
