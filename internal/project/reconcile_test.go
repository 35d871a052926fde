package project

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/verify"
)

var errUnreachable = errors.New("the registry went away")

// obtained is the release that lockedAt describes.
func obtained(name, version string, signers ...verify.Identity) Outcome {
	got := Outcome{
		Name:      name,
		Version:   version,
		Versions:  []string{version},
		Tag:       version,
		Reference: prefix + name + ":" + version,
		Digest:    digestOf(name, version),
	}
	for _, id := range signers {
		got.Accepted = append(got.Accepted, verify.Statement{Manifest: signatureOf(id), Signer: id, Verified: true})
	}
	return got
}

func (o Outcome) taggedAs(tag string) Outcome {
	o.Tag, o.Reference = tag, prefix+o.Name+":"+tag
	return o
}

func (o Outcome) named(name string) Outcome {
	o.Name = name
	return o
}

func (o Outcome) withLockedBarred() Outcome {
	o.LockedIsBarred = true
	return o
}

func workflowAt(gitRef string) verify.Identity {
	const home = "https://github.com/acme/tools"
	return verify.Identity{Subject: home + "/.github/workflows/release.yml@refs/" + gitRef, Issuer: verify.GitHubIssuer, Source: home}
}

func TestWhatOnePluginIsLockedAs(t *testing.T) {
	const wanted = "reviewer@^1"
	var (
		entry    = entryFor(wanted)
		unsigned = Entry{Reference: entry.Reference, AllowUnsigned: true}
		current  = lockedAt(wanted, "1.2.0", alice)

		same, older, newer = obtained("reviewer", "1.2.0", alice), obtained("reviewer", "1.1.0", alice), obtained("reviewer", "1.3.0", alice)
		newerByBob         = obtained("reviewer", "1.3.0", bob)
		v1, v2             = workflowAt("tags/v1"), workflowAt("tags/v2")
	)
	for name, c := range map[string]struct {
		entry               Entry
		locked              Locked
		update, signerNamed bool
		allow               Allow
		got                 Outcome

		want Locked
		kind error
		says string
	}{
		"a new entry":                    {entry: entry, got: same, want: current},
		"each signer once":               {entry: entry, got: obtained("reviewer", "1.2.0", bob, alice, bob), want: lockedAt(wanted, "1.2.0", bob, alice)},
		"only the entry's signers":       {entry: entryFor(wanted, alice), got: obtained("reviewer", "1.2.0", bob, alice), want: current},
		"none where unsigned is allowed": {entry: unsigned, got: same, want: lockedAt(wanted, "1.2.0")},
		"a failure":                      {entry: entry, got: Outcome{Err: errUnreachable}, kind: errUnreachable},

		"a sync changes nothing":    {entry: entry, locked: current, got: obtained("reviewer", "1.2.0", bob, alice), want: current},
		"nor does it drop a signer": {entry: unsigned, locked: current, got: same, want: current},
		"a lock with another name": {
			entry: entry, locked: current, got: same.named("deploy"), kind: fault.Untrusted, says: `holds the plugin "deploy"`,
		},
		"a lock with another version": {
			entry: entry, locked: changed(current, func(l *Locked) { l.Digest = older.Digest }), got: older,
			kind: fault.Tampered, says: `version "1.2.0", and its digest is that of "1.1.0"`,
		},
		"an update does not bless that lock": {
			entry: entry, locked: changed(current, func(l *Locked) { l.Digest = newer.Digest }), update: true, got: newer, kind: fault.Tampered,
		},
		"any version that it was signed as": {
			entry: entry, locked: current, want: current,
			got: changed(same, func(o *Outcome) { o.Version, o.Versions = "1.9.0", []string{"", "1.9.0", "1.2.0"} }),
		},

		"an update":                  {entry: entry, locked: current, update: true, got: newer, want: lockedAt(wanted, "1.3.0", alice)},
		"an update with nothing new": {entry: entry, locked: current, update: true, got: obtained("reviewer", "1.2.0", bob, alice), want: current},
		"an unsigned lock stays too": {entry: entry, locked: lockedAt(wanted, "1.2.0"), update: true, got: same, want: lockedAt(wanted, "1.2.0")},
		"a new range, same release":  {entry: entryFor("reviewer@~1.2"), locked: current, got: same, want: lockedAt("reviewer@~1.2", "1.2.0", alice)},

		"back": {entry: entry, locked: current, update: true, got: older, kind: fault.Untrusted, says: "--allow-downgrade reviewer"},
		"back under one tag": {
			entry: entry, locked: lockedAt(wanted, "1.2.9", alice).taggedAs("1.2"), update: true, got: same.taggedAs("1.2"),
			kind: fault.Untrusted, says: "version 1.2.0, which is older than the locked 1.2.9",
		},
		"back to an older image": {
			entry: entry, locked: current.taggedAs("1.8.0"), update: true, got: newer.taggedAs("1.7.0"), kind: fault.Untrusted, says: "older",
		},
		"back, with the other flag": {
			entry: entry, locked: current, update: true, allow: Allow{SignerChange: true}, got: older, kind: fault.Untrusted, says: "older",
		},
		"back, allowed": {
			entry: entry, locked: current, update: true, allow: Allow{Downgrade: true}, got: older, want: lockedAt(wanted, "1.1.0", alice),
		},
		"back, as the entry now asks": {entry: entryFor("reviewer@~1.1"), locked: current, got: older, want: lockedAt("reviewer@~1.1", "1.1.0", alice)},
		"back from a barred release": {
			entry: entry, locked: current, update: true, got: older.withLockedBarred(), want: lockedAt(wanted, "1.1.0", alice),
		},

		"another signer": {
			entry: entry, locked: current, update: true, got: newerByBob, kind: fault.Untrusted, says: "now: " + bob.String(),
		},
		"another signer of the same release": {
			entry: entry, locked: current, update: true, got: obtained("reviewer", "1.2.0", bob), kind: fault.Untrusted, says: "signer has changed",
		},
		"no signer any more": {
			entry: entry, locked: current, update: true, got: obtained("reviewer", "1.3.0"), kind: fault.Untrusted, says: "now: no one",
		},
		"another of the entry's signers": {
			entry: entryFor(wanted, alice, bob), locked: current, update: true, got: newerByBob, kind: fault.Untrusted, says: "signer has changed",
		},
		"another signer, and a new range": {
			entry: entryFor("reviewer@^1.3"), locked: current, got: newerByBob, kind: fault.Untrusted, says: "signer has changed",
		},
		"another signer, with the other flag": {
			entry: entry, locked: current, update: true, allow: Allow{Downgrade: true}, got: newerByBob,
			kind: fault.Untrusted, says: "--allow-signer-change reviewer",
		},
		"another signer, allowed": {
			entry: entry, locked: current, update: true, allow: Allow{SignerChange: true}, got: newerByBob, want: lockedAt(wanted, "1.3.0", bob),
		},
		"another signer, just named": {
			entry: entry, locked: current, update: true, signerNamed: true, got: newerByBob, want: lockedAt(wanted, "1.3.0", bob),
		},
		"the entry names only the new signer": {entry: entryFor(wanted, bob), locked: current, got: newerByBob, want: lockedAt(wanted, "1.3.0", bob)},
		"a first signer": {
			entry: entry, locked: lockedAt(wanted, "1.2.0"), update: true, got: newerByBob, want: lockedAt(wanted, "1.3.0", bob),
		},
		"a second signer": {
			entry: entry, locked: current, update: true, got: obtained("reviewer", "1.3.0", bob, alice), want: lockedAt(wanted, "1.3.0", bob, alice),
		},
		"a new git tag is no new signer": {
			entry: entry, locked: lockedAt(wanted, "1.2.0", v1), update: true, got: obtained("reviewer", "1.3.0", v2), want: lockedAt(wanted, "1.3.0", v2),
		},
		"a branch is": {
			entry: entry, locked: lockedAt(wanted, "1.2.0", v1), update: true, got: obtained("reviewer", "1.3.0", workflowAt("heads/main")),
			kind: fault.Untrusted, says: "signer has changed",
		},
	} {
		old := lockOf()
		if c.locked.Name != "" {
			old = lockOf(c.locked)
		}
		members := membersOf(old, c.entry)
		members[0].Refresh, members[0].SignerNamed = c.update, c.signerNamed
		changes, err := Reconcile(members, old, []Outcome{c.got}, c.allow)

		want := old
		if c.kind == nil {
			want = lockOf(c.want)
		}
		if !errors.Is(err, c.kind) || (err != nil && !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s: got %v, want %v, %q", name, err, c.kind, c.says)
		}
		if !reflect.DeepEqual(changes.Lock, want) || changes.Used[0] != (c.kind == nil) {
			t.Errorf("%s: got %+v, used: %v, want %+v", name, changes.Lock, changes.Used[0], want)
		}
	}
}

func TestWhatTheClientsGet(t *testing.T) {
	// The project keeps a at its lock, updates b, adds c, and no longer lists d.
	var (
		a, b, c     = obtained("a", "1.0.0"), obtained("b", "2.0.0"), obtained("c", "1.0.0")
		unreachable = Outcome{Err: errUnreachable}
		refused     = Outcome{Err: fault.Untrusted}
	)
	for name, test := range map[string]struct {
		got                 []Outcome
		used, kept, removed string
		says                string
	}{
		"all succeed":                          {[]Outcome{a, b, c}, "a b c", "", "d", ""},
		"an update renames its plugin":         {[]Outcome{a, b.named("e"), c}, "a b c", "", "b d", ""},
		"an update leaves a barred release":    {[]Outcome{a, b.withLockedBarred(), c}, "a b c", "", "d", ""},
		"a new plugin fails":                   {[]Outcome{a, b, unreachable}, "a", "b c", "", "went away"},
		"a locked plugin is out of reach":      {[]Outcome{unreachable, b, c}, "", "a b c", "", "went away"},
		"a locked plugin is refused":           {[]Outcome{refused, b, c}, "", "b c", "", "refused"},
		"it is out of reach, and barred":       {[]Outcome{unreachable.withLockedBarred(), b, c}, "", "b c", "", "went away"},
		"an update is refused":                 {[]Outcome{a, refused, c}, "a", "b c", "", "refused"},
		"a barred release cannot be left":      {[]Outcome{a, refused.withLockedBarred(), c}, "a", "c", "", "refused"},
		"nor is it left while another fails":   {[]Outcome{a, b.withLockedBarred(), unreachable}, "a", "c", "", "went away"},
		"every failure is named":               {[]Outcome{a, refused, unreachable}, "a", "b c", "", "trust policy\nthe registry went away"},
		"two plugins of one name":              {[]Outcome{a, b, c.named("a")}, "a", "b c", "", prefix + `c are both named "a"`},
		"a clash does not hide a worse reason": {[]Outcome{a, obtained("b", "0.9.0").named("a"), c}, "a", "b c", "", "older than"},
	} {
		old := lockOf(lockedAt("a", "1.0.0"), lockedAt("b", "1.0.0"), lockedAt("d", "1.0.0"))
		members := membersOf(old, entryFor("a"), entryFor("b"), entryFor("c"))
		members[1].Refresh = true
		changes, err := Reconcile(members, old, test.got, Allow{})
		if (err == nil) != (test.says == "") || (err != nil && !strings.Contains(err.Error(), test.says)) {
			t.Errorf("%s: got %v, want %q", name, err, test.says)
		}
		var used []string
		for i, m := range members {
			if changes.Used[i] {
				used = append(used, m.Ref.Base())
			}
		}
		got := [3]string{strings.Join(used, " "), strings.Join(changes.Kept, " "), strings.Join(changes.Removed, " ")}
		if want := [3]string{test.used, test.kept, test.removed}; got != want {
			t.Errorf("%s: used, kept and removed are %q, want %q", name, got, want)
		}
	}
}

func TestAPluginIsKeptUnderItsLockedName(t *testing.T) {
	old := lockOf(changed(lockedAt("tools", "1.0.0"), func(l *Locked) { l.Name = "reviewer" }))
	changes, _ := Reconcile(membersOf(old, entryFor("tools")), old, []Outcome{{Err: errUnreachable}}, Allow{})
	if !slices.Equal(changes.Kept, []string{"reviewer"}) {
		t.Errorf("it keeps %q", changes.Kept)
	}
}

// A scene is a project, and what obtaining its members gave.
type scene struct {
	entries []Entry
	old     *Lock
	members []*Member
	got     []Outcome
	allow   Allow
}

func drawScene(t *rapid.T) scene {
	versions := rapid.SampledFrom([]string{"1.0.0", "1.1.0", "1.2.0"})
	ranges := rapid.SampledFrom([]string{"", "@^1"})
	signers := rapid.SampledFrom([][]verify.Identity{nil, {alice}, {bob}, {alice, bob}})

	s := scene{old: lockOf(), allow: Allow{SignerChange: rapid.Bool().Draw(t, "signer change"), Downgrade: rapid.Bool().Draw(t, "downgrade")}}
	for _, name := range []string{"a", "b", "c"} {
		if rapid.Bool().Draw(t, "locked") {
			s.old.Plugins = append(s.old.Plugins, lockedAt(name+ranges.Draw(t, "was"), versions.Draw(t, "at"), signers.Draw(t, "by")...))
		}
		if rapid.Bool().Draw(t, "listed") {
			s.entries = append(s.entries, entryFor(name+ranges.Draw(t, "range"), signers.Draw(t, "trusted")...))
		}
	}
	s.members = membersOf(s.old, s.entries...)
	for _, m := range s.members {
		m.Refresh = rapid.Bool().Draw(t, "update")
		got := obtained(m.Ref.Base(), versions.Draw(t, "version"), signers.Draw(t, "signed")...)
		switch {
		case m.isPinned():
			got = obtained(m.Locked.Name, m.Locked.Version, m.Locked.Signers...)
		case m.Rule.WantsSignature() && !slices.ContainsFunc(got.Accepted, func(s verify.Statement) bool { return m.Rule.Trusts(s.Signer) }):
			got = Outcome{Err: fault.Untrusted}
		}
		s.got = append(s.got, rapid.SampledFrom([]Outcome{got, got, got, got.named("a"), {Err: errUnreachable}}).Draw(t, "outcome"))
	}
	return s
}

func TestTheLockChangesOnlyIfAllSucceed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawScene(t)
		before := s.old.Sum()
		changes, err := Reconcile(s.members, s.old, s.got, s.allow)
		if s.old.Sum() != before {
			t.Fatal("the old lock was written to")
		}
		for i, got := range s.got {
			if got.Err != nil && (!errors.Is(err, got.Err) || changes.Used[i]) {
				t.Fatalf("%v was passed over: %+v, %v", got.Err, changes, err)
			}
			// The clients never get what the lock does not have.
			if changes.Used[i] && !slices.Contains(changes.Lock.Digests(), got.Digest) {
				t.Fatalf("%+v is used, and not in %+v", got, changes.Lock)
			}
		}
		if err != nil && (changes.Lock.Sum() != before || len(changes.Removed) > 0) {
			t.Fatalf("after %v, the changes are %+v", err, changes)
		}
		if err == nil && (slices.Contains(changes.Used, false) || len(changes.Kept) > 0) {
			t.Fatalf("all succeeded, and the changes are %+v", changes)
		}
	})
}

func TestReconcilingAgainChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawScene(t)
		first, err := Reconcile(s.members, s.old, s.got, s.allow)
		if err != nil {
			return
		}
		lock, err := ParseLock("lock", first.Lock.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		members := membersOf(lock, s.entries...)
		if problems := Disagreements(members, lock); len(problems) > 0 {
			t.Fatalf("the new lock does not answer the entries: %q", problems)
		}
		for _, m := range members {
			m.Refresh = rapid.Bool().Draw(t, "update again")
		}
		again, err := Reconcile(members, lock, s.got, Allow{})
		if err != nil || again.Lock.Sum() != lock.Sum() || len(again.Removed) > 0 {
			t.Fatalf("%+v became %+v, %v", lock, again.Lock, err)
		}
	})
}

func TestWhoGetsADataFolder(t *testing.T) {
	const repository, earlier = prefix + "reviewer", "the earlier folder"
	type ids = []verify.Identity
	var (
		none     settings.DataGrant
		toAlice  = settings.DataGrant{Key: earlier, Signers: ids{alice}}
		bobsOwn  = settings.SignerDataKey(repository, ids{bob})
		nobodys  = settings.SignerDataKey(repository, nil)
		workflow = settings.DataGrant{Key: earlier, Signers: ids{workflowAt("tags/v1")}}
	)
	for name, c := range map[string]struct {
		previous settings.DataGrant
		claim    dataClaim
		want     string
	}{
		"a signer whom the user trusts":     {none, dataClaim{signers: ids{bob}, vouched: true}, repository},
		"a signer of the checkout alone":    {none, dataClaim{signers: ids{bob}}, bobsOwn},
		"the same, just asked for":          {none, dataClaim{signers: ids{bob}, asked: true}, bobsOwn},
		"unsigned, by the checkout alone":   {none, dataClaim{}, nobodys},
		"the same signer":                   {toAlice, dataClaim{signers: ids{alice}}, earlier},
		"the same signer, trusted since":    {toAlice, dataClaim{signers: ids{alice}, vouched: true}, earlier},
		"a new git tag":                     {workflow, dataClaim{signers: ids{workflowAt("tags/v2")}}, earlier},
		"a signer after none":               {settings.DataGrant{Key: earlier}, dataClaim{signers: ids{bob}}, earlier},
		"the checkout changes the signer":   {toAlice, dataClaim{signers: ids{bob}}, bobsOwn},
		"the checkout drops the signer":     {toAlice, dataClaim{}, nobodys},
		"the user changes the signer":       {toAlice, dataClaim{signers: ids{bob}, asked: true}, earlier},
		"it changes to one the user trusts": {toAlice, dataClaim{signers: ids{bob}, vouched: true}, repository},
	} {
		c.claim.repository = repository
		if c.claim.vouched {
			c.claim.trusted = c.claim.signers
		}
		if got := grantData(c.previous, c.claim); got.Key != c.want || !got.Covers(c.claim.signers) {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
	keys := []string{repository, bobsOwn, nobodys, settings.SignerDataKey(repository, ids{alice}), settings.SignerDataKey(prefix+"x", ids{bob})}
	if distinct := slices.Compact(slices.Sorted(slices.Values(keys))); len(distinct) != len(keys) {
		t.Errorf("some of %q share a folder", keys)
	}
}

func TestSigningAlongEarnsNoDataFolder(t *testing.T) {
	type ids = []verify.Identity
	toAlice := settings.DataGrant{Key: "alice's", Signers: ids{alice}}
	for name, c := range map[string]struct {
		previous settings.DataGrant
		trusted  ids
		keeps    bool
	}{
		"beside the user's signer":     {trusted: ids{alice}},
		"beside the checkout's signer": {},
		"beside the earlier signer":    {previous: toAlice},
		"with the user's trust":        {previous: toAlice, trusted: ids{bob}, keeps: true},
	} {
		both := grantData(c.previous, dataClaim{repository: "r", signers: ids{alice, bob}, trusted: c.trusted, vouched: c.trusted != nil})
		alone := grantData(both, dataClaim{repository: "r", signers: ids{bob}})
		if (alone.Key == both.Key) != c.keeps {
			t.Errorf("%s: the folder %q became %q", name, both.Key, alone.Key)
		}
	}
}

func TestWhichFolderACloneInherits(t *testing.T) {
	type ids = []verify.Identity
	for name, c := range map[string]struct {
		granted, claimed ids
		inherits         bool
	}{
		"the same signer":        {ids{alice}, ids{alice}, true},
		"both unsigned":          {nil, nil, true},
		"another signer":         {ids{alice}, ids{bob}, false},
		"unsigned, after signed": {ids{alice}, nil, false},
		"signed, after unsigned": {nil, ids{alice}, false},
	} {
		approvals := []settings.Approval{{
			Digests: []digest.Digest{"locked"},
			Data:    map[string]settings.DataGrant{prefix + "x": {Key: "theirs", Signers: c.granted}},
		}}
		claim := dataClaim{repository: prefix + "x", signers: c.claimed}
		if got := inheritGrant(approvals, "locked", claim); (got.Key == "theirs") != c.inherits {
			t.Errorf("%s: got %+v", name, got)
		}
		if got := inheritGrant(approvals, "another", claim); got.Key != "" {
			t.Errorf("%s: another release got %+v", name, got)
		}
	}
}
