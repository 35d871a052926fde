package local

import (
	"strings"
	"testing"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
)

func TestWhichCachedReleaseIsBest(t *testing.T) {
	const repository = "ghcr.io/acme/reviewer"
	// Each release is written VERSION[:TAG,...], with a * before the current one. They are given as pulled, the latest last.
	for name, c := range map[string]struct{ query, pulled, want string }{
		"the current, then the latest":       {"reviewer", "3.0.0 *1.0.0 4.0.0 2.0.0", "*1.0.0 2.0.0 4.0.0 3.0.0"},
		"the same, by reference":             {repository, "*1.0.0 3.0.0:3.0.0 2.0.0:2.0.0", "*1.0.0 2.0.0:2.0.0 3.0.0:3.0.0"},
		"the highest in a range":             {"reviewer@^1", "1.9.0 1.10.0 *1.2.0", "1.10.0 1.9.0 *1.2.0"},
		"the version that was named":         {"reviewer@1.2", "1.2.5 1.2 *1.2.9", "1.2 *1.2.9 1.2.5"},
		"the same, pulled last":              {"reviewer@1.2", "*1.2.9 1.2", "1.2 *1.2.9"},
		"the highest, pulled last":           {"reviewer@^1", "*1.2.0 1.9.0", "1.9.0 *1.2.0"},
		"of two that were named, the latest": {"reviewer@1.2.0", "1.2.0:a 1.2.0:b", "1.2.0:b 1.2.0:a"},
		"the build that was named":           {"reviewer@1.2.0+a", "1.2.0+a *1.2.0+b", "1.2.0+a *1.2.0+b"},
		"of equals, the current":             {"reviewer@^1", "1.2.0:a *1.2.0:b 1.2.0:c", "*1.2.0:b 1.2.0:c 1.2.0:a"},
		"a minor tag goes by version":        {repository + "@^1", "1.2.9:1.2 *1.2.3:1.2.3", "1.2.9:1.2 *1.2.3:1.2.3"},
		"an image goes by its tags":          {repository + "@^3", "1.0.0:3.0.0,3.2.0 *2.0.0:3.1.0", "1.0.0:3.0.0,3.2.0 *2.0.0:3.1.0"},
		"its plugin by its version":          {"reviewer@>=1", "2.0.0:3.1.0 *1.0.0:3.2.0", "2.0.0:3.1.0 *1.0.0:3.2.0"},
	} {
		var entries []cache.Entry
		for written := range strings.FieldsSeq(c.pulled) {
			rest, isCurrent := strings.CutPrefix(written, "*")
			version, tags, _ := strings.Cut(rest, ":")
			release := cache.Release{Name: written, Version: version}
			entries = append(entries, cache.Entry{Release: release, Tags: strings.Split(tags, ","), Current: isCurrent})
		}
		var got []string
		for _, entry := range bestFirst(must.Get(ref.ParseQuery(c.query)), entries) {
			got = append(got, entry.Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
