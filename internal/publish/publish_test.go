package publish

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func TestAClaimNamesTheRepositoryAndNoLocalPath(t *testing.T) {
	d := digest.FromString("release")
	for to, signedFor := range map[string]string{
		repository + ":1.2.0":                  repository,
		"localhost:5000/reviewer":              "localhost:5000/reviewer",
		"oci:/home/alice/store//" + repository: repository,
		"oci:/home/alice/store//team/reviewer": "team/reviewer",
		"oci:/home/alice/store:1.2.0":          "",
	} {
		want := verify.Claim{Digest: d, Repository: signedFor, Name: "reviewer", Version: "1.2.0"}
		if got := claimFor(must.Get(ref.Parse(to)), d, "reviewer", "1.2.0"); got != want {
			t.Errorf("%s: got %+v, want %+v", to, got, want)
		}
	}
}

func TestExcludes(t *testing.T) {
	const dir, root = "work/plugins", "work/plugins/team/internal/draft"
	for pattern, want := range map[string]bool{
		"draft":                 true,
		"draft/":                true,
		"internal":              true,
		"dr*":                   true,
		"team/internal":         true,
		"./team/internal/draft": true,
		"team/*":                true,
		"team/**/draft":         true,
		"**/internal":           true,
		"work/plugins/team":     true,

		"raft":               false,
		"./draft":            false,
		"intern":             false,
		"internal/draft":     false,
		"team/draft":         false,
		"draft/skills":       false,
		"work/plugins/other": false,
		"[":                  false,
		// The folders above dir are not searched.
		"plugins":    false,
		"**/plugins": false,
	} {
		if excludes(filepath.FromSlash(pattern), filepath.FromSlash(dir), filepath.FromSlash(root)) != want {
			t.Errorf("%q: want %v", pattern, want)
		}
	}
}

func TestLayersOnlyIn(t *testing.T) {
	type layers = []oci.Descriptor
	signed := func(payload digest.Digest, signature string) oci.Descriptor {
		return oci.Descriptor{Digest: payload, Annotations: map[string]string{"signature": signature}}
	}
	first, second, otherPayload := signed("payload", "first"), signed("payload", "second"), signed("other", "first")
	for name, c := range map[string]struct{ here, there, want layers }{
		"nothing is there":                 {layers{first, second}, nil, layers{first, second}},
		"all are there":                    {layers{first, second}, layers{second, otherPayload, first}, layers{}},
		"another signature of one payload": {layers{first, second}, layers{first}, layers{second}},
		"another payload":                  {layers{first, otherPayload}, layers{first}, layers{otherPayload}},
	} {
		m := &artifact.Manifest{Layers: slices.Clone(c.here)}
		if got := layersOnlyIn(m, &artifact.Manifest{Layers: c.there}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
		if !reflect.DeepEqual(m.Layers, c.here) {
			t.Errorf("%s: the manifest was changed", name)
		}
	}
}
