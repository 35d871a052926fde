package ref_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/ref"
)

func TestMain(m *testing.M) { testplugin.RunSeeded(m) }

var someDigest = "sha256:" + strings.Repeat("a", 64)

func TestReferences(t *testing.T) {
	for given, want := range map[string]string{
		"oci://ghcr.io/a/b:1.0.0+x":        "ghcr.io/a/b:1.0.0_x",
		"GHCR.io.:443/a@>=1.2 <2":          "ghcr.io/a@>=1.2 <2",
		"index.docker.io/a/b":              "docker.io/a/b",
		"localhost:5000/a:t@" + someDigest: "localhost:5000/a:t@" + someDigest,
		"[::1]:5000/a":                     "[::1]:5000/a",
		"127.0.0.1:80/a":                   "127.0.0.1:80/a",
		"oci:store":                        "oci:/base/store",
		"oci:../x/store:1.0":               "oci:/x/store:1.0",
		"oci:/b.tar//localhost:1/a/b@^1":   "oci:/b.tar//localhost:1/a/b@^1",
	} {
		if got, err := ref.ParseIn("/base", " "+given+"\r\n"); err != nil || got.String() != want {
			t.Errorf("%q gave %q, %v", given, got, err)
		}
	}
	for _, given := range []string{
		"", "a", "acme/tool", "ghcr.io", "ghcr.io/A", "ghcr.io/a:", "ghcr.io/a@", "ghcr.io/a@sha256:abc", "ghcr.io/a:1@^1",
		"ghcr.io/a/../b", "https://ghcr.io/a", "user@ghcr.io/a", "-x.io/a", "oci:", "oci:x//../y",
		"127.1:5000/a", "0x7f.0.0.1/a", "2130706433:5000/a", "0177.0.0.1/a", "[:::]/a",
	} {
		if got, err := ref.Parse(given); !errors.Is(err, fault.Usage) {
			t.Errorf("%q gave %q, %v", given, got, err)
		}
	}
}

func FuzzReference(f *testing.F) {
	for _, seed := range []string{"ghcr.io/a/b:1.0@" + someDigest, "oci://localhost:5000/a@^1.2", "oci:x.tar//ghcr.io/a:b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if r, err := ref.ParseIn("/base", s); err == nil {
			if again, err := ref.Parse(r.String()); err != nil || again != r {
				t.Errorf("%q is %#v, which reads back as %#v, %v", s, r, again, err)
			}
		}
	})
}

func TestSpellingsOfOneHost(t *testing.T) {
	groups := [][]string{
		{"localhost:5000", "LOCALHOST.:05000", "127.0.0.1:5000", "127.8.9.1:5000", "[::1]:5000", "[0::1]:5000",
			"[::ffff:127.0.0.1]:5000", "[::ffff:7f00:1]:5000", "0.0.0.0:5000", "[::]:5000", "a.localhost:5000"},
		{"localhost", "localhost:80", "127.0.0.1:80", "127.0.0.1", "localhost:443"},
		{"ghcr.io", "ghcr.io:443", "ghcr.io:80", "GHCR.io."},
		{"ghcr.io:5000"},
		{"[2001:db8::1]", "[2001:0DB8:0:0::1]:443"},
		{"192.0.2.1", "[::ffff:192.0.2.1]"},
		{"docker.io", "registry-1.docker.io:443"},
	}
	for i, group := range groups {
		for j, others := range groups {
			for _, a := range group {
				for _, b := range others {
					repository, prefix := must.Get(ref.Parse(a+"/acme/tool")), must.Get(ref.ParsePrefix(b+"/acme"))
					if got := ref.Under(repository.Name(), prefix.Name()); got != (i == j) {
						t.Errorf("%s under %s: %v", repository, prefix, got)
					}
				}
			}
		}
	}
	if ref.Same("oci:/A", "oci:/a") || ref.Under("ghcr.io/acme-x/tool", "ghcr.io/acme") {
		t.Error("a path was taken for another")
	}
}

func TestVersionTags(t *testing.T) {
	for pair, want := range map[string]bool{
		"1.2.3 1.2.3": true, "v1.2.3 1.2.3": true, "1.2.3 v1.2.3": true, "1.2 1.2.3": true, "1.2.3_b 1.2.3+b": true,
		"latest 1.2.3": true, "1.2.3 ": true,
		"1.2.4 1.2.3": false, "1.2 1.20.0": false, "1.2.3 1.2.3-rc.1": false, "1.2.3_a 1.2.3+b": false, "1.2.3 nightly": false,
	} {
		if tag, version, _ := strings.Cut(pair, " "); ref.Agrees(tag, version) != want {
			t.Errorf("tag and version %q: want %v", pair, want)
		}
	}
	for tags, want := range map[string]string{
		"1.9.0 1.10.0 2.0.0-rc.1 latest": "1.10.0 1.9.0 latest 2.0.0-rc.1",
		"2.0.0-rc.2 2.0.0-rc.10":         "2.0.0-rc.10 2.0.0-rc.2",
		"1.2 1.2.0":                      "1.2.0 1.2",
		"main":                           "",
	} {
		if got := ref.Candidates(strings.Fields(tags), "", nil); strings.Join(got, " ") != want {
			t.Errorf("%s gave %q", tags, got)
		}
	}
	for pair, want := range map[string]string{"1.2 1.2.9": "1.2.9", "latest 1.3.0": "1.3.0", "v1.2 ": "1.2", "3.1.0 1.0.0": "3.1.0", "latest ": ""} {
		if tag, version, _ := strings.Cut(pair, " "); ref.Rank(tag, version) != want {
			t.Errorf("tag and version %q: got rank %q", pair, ref.Rank(tag, version))
		}
	}
}

func TestAShortTagIsPlacedByWhatItHolds(t *testing.T) {
	tags := strings.Fields("1.1 1.1.4 1.2 1.2.3 2.0 2.1.0-rc.1 latest")
	held := map[string]string{"1.1": "1.1.4", "1.2": "1.2.7", "2.0": "2.0.5"}
	for within, want := range map[string]string{
		"":              "[2.0 1.2] 2.0",
		"^1":            "[1.2] 1.2",
		"1.2.7":         "[1.2] 1.2",
		">1.2.4 <1.2.9": "[1.2] 1.2",
		"<=1.2.5":       "[1.2] 1.2.3",
		"~1.1":          "[1.1] 1.1.4",
	} {
		if got := fmt.Sprint(ref.Undecided(tags, within), " ", ref.Candidates(tags, within, held)[0]); got != want {
			t.Errorf("%q: got %s, want %s", within, got, want)
		}
	}
}

func TestCandidatesAreInRangeAndInOrder(t *testing.T) {
	tag := rapid.StringMatching(`v?[0-2]\.[0-2](\.[0-2](-rc\.[12])?)?|latest|main`)
	rapid.Check(t, func(t *rapid.T) {
		tags := rapid.SliceOf(tag).Draw(t, "tags")
		within := rapid.StringMatching(`(\^|~|<=|>=)[0-2]\.[0-2]\.[0-2]`).Draw(t, "range")
		got := ref.Candidates(tags, within, nil)
		for _, tag := range tags {
			if slices.Contains(got, tag) != ref.Within(tag, within) {
				t.Fatalf("%s in %s: got %v", tag, within, got)
			}
		}
		for i := 1; i < len(got); i++ {
			if ref.Older(got[i-1], got[i]) {
				t.Fatalf("got %v", got)
			}
		}
	})
}

func TestWhatAQueryMatches(t *testing.T) {
	for query, want := range map[string]bool{
		"tool": true, "  tool@1.2.9\r\n": true, "tool@v1.2.9": true, "tool@^1": true, "tool@" + someDigest: true,
		strings.ToUpper(someDigest): true, "127.0.0.1:5000/acme/tool": true, "localhost:5000/acme/tool:1.2": true,
		"localhost:5000/acme/tool@~1.2.5": true, "localhost:5000/acme/tool@" + someDigest: true,
		"other": false, "tool@1.2.0": false, "tool@^2": false, "tool@nightly": false, "./tool": false,
		"localhost:5000/tool": false, "localhost:5000/acme/tool:latest": false, "localhost:5000/acme/tool@<=1.2.3": false,
		"sha256:" + strings.Repeat("b", 64): false,
	} {
		q := must.Get(ref.ParseQuery(query))
		if q.Matches("localhost:5000/acme/tool", "tool", "1.2.9", digest.Digest(someDigest), "1.2") != want {
			t.Errorf("%q: want %v", query, want)
		}
	}
	for _, query := range []string{"", "@1", "tool@", "sha256:abc", "tool@sha256:abc", "acme/tool"} {
		if _, err := ref.ParseQuery(query); !errors.Is(err, fault.Usage) {
			t.Errorf("%q gave %v", query, err)
		}
	}
}

func ExampleParse() {
	r, err := ref.Parse("ghcr.io/acme/reviewer@^1.2")
	fmt.Println(r.Registry, r.Repository, r.Range, err)
	fmt.Println(ref.Candidates([]string{"1.1.0", "1.2.0", "1.10.0", "2.0.0"}, r.Range, nil))
	// Output:
	// ghcr.io acme/reviewer ^1.2 <nil>
	// [1.10.0 1.2.0]
}

func ExampleParseQuery() {
	q, err := ref.ParseQuery("reviewer@^1")
	fmt.Println(q.Kind == ref.ByName, q.Name, q.Version, err)
	// Output: true reviewer ^1 <nil>
}
