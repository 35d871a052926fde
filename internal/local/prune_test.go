package local

import (
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
)

func TestWhatIsPruned(t *testing.T) {
	cutoff := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	d := digest.FromString("release")
	var (
		present   = knownProject{dir: "/work/here", locked: []digest.Digest{"another", d}}
		gone      = knownProject{dir: "/work/renamed", locked: []digest.Digest{d}, isGone: true}
		unrelated = knownProject{dir: "/work/other", locked: []digest.Digest{"another"}, isGone: true}
	)
	for name, c := range map[string]struct {
		isRecent, isCurrent, isInUse bool
		projects                     []knownProject

		dropped bool
		note    string
	}{
		"old and unused":           {dropped: true},
		"others are locked":        {projects: []knownProject{unrelated}, dropped: true},
		"recent":                   {isRecent: true},
		"current":                  {isCurrent: true},
		"locked":                   {projects: []knownProject{present}},
		"in use":                   {isInUse: true, note: "reviewer 1.2.0 stays, since a server is running"},
		"in use, and current":      {isInUse: true, isCurrent: true},
		"its project is gone":      {projects: []knownProject{gone}, note: "/work/renamed; if that is deleted: plugship cache remove"},
		"the same, but recent":     {projects: []knownProject{gone}, isRecent: true},
		"one of two is gone":       {projects: []knownProject{gone, present}},
		"the other of two is gone": {projects: []knownProject{present, gone}},
	} {
		entry := cache.Entry{Repository: "ghcr.io/acme/reviewer", Current: c.isCurrent}
		entry.Release = cache.Release{Digest: d, Name: "reviewer", Version: "1.2.0", Pulled: cutoff.Add(-time.Second)}
		if c.isRecent {
			entry.Pulled = cutoff.Add(time.Second)
		}
		dropped, notes := choosePruned([]cache.Entry{entry}, c.projects, cutoff, func(cache.Entry) bool { return c.isInUse })
		if (len(dropped) == 1) != c.dropped {
			t.Errorf("%s: it dropped %v", name, dropped)
		}
		if note := strings.Join(notes, "\n"); !strings.Contains(note, c.note) || (note == "") != (c.note == "") {
			t.Errorf("%s: the notes are %q, want %q", name, notes, c.note)
		}
	}
}
