package project

import (
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

const prefix = "ghcr.io/acme/"

var (
	alice = verify.Identity{Subject: "alice@acme.example", Issuer: "https://id.example"}
	bob   = verify.Identity{Subject: "bob@acme.example", Issuer: "https://id.example"}
)

func digestOf(name, version string) digest.Digest { return digest.FromString(name + " " + version) }

func signatureOf(id verify.Identity) digest.Digest { return digest.FromString(id.Subject) }

// entryFor takes a reference under the prefix, such as reviewer@^1.
func entryFor(requested string, signers ...verify.Identity) Entry {
	return Entry{Reference: prefix + requested, Signers: verify.Signers(signers)}
}

// lockedAt is what a lock has for a plugin that is named after its repository and tagged with its version.
func lockedAt(requested, version string, signers ...verify.Identity) Locked {
	name := must.Get(ref.Parse(prefix + requested)).Base()
	locked := Locked{
		Name:      name,
		Requested: prefix + requested,
		Reference: prefix + name + ":" + version,
		Version:   version,
		Digest:    digestOf(name, version),
		Signers:   signers,
	}
	if len(signers) > 0 {
		locked.Signature = signatureOf(signers[0])
	}
	return locked
}

func changed[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func (l Locked) taggedAs(tag string) Locked {
	l.Reference = prefix + l.Name + ":" + tag
	return l
}

func lockOf(plugins ...Locked) *Lock { return &Lock{Plugins: plugins} }

func membersOf(lock *Lock, entries ...Entry) []*Member {
	return must.Get(Members(&Project{Plugins: entries}, lock))
}

func TestWhenALockAnswersAnEntry(t *testing.T) {
	const otherRelease, otherSigner = "is locked to a release that it does not ask for", "is locked with a signer that it does not name"
	byDigest := "reviewer@" + digestOf("reviewer", "1.2.0").String()
	inRange := lockedAt("reviewer@^1", "1.2.0", alice)
	for name, c := range map[string]struct {
		entry  Entry
		locked Locked
		want   string
	}{
		"no range":                 {entryFor("reviewer"), lockedAt("reviewer", "1.2.0").taggedAs("latest"), ""},
		"not locked":               {entryFor("deploy"), inRange, "is not locked"},
		"a range that was changed": {entryFor("reviewer@^1.1"), inRange, "was locked as " + prefix + "reviewer@^1"},

		"within the range":             {entryFor("reviewer@^1"), inRange, ""},
		"beyond the range":             {entryFor("reviewer@^1"), lockedAt("reviewer@^1", "2.0.0"), otherRelease},
		"a minor tag within the range": {entryFor("reviewer@<=1.2.3"), lockedAt("reviewer@<=1.2.3", "1.2.3").taggedAs("1.2"), ""},
		"a minor tag beyond the range": {entryFor("reviewer@<=1.2.3"), lockedAt("reviewer@<=1.2.3", "1.2.9").taggedAs("1.2"), otherRelease},
		"an image goes by its tag":     {entryFor("reviewer@^3"), lockedAt("reviewer@^3", "1.0.0").taggedAs("3.1.0"), ""},
		"a tag that no range takes":    {entryFor("reviewer@^1"), inRange.taggedAs("nightly"), otherRelease},
		"its tag":                      {entryFor("reviewer:1.2.0"), lockedAt("reviewer:1.2.0", "1.2.0"), ""},
		"another tag":                  {entryFor("reviewer:1.2.0"), lockedAt("reviewer:1.2.0", "1.1.0"), otherRelease},
		"its digest":                   {entryFor(byDigest), lockedAt(byDigest, "1.2.0"), ""},
		"another digest":               {entryFor(byDigest), lockedAt(byDigest, "1.1.0"), otherRelease},
		"the expected name":            {Entry{Reference: inRange.Requested, Name: "reviewer"}, inRange, ""},
		"another name":                 {Entry{Reference: inRange.Requested, Name: "deploy"}, inRange, otherRelease},
		"another address of the host": {
			entryFor("reviewer@^1"), changed(inRange, func(l *Locked) { l.Reference = "ghcr.io:80/acme/reviewer:1.2.0" }), otherRelease,
		},

		"one of its signers":  {entryFor("reviewer@^1", bob, alice), inRange, ""},
		"another signer":      {entryFor("reviewer@^1", bob), inRange, otherSigner},
		"no signer":           {entryFor("reviewer@^1", bob), lockedAt("reviewer@^1", "1.2.0"), otherSigner},
		"unsigned is allowed": {Entry{Reference: inRange.Requested, AllowUnsigned: true}, inRange, ""},
	} {
		if got := membersOf(lockOf(c.locked), c.entry)[0].disagreement(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDisagreements(t *testing.T) {
	lock := lockOf(lockedAt("kept", "1.0.0"), lockedAt("dropped@^1", "1.0.0"), lockedAt("moved@^1", "1.0.0"))
	want := []string{
		prefix + "new is not locked",
		prefix + "moved@^2 was locked as " + prefix + "moved@^1",
		prefix + "dropped@^1 is locked, but not listed",
	}
	if got := Disagreements(membersOf(lock, entryFor("new"), entryFor("kept"), entryFor("moved@^2")), lock); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhichMemberAQueryMeans(t *testing.T) {
	lock := lockOf(changed(lockedAt("tools@^1", "1.2.0"), func(l *Locked) { l.Name = "reviewer" }))
	members := membersOf(lock,
		entryFor("tools@^1"), entryFor("deploy:edge"), Entry{Reference: prefix + "checks", Name: "lint"}, Entry{Reference: "oci:store//local"})
	const locked, unlocked, named, inLayout, none = 0, 1, 2, 3, -1
	for query, want := range map[string]int{
		"reviewer":                          locked,
		"reviewer@1.2.0":                    locked,
		"reviewer@^1":                       locked,
		"reviewer@^2":                       none,
		"tools":                             none,
		digestOf("tools", "1.2.0").String(): locked,
		digestOf("tools", "1.3.0").String(): none,
		prefix + "tools":                    locked,
		"GHCR.io:443/acme/tools:9.0.0":      locked,
		"quay.io/acme/tools":                none,
		"deploy":                            unlocked,
		"deploy@1.0.0":                      none,
		prefix + "deploy":                   unlocked,
		"lint":                              named,
		"checks":                            none,
		"oci:store//local":                  inLayout,
	} {
		q := must.Get(ref.ParseQuery(query))
		for i, m := range members {
			if m.matches(q) != (i == want) {
				t.Errorf("%s and %s: want %v", query, m.Reference, i == want)
			}
		}
	}

	// A layout's path is from the project in the file, and from the working folder in a query.
	elsewhere := must.Get(Members(&Project{Dir: t.TempDir(), Plugins: []Entry{members[inLayout].Entry}}, lockOf()))
	if !elsewhere[0].matches(must.Get(ref.ParseQuery("oci:store//local"))) {
		t.Error("an entry is not found by its own text")
	}
}

func TestWhatIsWrongWithALockedPlugin(t *testing.T) {
	good := lockedAt("reviewer@^1", "1.2.0", alice)
	for name, c := range map[string]struct {
		change      func(*Locked)
		value, says string
	}{
		"nothing":           {func(*Locked) {}, "", ""},
		"unsigned":          {func(l *Locked) { l.Version, l.Signature, l.Signers = "", "", nil }, "", ""},
		"dots and dashes":   {func(l *Locked) { l.Name = "my-tools.v2" }, "", ""},
		"no request":        {func(l *Locked) { l.Requested = "" }, "reviewer", "lacks its reference"},
		"no reference":      {func(l *Locked) { l.Reference = "" }, "reviewer", "lacks its reference"},
		"no digest":         {func(l *Locked) { l.Digest = "" }, "", "not a SHA-256 digest"},
		"a path for digest": {func(l *Locked) { l.Digest = "sha256:../x" }, "sha256:../x", "not a SHA-256 digest"},
		"a short signature": {func(l *Locked) { l.Signature = "sha256:ab" }, "sha256:ab", "not a SHA-256 digest"},
		"an empty signer":   {func(l *Locked) { l.Signers = []verify.Identity{alice, {}} }, "reviewer", "no key and no identity"},
	} {
		value, problem := changed(good, c.change).problem()
		if value != c.value || !strings.Contains(problem, c.says) || (problem == "") != (c.says == "") {
			t.Errorf("%s: got %q %s", name, value, problem)
		}
	}
	for _, name := range []string{"", ".", "..", ".hidden", "--force", "a/b", `a\b`, "a\nb", "a\x1b[2J"} {
		good.Name = name
		if value, problem := good.problem(); value != name || problem != "is not a plugin's name" {
			t.Errorf("the name %q: got %q %s", name, value, problem)
		}
	}
}
