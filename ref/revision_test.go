package ref_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/plugship/plugship/ref"
)

func TestRevisionsKeepTheirNumberAndOrder(t *testing.T) {
	versions := rapid.SampledFrom([]string{"0.0.0", "1.2.0", "1.2.0-rc.1", "1.2.0+linux", "1.2.0+7", "1.2.0+20260101"})
	rapid.Check(t, func(t *rapid.T) {
		version := versions.Draw(t, "version")
		low := rapid.IntRange(1, 500).Draw(t, "low")
		high := low + rapid.IntRange(1, 500).Draw(t, "step")
		older, newer := ref.VersionTag(ref.Revised(version, low)), ref.VersionTag(ref.Revised(version, high))
		if ref.Revision(older, version) != low || ref.Revision(newer, version) != high || ref.Revision(newer, "9.0.0") != 0 {
			t.Fatalf("%s and %s are not revisions %d and %d of just %s", older, newer, low, high, version)
		}
		if !ref.Older(older, newer) || ref.Older(newer, older) || !ref.Older(newer, "1.2.1") {
			t.Fatalf("%s, %s and 1.2.1 are not in order", older, newer)
		}
		tags := rapid.Permutation([]string{older, newer}).Draw(t, "tags")
		if got := ref.Versions(tags, ref.TagVersion(newer)); !slices.Equal(got, []string{newer}) {
			t.Fatalf("asking for %s gives %v", newer, got)
		}
	})
}
