package publish

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
)

const repository = "ghcr.io/acme/reviewer"

func reviewer(suffix string) ref.Reference { return must.Get(ref.Parse(repository + suffix)) }

func TestChooseTags(t *testing.T) {
	for name, c := range map[string]struct {
		to, version, more string
		tags, pushedAs    string
	}{
		"the plugin's version":         {"", "1.2.0", "", "1.2.0", "1.2.0"},
		"no version":                   {"", "", "", "latest", ""},
		"build metadata":               {"", "1.2.0+b", "v1.2.0+b", "1.2.0_b v1.2.0_b", "1.2.0+b"},
		"the reference's own tag":      {":edge", "1.2.0", "", "edge", "1.2.0"},
		"more tags, each once":         {"", "1.2.0", "1.2 latest 1.2.0 latest", "1.2.0 1.2 latest", "1.2.0"},
		"the version of the tag":       {":v1.2.0", "", "1.2", "v1.2.0 1.2", "1.2.0"},
		"the version of a later tag":   {"", "", "1.2.0", "latest 1.2.0", "1.2.0"},
		"a minor tag gives no version": {":1.2", "", "", "1.2", ""},
		"a tag does not replace it":    {":1.2.0", "1.2", "", "1.2.0", "1.2"},
	} {
		tags, version, err := chooseTags(reviewer(c.to), c.version, strings.Fields(c.more))
		if err != nil || strings.Join(tags, " ") != c.tags || version != c.pushedAs {
			t.Errorf("%s: got %q, %q, %v", name, tags, version, err)
		}
	}
	for name, c := range map[string]struct {
		to, version, more string
		isUsage           bool
	}{
		"another version":                    {":2.0.0", "1.2.0", "", false},
		"another minor version":              {"", "1.2.0", "1.3", false},
		"two versions by tag":                {":1.0.0", "", "2.0.0", false},
		"a minor tag before another version": {":1.2", "", "2.0.0", false},
		"what is no tag":                     {"", "1.2.0", "a/b", true},
		"a version that is no tag":           {"", "first draft", "", true},
		"a tag for signatures":               {"", "1.2.0", ref.SignatureTag(digest.FromString("")), true},
	} {
		tags, _, err := chooseTags(reviewer(c.to), c.version, strings.Fields(c.more))
		if err == nil || errors.Is(err, fault.Usage) != c.isUsage {
			t.Errorf("%s: got %q, %v", name, tags, err)
		}
	}
}

func manifestOf(d digest.Digest, version string) *artifact.Manifest {
	return &artifact.Manifest{Digest: d, Annotations: map[string]string{oci.AnnotationVersion: version}}
}

// The release that is being pushed, another of the same version, and an older one.
var ours, rival, older = manifestOf("ours", "1.2.0"), manifestOf("rival", "1.2.0"), manifestOf("older", "1.1.0")

func TestCounterpart(t *testing.T) {
	for name, c := range map[string]struct {
		states []tagState
		want   *artifact.Manifest
	}{
		"nothing is published":          {[]tagState{{"1.2.0", nil}, {"latest", nil}}, nil},
		"ours is published":             {[]tagState{{"1.2.0", ours}, {"v1.2.0", rival}}, nil},
		"another has the version":       {[]tagState{{"1.2.0", rival}, {"latest", ours}}, rival},
		"another has the only tag":      {[]tagState{{"latest", rival}}, rival},
		"another has a further version": {[]tagState{{"edge", nil}, {"latest", older}, {"1.2.0", rival}}, rival},
		"ours has a further version":    {[]tagState{{"latest", rival}, {"1.2.0", ours}}, nil},
		"a further tag just moves":      {[]tagState{{"1.2.0", nil}, {"latest", older}}, nil},
	} {
		if got := counterpart(c.states, "1.2.0", ours.Digest); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestPlanTags(t *testing.T) {
	for name, c := range map[string]struct {
		states  []tagState
		version string
		force   bool
		want    *tagPlan // nil for a conflict
	}{
		"versions are guarded, and go first": {
			[]tagState{{"latest", nil}, {"1.2.0", nil}, {"1.2", nil}, {"v1.2.0", nil}}, "1.2.0", false,
			&tagPlan{names: []Name{{Name: "1.2.0", Guarded: true}, {Name: "v1.2.0", Guarded: true}, {Name: "latest"}, {Name: "1.2"}}},
		},
		"nothing to do": {[]tagState{{"1.2.0", ours}, {"latest", ours}}, "1.2.0", false, &tagPlan{stored: true}},
		"a moving tag moves": {
			[]tagState{{"1.2.0", ours}, {"latest", older}}, "1.2.0", false,
			&tagPlan{names: []Name{{Name: "latest", From: "older"}}, replaced: []digest.Digest{"older"}, stored: true},
		},
		"a version never changes":     {[]tagState{{"latest", nil}, {"1.2.0", rival}}, "1.2.0", false, nil},
		"whatever version lies there": {[]tagState{{"1.2.0", older}}, "1.2.0", false, nil},
		"unless that is forced": {
			[]tagState{{"1.2.0", rival}}, "1.2.0", true,
			&tagPlan{names: []Name{{Name: "1.2.0", Guarded: true, From: "rival"}}, replaced: []digest.Digest{"rival"}},
		},
		"a short version is guarded": {[]tagState{{"1.2", nil}}, "1.2", false, &tagPlan{names: []Name{{Name: "1.2", Guarded: true}}}},
		"and never changes":          {[]tagState{{"1.2", manifestOf("rival", "1.2")}}, "1.2", false, nil},
		"but it takes over a minor tag": {
			[]tagState{{"1.2", rival}}, "1.2", false,
			&tagPlan{names: []Name{{Name: "1.2", From: "rival"}}, replaced: []digest.Digest{"rival"}},
		},
	} {
		got, err := planTags(reviewer(""), c.states, c.version, ours.Digest, c.force)
		if c.want == nil && !errors.Is(err, fault.Conflict) {
			t.Errorf("%s: got %+v and %v, want a conflict", name, got, err)
		}
		if c.want != nil && (err != nil || !reflect.DeepEqual(got, *c.want)) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, *c.want)
		}
	}
}
