package release

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/verify"
)

func digestOf(version string) digest.Digest { return digest.FromString("reviewer " + version) }

// after gives the request a history of pulls, each written TAG=VERSION. One with no tag was salvaged from a damaged record.
func (r Request) after(pulls ...string) Request {
	r.History = &cache.Record{Tags: map[string]cache.Tag{}}
	for _, pull := range pulls {
		tag, version, _ := strings.Cut(pull, "=")
		held := cache.Tag{Digest: digestOf(version), Version: version}
		if tag == "" {
			r.History.Salvaged = append(r.History.Salvaged, held)
		} else {
			r.History.Retag(cache.Pull{Tags: map[string]cache.Tag{tag: held}})
		}
	}
	return r
}

func TestStepsBack(t *testing.T) {
	const damaged = "record of what was pulled is damaged"
	for name, c := range map[string]struct {
		asked, before, now string
		says               string
	}{
		"the same again":             {"@^1", "1.2.0=1.2.0", "1.2.0", ""},
		"forward":                    {"@^1", "1.9.0=1.9.0", "1.10.0", ""},
		"back":                       {"@^1", "1.10.0=1.10.0", "1.9.0", "older than 1.10.0"},
		"back, behind several":       {"@^1", "1.3.0=1.3.0 1.5.0=1.5.0 1.4.0=1.4.0 1.0.0=1.0.0", "1.2.0", "older than 1.5.0"},
		"back under a minor tag":     {"@^1", "1.2=1.2.9", "1.2.0", "older than 1.2.9"},
		"back from latest":           {"@^1", "latest=1.5.0", "1.2.0", "older than 1.5.0"},
		"back from a tag's version":  {"@^1", "v1.5.0=", "1.2.0", "older than 1.5.0"},
		"another range's release":    {"@^1", "2.0.0=2.0.0", "1.2.0", ""},
		"a minor tag beyond a range": {"@<=1.2.3", "1.2=1.2.9", "1.2.3", ""},
		"a tag that no range takes":  {"@^1", "nightly=1.5.0", "1.2.0", ""},
		"back, with no range":        {"", "2.0.0=2.0.0", "1.2.0", "older than 2.0.0"},
		"latest had no version":      {"", "latest=", "1.2.0", ""},

		"stable after a prerelease":        {"", "2.0.0-rc.1=2.0.0-rc.1", "1.2.0", ""},
		"back among prereleases":           {"", "2.0.0-rc.2=2.0.0-rc.2", "2.0.0-rc.1", "older than 2.0.0-rc.2"},
		"back to a prerelease":             {"", "2.0.0=2.0.0", "2.0.0-rc.1", "older than 2.0.0"},
		"a range that takes prereleases":   {"@>=1.0.0-0", "2.0.0-rc.1=2.0.0-rc.1", "1.2.0", "older than 2.0.0-rc.1"},
		"a range that takes no prerelease": {"@^1", "1.5.0-rc.1=1.5.0-rc.1", "1.2.0", ""},

		"a moving tag goes forward":      {":stable", "stable=1.0.0 2.0.0=2.0.0", "1.2.0", ""},
		"a moving tag goes back":         {":stable", "stable=2.0.0", "1.2.0", "older than 2.0.0"},
		"a moving tag that is new":       {":stable", "latest=2.0.0 2.0.0=2.0.0", "1.2.0", ""},
		"a moving tag had no version":    {":stable", "stable=", "1.2.0", ""},
		"an older version, by its tag":   {":1.2.0", "2.0.0=2.0.0", "1.2.0", ""},
		"an older version, by digest":    {pinned, "2.0.0=2.0.0", "1.2.0", ""},
		"a moving tag beside the digest": {":stable" + pinned, "stable=2.0.0", "1.2.0", ""},

		"back, by way of a prerelease":  {"", "latest=2.0.0 latest=3.0.0-rc.1", "1.0.0", "older than 2.0.0"},
		"back, by way of no version":    {":latest", "latest=2.0.0 latest=", "1.0.0", "older than 2.0.0"},
		"back, by way of another range": {"@^1", "1.2=1.2.9 1.2=1.2.0", "1.2.0", "older than 1.2.9"},

		"salvaged and newer":             {"@^1", "=1.5.0", "1.2.0", "older than 1.5.0"},
		"salvaged and older":             {"@^1", "=1.1.0", "1.2.0", ""},
		"salvaged, of another range":     {"@^1", "=2.0.0", "1.2.0", ""},
		"salvaged, under any tag":        {":stable", "=2.0.0", "1.2.0", "older than 2.0.0"},
		"salvaged, the tag pulled since": {":stable", "=2.0.0 stable=1.2.0", "1.2.0", ""},
		"salvaged with no version":       {"@^1", "=", "1.2.0", damaged},
		"salvaged, and this very one":    {":stable", "=", "", ""},
		"salvaged, and a fixed version":  {":1.2.0", "= =2.0.0", "1.2.0", ""},
	} {
		request := asking(c.asked).after(strings.Fields(c.before)...)
		err := checkNotOlder(request, digestOf(c.now), c.now)
		wantError(t, name, err, c.says)
		if err != nil && (!errors.Is(err, fault.Untrusted) || !strings.Contains(err.Error(), "--allow-downgrade")) {
			t.Errorf("%s: %v is no refusal with a remedy", name, err)
		}

		allowed, locked, elsewhere, first := request, request, request, request
		allowed.AllowDowngrade = true
		wantError(t, name+", allowed", checkNotOlder(allowed, digestOf(c.now), c.now), "")
		locked.Locked = digestOf(c.now)
		wantError(t, name+", staying at the lock", checkNotOlder(locked, digestOf(c.now), c.now), "")
		elsewhere.Locked = someDigest
		wantError(t, name+", leaving the lock", checkNotOlder(elsewhere, digestOf(c.now), c.now), c.says)
		first.History = nil
		wantError(t, name+", with no history", checkNotOlder(first, digestOf(c.now), c.now), "")
	}
}

func TestGoingBackFromADeniedRelease(t *testing.T) {
	newest := digestOf("1.5.0")
	notBob := denying(verify.Denial{Identity: bob.Subject})
	both := []verify.Identity{alice, bob}
	for name, c := range map[string]struct {
		levels []verify.Level
		cached cache.Release
		now    string
		says   string
	}{
		"its digest, pruned since": {[]verify.Level{trusting(alice), denying(verify.Denial{Digest: newest})}, cache.Release{}, "1.3.0", ""},
		"no further than needed": {
			[]verify.Level{trusting(alice), denying(verify.Denial{Digest: newest})}, cache.Release{}, "1.2.0", "older than 1.3.0",
		},
		"the manifest under its index": {
			[]verify.Level{anything, denying(verify.Denial{Digest: someDigest})}, cache.Release{Digest: newest, Child: someDigest}, "1.3.0", "",
		},
		"by a checkout that was never synced": {
			[]verify.Level{trusting(alice), {OnlyTightens: true, Denials: []verify.Denial{{Digest: newest}}}}, cache.Release{}, "1.3.0", "older than 1.5.0",
		},
		"its only signer":       {[]verify.Level{trusting(both...), notBob}, cache.Release{Digest: newest, Signers: both[1:]}, "1.3.0", ""},
		"one of its signers":    {[]verify.Level{trusting(both...), notBob}, cache.Release{Digest: newest, Signers: both}, "1.3.0", "1.5.0"},
		"untrusted, not denied": {[]verify.Level{trusting(alice)}, cache.Release{Digest: newest, Signers: both[1:]}, "1.3.0", "1.5.0"},
	} {
		request := asking("@^1", c.levels...).after("1.3.0=1.3.0", "1.5.0=1.5.0")
		request.History.Releases = []cache.Release{c.cached}
		wantError(t, name, checkNotOlder(request, digestOf(c.now), c.now), c.says)
	}
}

func releaseOf(request Request, tag, version string) *Release {
	m := &artifact.Manifest{Digest: digestOf(version)}
	return &Release{
		Request:  request,
		Resolved: &Resolved{Tag: tag, Top: m, Image: m},
		Accepted: Accepted{Rank: version},
		labels:   reviewerAt(version),
	}
}

func TestWhichTagsAPullRemembers(t *testing.T) {
	const history = "1.0.0=1.0.0 1.5.0=1.5.0 1.6=1.6.2 2.0.0=2.0.0 stable=1.5.0"
	for name, c := range map[string]struct {
		asked, tag     string
		allowDowngrade bool
		remembers      bool
		forgets        []string
	}{
		"the tag that a range chose":      {"@^1", "1.2", false, true, nil},
		"a moving tag":                    {":stable", "stable", false, true, nil},
		"a lone digest":                   {pinned, "", false, false, nil},
		"a new version beside a digest":   {":1.2.0" + pinned, "1.2.0", false, true, nil},
		"a known version beside a digest": {":1.0.0" + pinned, "1.0.0", false, false, nil},
		"a moving tag beside a digest":    {":edge" + pinned, "edge", false, false, nil},
		"a range that went back":          {"@^1", "1.2.0", true, true, []string{"1.5.0", "1.6"}},
		"a moving tag that went back":     {":stable", "stable", true, true, []string{"stable"}},
		"a digest is no step back":        {pinned, "", true, false, nil},
	} {
		request := asking(c.asked).after(strings.Fields(history)...)
		request.AllowDowngrade = c.allowDowngrade
		pull := releaseOf(request, c.tag, "1.2.0").Pull()

		want := map[string]cache.Tag{}
		if c.remembers {
			want[c.tag] = cache.Tag{Digest: digestOf("1.2.0"), Version: "1.2.0"}
		}
		if !maps.Equal(pull.Tags, want) {
			t.Errorf("%s: it remembers %v, want %v", name, pull.Tags, want)
		}
		var forgotten []string
		for _, held := range pull.Forget {
			forgotten = append(forgotten, held.Name)
		}
		slices.Sort(forgotten)
		if !slices.Equal(forgotten, c.forgets) || pull.ForgetSalvaged != (c.forgets != nil) {
			t.Errorf("%s: it forgets %q, and what was salvaged: %v", name, forgotten, pull.ForgetSalvaged)
		}
	}
}

func TestWhatAPullRecords(t *testing.T) {
	r := releaseOf(asking("@^1"), "1.2.0", "1.2.0")
	want := cache.Release{Digest: digestOf("1.2.0"), Name: "reviewer", Version: "1.2.0"}
	if pull := r.Pull(); pull.Repository != repository || !reflect.DeepEqual(pull.Release, want) {
		t.Errorf("got %+v, want %+v", pull, want)
	}

	held, root := digest.FromString("signature"), digest.FromString("root")
	stated := verify.Statement{Type: verify.SignatureType, Signer: bob, PossibleKeys: []string{"a key"}}
	r.Image = &artifact.Manifest{Digest: someDigest}
	r.Verdict.Accepted = signedAs("").Statements
	r.found = gathered{
		Evidence: evidenceOf(r.Verdict.Accepted[0], stated),
		holders:  []holder{{manifest: &artifact.Manifest{Digest: held}}},
		searched: true,
		root:     root,
	}
	want.Child, want.Tree, want.Root = someDigest, someDigest, root
	want.Signers, want.Stated, want.PossibleKeys = []verify.Identity{alice}, []verify.Identity{alice, bob}, stated.PossibleKeys
	want.Signatures, want.Searched = []digest.Digest{held}, true
	if got := r.Pull().Release; !reflect.DeepEqual(got, want) {
		t.Errorf("for a signed index, got %+v, want %+v", got, want)
	}
}

func TestNoTagTakesARequestBackOrOutOfItsRange(t *testing.T) {
	// The genuine releases, oldest first, and which of them each request may give.
	versions := []string{"1.0.0", "1.2.0", "1.2.3", "1.2.9", "1.10.0", "2.0.0-rc.1", "2.0.0"}
	stable := slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return v == "2.0.0-rc.1" })
	answers := map[string][]string{
		"":           stable,
		"@^1":        versions[:5],
		"@~1.2":      versions[1:4],
		"@<=1.2.3":   versions[:3],
		"@>=1.2.0-0": versions[1:],
		":1.2":       versions[1:4],
		":1.2.3":     versions[2:3],
		":latest":    versions,
	}
	tags := append([]string{"1.2", "latest", "1.0", "1.10", "2.0", "1.3", "v1.2.3", "1.99.0"}, versions...)

	pulls := 0
	rapid.Check(t, func(t *rapid.T) {
		asked := rapid.SampledFrom(slices.Sorted(maps.Keys(answers))).Draw(t, "request")
		statesVersion := rapid.Bool().Draw(t, "the plugin states its version")
		published := versions
		if asked == "" {
			published = stable // With no range, a stable release may follow a higher prerelease.
		}
		request := asking(asked).after()
		highest := 0
		for range 12 {
			held := rapid.MapOfN(rapid.SampledFrom(tags), rapid.SampledFrom(published), 1, 3).Draw(t, "tags")
			request.Source = &memory{tags: slices.Sorted(maps.Keys(held))}
			got, err := choose(t.Context(), request, func(tag string) (*Release, error) {
				version, found := held[tag]
				if !found {
					return nil, fault.NotFound
				}
				r := releaseOf(request, tag, version)
				if !statesVersion {
					r.labels.Version = ""
				}
				evidence := signedAs(version)
				evidence.Digests = r.Digests()
				var err error
				r.Accepted, err = Accept(request, tag, r.labels, evidence)
				return r, err
			})
			if err != nil {
				continue
			}
			pulls++
			version := held[got.Tag]
			if !slices.Contains(answers[asked], version) || slices.Index(versions, version) < highest {
				t.Fatalf("%q gave %s under the tag %s, after %s", asked, version, got.Tag, versions[highest])
			}
			highest = slices.Index(versions, version)
			request.History.Retag(got.Pull())
		}
	})
	if pulls < 50 {
		t.Errorf("only %d pulls succeeded, which shows little", pulls)
	}
}

func TestAStepBackThatWasAllowedIsNotRefusedAgain(t *testing.T) {
	request := asking(":latest").after("latest=1.0.0", "latest=2.0.0", "latest=3.0.0")
	request.AllowDowngrade = true
	request.History.Retag(releaseOf(request, "latest", "1.5.0").Pull())
	request.AllowDowngrade = false
	wantError(t, "the same again", checkNotOlder(request, digestOf("1.5.0"), "1.5.0"), "")
	wantError(t, "further back", checkNotOlder(request, digestOf("1.0.0"), "1.0.0"), "older than 1.5.0")
}

func TestAnOldImageDoesNotPassForANewOne(t *testing.T) {
	for name, c := range map[string]struct{ asked, tag, image, plugin, says string }{
		"under its own tag":              {"@^1", "1.0.0", "1.0.0", "", ""},
		"under a shorter tag":            {":1.0", "1.0", "1.0.0", "", ""},
		"under a longer tag":             {":1.0.3", "1.0.3", "1.0", "", ""},
		"under a tag that is no version": {":latest", "latest", "1.0.0", "", ""},
		"an image that had no version":   {":9.0.0", "9.0.0", "edge", "", ""},
		"under a later version":          {":9.0.0", "9.0.0", "1.0.0", "", `tag 9.0.0 holds version "1.0.0"`},
		"for a later range":              {"@^9", "9.0.0", "1.0.0", "", "holds the image 1.0.0"},
		"by its plugin's version":        {":3.0.0", "3.0.0", "1.0.0", "3.0.0", ""},
		"for its plugin's range":         {"@^3", "3.0.0", "1.0.0", "3.0.0", "holds the image 1.0.0"},
	} {
		labels := reviewerAt(c.plugin)
		labels.ImageTag = c.image
		_, err := Accept(asking(c.asked), c.tag, labels, signedAs(""))
		wantError(t, name, err, c.says)
	}
}

func TestOnlyASignerWhoAdmitsAReleaseGivesItAVersion(t *testing.T) {
	hint := trusting(bob)
	hint.OnlyTightens = true
	byBob := signedAs("99.0.0").Statements[0]
	byBob.Signer = bob
	request := asking(":latest", trusting(alice), hint).after("latest=2.0.0")
	_, err := Accept(request, "latest", reviewerAt(""), evidenceOf(signedAs("1.0.0").Statements[0], byBob))
	wantError(t, "a step back", err, "version 1.0.0, which is older than 2.0.0")
}
