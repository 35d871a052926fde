package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/verify"
)

// chooseAmong runs choose with an error for some tags, and gives those that it tried too.
func chooseAmong(t *testing.T, request Request, errs map[string]error) (got *Release, tried []string, err error) {
	got, err = choose(t.Context(), request, func(tag string) (*Release, error) {
		tried = append(tried, tag)
		return &Release{Resolved: &Resolved{Tag: tag}}, errs[tag]
	})
	return got, tried, err
}

func TestChoose(t *testing.T) {
	type errs = map[string]error
	denied, unwanted := verify.ErrDenied, errOtherVersion
	source := &memory{tags: []string{"1.0.0", "latest", "1.10.0", "3.0.0-rc.1", "nightly", "2.0.0", "1.2"}}
	for name, c := range map[string]struct {
		asked         string
		errs          errs
		tried, chosen string
		notedAsDenied string
	}{
		"the highest in the range":  {"@^1", nil, "1.10.0", "1.10.0", ""},
		"the highest stable":        {"", nil, "2.0.0", "2.0.0", ""},
		"a tag, listed or not":      {":edge", nil, "edge", "edge", ""},
		"a digest":                  {pinned, nil, "", "", ""},
		"past a denied one":         {"@^1", errs{"1.10.0": denied}, "1.10.0 1.2", "1.2", "1.10.0"},
		"past an unwanted one":      {"@^1", errs{"1.10.0": denied, "1.2": unwanted}, "1.10.0 1.2 1.0.0", "1.0.0", "1.10.0"},
		"never past a refusal":      {"@^1", errs{"1.10.0": fault.Untrusted}, "1.10.0", "1.10.0", ""},
		"never past a missing one":  {"@^1", errs{"1.10.0": fault.NotFound}, "1.10.0", "1.10.0", ""},
		"a refusal after a denial":  {"@^1", errs{"1.10.0": denied, "1.2": fault.Untrusted}, "1.10.0 1.2", "1.2", ""},
		"a denied tag has no other": {":2.0.0", errs{"2.0.0": denied}, "2.0.0", "2.0.0", ""},
		"with none left, the first": {"@^1", errs{"1.10.0": denied, "1.2": unwanted, "1.0.0": unwanted}, "1.10.0 1.2 1.0.0", "1.10.0", ""},
	} {
		request := asking(c.asked)
		request.Source = source
		got, tried, err := chooseAmong(t, request, c.errs)
		if strings.Join(tried, " ") != c.tried || got.Tag != c.chosen || !errors.Is(err, c.errs[c.chosen]) {
			t.Errorf("%s: it tried %q, and gave %q with %v", name, tried, got.Tag, err)
		}
		var notes []string
		if c.notedAsDenied != "" {
			notes = []string{repository + ":" + c.notedAsDenied + " is denied, and was passed over"}
		}
		if !slices.Equal(got.Notes, notes) {
			t.Errorf("%s: the notes are %q, want %q", name, got.Notes, notes)
		}
	}
}

func TestChooseWithNothingToTry(t *testing.T) {
	rejects := verify.Level{Rules: []verify.Rule{{Prefix: verify.Everything, Reject: true}}}
	broken := errors.New("the registry went away")
	signatures := "sha256-" + someDigest.Encoded() + ".sig"
	for _, c := range []struct {
		request Request
		source  *memory
		kind    error
		says    string
	}{
		{asking("@^3"), &memory{tags: []string{"1.0.0", "edge", "2.0.0"}}, fault.NotFound, "it has: 2.0.0, 1.0.0"},
		{asking(""), &memory{tags: []string{signatures, "edge"}}, fault.NotFound, "it has: edge"},
		{asking(""), &memory{}, fault.NotFound, "it has: none"},
		{asking(""), &memory{failures: map[string]error{"Tags": broken}}, broken, "went away"},
		{asking("", rejects), &memory{failures: map[string]error{"Tags": broken}}, fault.Untrusted, "rejected"},
	} {
		c.request.Source = c.source
		_, tried, err := chooseAmong(t, c.request, nil)
		if len(tried) > 0 || !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("it tried %q and gave %v, want %q", tried, err, c.says)
		}
	}
}

func TestChooseGivesUpOnEndlessDenials(t *testing.T) {
	source, errs := newMemory(), map[string]error{}
	for i := range 2 * maxPassedOver {
		tag := fmt.Sprintf("1.0.%d", i)
		source.tags = append(source.tags, tag)
		errs[tag] = verify.ErrDenied
	}
	request := asking("@^1")
	request.Source = source
	if _, tried, err := chooseAmong(t, request, errs); len(tried) != maxPassedOver || !errors.Is(err, verify.ErrDenied) {
		t.Errorf("it tried %d, and gave %v", len(tried), err)
	}
}
