//go:build outside

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// format1 is the commit that released version 1 of every format.
const format1 = "de0344b"

// buildRelease builds plugship as it was at a commit, and gives the program's path.
func buildRelease(t *testing.T, commit string) string {
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git archive "$0" | tar -x -C "$1"; cd "$1"; go build -o plugship-"$0" ./cmd/plugship`, commit, dir)
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build %s, which needs the repository's history: %v\n%s", commit, err, out)
	}
	return filepath.Join(dir, "plugship-"+commit)
}

// TestOutsideUpgrade lets the released program, $RELEASED, store things, which today's then opens.
func TestOutsideUpgrade(t *testing.T) {
	released := buildRelease(t, format1)
	params := scripts(t, "testdata/upgrade")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("RELEASED", released)
		return setup(env)
	}
	params.Cmds["index"] = func(_ *testscript.TestScript, _ bool, args []string) {
		layer := testplugin.Gzip(testplugin.Tar(testplugin.Entries("plugin.json", testplugin.Manifest("image", "1.0.0"))...))
		testregistry.Artifact{Platforms: 2, Layers: []artifact.Blob{artifact.NewBlob(oci.MediaTypeImageLayerGzip, layer)}}.Publish(t, args[0])
	}
	testscript.Run(t, params)
}
