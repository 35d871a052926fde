package e2e

import (
	"os"
	"testing"

	"github.com/plugship/plugship/internal/testplugin"
)

// The folder holds a signed artifact in a bundle, a project with its lock and policy, and a cache, as format 1 wrote them.
func TestWhatFormat1StoredStillOpens(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	check(t, os.CopyFS(u.dir, os.DirFS("testdata/format1")))
	stored := u.do("locate", "registry.example/acme/reviewer:1.0.0")
	u.do("cache", "verify")
	u.do("sync", "--locked", "--offline")
	u.do("verify", "bundle.tar")

	u.cache += "-new"
	u.do("sync", "--locked", "--offline", "--mirror", "bundle.tar")
	check(t, testplugin.Compare(u.do("locate", "reviewer"), stored))
}
