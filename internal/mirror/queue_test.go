package mirror

import (
	"errors"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/ref"
)

func TestWhetherATagMoves(t *testing.T) {
	manifestOf := func(version string) *artifact.Manifest {
		return &artifact.Manifest{Annotations: map[string]string{oci.AnnotationVersion: version}}
	}
	asIs := func(*move) {}
	fromLock := func(m *move) { m.isFromLock = true }
	allowed := func(m *move) { m.mayGoBackward = true }
	fromDenied := func(m *move) { m.fromRank = "" }
	for name, c := range map[string]struct {
		tag, from, next string
		change          func(*move)
		want            string
	}{
		"forward":                     {"latest", "1.9.0", "1.10.0", asIs, "moves"},
		"a minor tag, forward":        {"1.2", "1.2.0", "1.2.9", asIs, "moves"},
		"within one version":          {"latest", "1.2.0", "1.2.0", asIs, "moves"},
		"with no versions":            {"latest", "", "", asIs, "moves"},
		"back":                        {"latest", "1.10.0", "1.9.0", asIs, "stays, with a note"},
		"back to a prerelease":        {"latest", "2.0.0", "2.0.0-rc.1", asIs, "stays, with a note"},
		"back, allowed":               {"latest", "1.10.0", "1.9.0", allowed, "moves"},
		"back from a denied release":  {"latest", "1.10.0", "1.9.0", fromDenied, "moves"},
		"forward, from a lock":        {"latest", "1.0.0", "2.0.0", fromLock, "stays"},
		"back, from a lock":           {"latest", "2.0.0", "1.0.0", fromLock, "stays"},
		"a version":                   {"1.2.0", "1.2.0", "1.2.0", asIs, "conflict"},
		"a version, from a lock":      {"1.2.0", "1.2.0", "1.2.0", fromLock, "conflict"},
		"a version, going back is on": {"1.2.0", "", "", allowed, "conflict"},
		"a short version":             {"1.2", "1.2", "1.2", asIs, "conflict"},
	} {
		m := move{
			to:   ref.Reference{Registry: "registry.internal", Repository: "reviewer", Tag: c.tag},
			from: manifestOf(c.from), fromRank: c.from,
			next: manifestOf(c.next), nextRank: c.next,
		}
		c.change(&m)
		moves, note, err := m.decide()

		var got string
		switch {
		case moves && note == "" && err == nil:
			got = "moves"
		case moves:
		case errors.Is(err, fault.Conflict):
			got = "conflict"
		case err == nil && note == "":
			got = "stays"
		case strings.Contains(note, "stays at "+c.from+", and does not go back to "+c.next):
			got = "stays, with a note"
		}
		if got != c.want {
			t.Errorf("%s: got %v, %q, %v, want: %s", name, moves, note, err, c.want)
		}
	}
}
