package portable_test

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/portable"
)

func TestAnAdmittedPathIsLocalAndHasNoTwin(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "é", "ß", "K", "/", "/", ".", "..", " ", `\`, ":", "nul", "\x00"})
	rapid.Check(t, func(t *rapid.T) {
		path := strings.Join(rapid.SliceOfN(part, 1, 5).Draw(t, "parts"), "")
		var tree portable.Tree
		if tree.AddFile(path, 0) != nil {
			return
		} else if !filepath.IsLocal(path) || filepath.Clean(path) != path {
			t.Fatalf("%q was admitted", path)
		}
		for _, twin := range []string{path, strings.ToUpper(path), norm.NFD.String(path), path + "/below"} {
			if tree.AddFile(twin, 0) == nil {
				t.Fatalf("%q was admitted beside %q", twin, path)
			}
		}
	})
}
