package project

import (
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
)

func TestRangeFrom(t *testing.T) {
	for _, c := range []struct{ tag, version, want string }{
		{"1.2.0", "1.2.0", "^1.2.0"},
		{"v1.2.0", "", "^1.2.0"},
		{"0.0.3", "0.0.3", "^0.0.3"},
		{"2.0.0-rc.1", "2.0.0-rc.1", "^2.0.0-rc.1"},
		{"1.2.0_b7", "1.2.0+b7", "^1.2.0"},
		{"1.2", "1.2.5", "^1.2.5"},
		{"1.2", "", "^1.2"},
		{"2025.01.05", "2025.01.05", "^2025.01.05"},
		{"latest", "1.2.0", ""},
		{"latest", "", ""},
	} {
		if got := rangeFrom("^", c.tag, ref.Rank(c.tag, c.version)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestMovedEntry(t *testing.T) {
	old, next := "@"+digest.FromString("old").String(), "@"+digest.FromString("next").String()
	for _, c := range []struct{ entry, floor, tag, version, want string }{
		{"@^1", "1.2.0", "2.0.0", "2.0.0", "@^2.0.0"},
		{"@^1", "1.2.0", "1.3.0", "1.3.0", "@^1"},
		{"@~1.2", "1.2.0", "1.3.0", "1.3.0", "@~1.3.0"},
		{"@1.2.0", "1.2.0", "1.3.0", "1.3.0", "@1.3.0"},
		{"@>=1 <2", "1.2.0", "2.1.0", "2.1.0", "@^2.1.0"},
		{"@^2.0.0-rc.1", "2.0.0-rc.1", "1.9.0", "1.9.0", "@^2.0.0-rc.1"},
		{"@^1", "1.2.0", "2.0.0-rc.1", "2.0.0-rc.1", "@^1"},
		{"@^1.0.0-rc.1", "1.0.0-rc.1", "2.0.0-rc.1", "2.0.0-rc.1", "@^2.0.0-rc.1"},
		{"@^1", "1.2.0", "latest", "2.0.0", "@^1"},
		{":v1.2.0", "1.2.0", "v2.0.0", "2.0.0", ":v2.0.0"},
		{":1.2", "1.2.5", "1.2.5", "1.2.5", ":1.2"},
		{":1.2", "1.2.5", "1.3.0", "1.3.0", "@~1.3.0"},
		{old, "1.2.0", "1.3.0", "1.3.0", next},
		{old, "1.2.0", "1.1.0", "1.1.0", old},
		{old, "", "latest", "", next},
		{":1.2.0" + old, "1.2.0", "1.3.0", "1.3.0", ":1.3.0" + next},
		{":stable" + old, "", "stable", "", ":stable" + next},
		{":stable" + old, "1.2.0", "stable", "1.1.0", ":stable" + old},
	} {
		const repository = "example.com/tool"
		newest := Outcome{Tag: c.tag, Version: c.version, Digest: digest.FromString("next")}
		got, moves := movedEntry(must.Get(ref.Parse(repository+c.entry)), c.floor, newest)
		if got.String() != repository+c.want || moves != (c.want != c.entry) {
			t.Errorf("%+v: got %s, %t", c, got, moves)
		}
	}
}
