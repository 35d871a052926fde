// Package e2e tests the built binary as its users run it. Tests that need
// outside programs carry the build tag "outside"; .ci/run installs those.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/plugship/plugship/verify"
)

// binDir holds the plugship binary under test, and is first on PATH.
var binDir string

// coverDir, if set, gets the coverage of each run of that binary.
var coverDir = os.Getenv("PLUGSHIP_COVERAGE")

// keyDir holds two key pairs, cosign and other, whose password is "test".
var keyDir string

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (_ int, err error) {
	if binDir, err = os.MkdirTemp("", "plugship-e2e-"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(binDir)
	product := []string{"../cmd/plugship"}
	if coverDir != "" {
		product = []string{"-cover", "-coverpkg=github.com/plugship/plugship/...", "../cmd/plugship"}
	}
	fixtures := []string{"./testdata/programs/server", "./testdata/programs/sigstore-kms-test", "./testdata/programs/docker-credential-test"}
	for _, args := range [][]string{product, fixtures} {
		if out, err := exec.Command("go", append([]string{"build", "-o", binDir}, args...)...).CombinedOutput(); err != nil {
			return 1, fmt.Errorf("building %v: %w\n%s", args, err, out)
		}
	}
	if err := os.Setenv("PATH", binDir+string(filepath.ListSeparator)+os.Getenv("PATH")); err != nil {
		return 1, err
	}
	keyDir = filepath.Join(binDir, "keys")
	for _, name := range []string{"cosign", "other"} {
		if _, err := verify.GenerateKey(filepath.Join(keyDir, name), func() ([]byte, error) { return []byte("test"), nil }); err != nil {
			return 1, err
		}
	}
	return m.Run(), nil
}
