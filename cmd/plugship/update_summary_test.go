package main

import (
	"strings"
	"testing"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/verify"
)

func TestQuotedTextStaysInItsCodeSpan(t *testing.T) {
	for given, want := range map[string]string{
		"@ann #1 <b>":             "`@ann #1 <b>`",
		"a` [b](c) `":             "`` a` [b](c) ` ``",
		"a``b`":                   "``` a``b` ```",
		"a\n\n# b":                "`a\\n\\n# b`",
		"":                        "`  `",
		strings.Repeat("`", 97):   "`` " + strings.Repeat(`\x60`, 96) + "` ``",
		strings.Repeat("é", 1001): "`" + strings.Repeat("é", 1000) + "` **(cut short)**",
	} {
		if got := quoted(given); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
	if got := quoted("https://ann:hunter2hunter2@example.com"); strings.Contains(got, "hunter2") {
		t.Errorf("got %q", got)
	}
}

func TestALongSummaryKeepsItsHeadlines(t *testing.T) {
	hook := plugin.ActivityChange{Activity: plugin.Activity{Command: strings.Repeat("x", 500)}, Change: plugin.Added}
	noisy := &plugship.SyncedPlugin{Located: &plugship.Located{Name: "noisy", Version: "1.0.0"}, Status: plugship.Added}
	for range 200 {
		noisy.Activities = append(noisy.Activities, hook)
	}
	rotated := &plugship.SyncedPlugin{
		Located: &plugship.Located{Name: "rotated", Version: "2.0.0", Signers: []verify.Identity{{Key: "new"}}},
		Status:  plugship.Updated, Previous: "1.0.0", PreviousSigners: []verify.Identity{{Key: "old"}},
	}
	got := summary(&plugship.Synced{Plugins: []*plugship.SyncedPlugin{noisy, rotated}, Removed: []string{"gone"}})
	for _, want := range []string{"`1.0.0` to `2.0.0`, **its signers change**", "`gone`: removed", "This is cut short"} {
		if !strings.Contains(got, want) || len(got) > 65_536 {
			t.Errorf("a summary of %d bytes lacks %q, or is too long", len(got), want)
		}
	}
}
