package verify

import (
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
)

func TestLoadingADenial(t *testing.T) {
	shouted := digest.Digest(" " + strings.ToUpper(someRelease.String()))
	for given, want := range map[Denial]Denial{
		{Digest: shouted}:                             {Digest: someRelease},
		{Key: strings.ToUpper(someKey.Key) + "\n"}:    {Key: someKey.Key},
		{Identity: " Bob@acme.example "}:              {Identity: "Bob@acme.example"},
		{Identity: bob.Subject, Issuer: " https://i"}: {Identity: bob.Subject, Issuer: "https://i"},
		// A mistaken entry that is stored already must not make its file unreadable.
		{Identity: "reviewer@1.2.0"}: {Identity: "reviewer@1.2.0"},
	} {
		if got, err := given.Load(); err != nil || got != want {
			t.Errorf("%#v: got %#v, %v", given, got, err)
		}
	}
	for _, given := range []Denial{
		{},
		{Identity: " "},
		{Issuer: someIssuer},
		{Digest: someRelease[:20]},
		{Digest: digest.Digest("sha512:" + strings.Repeat("a", 128))},
		{Key: someKey.Key[:20]},
		{Key: someKey.Key + "a"},
		{Key: someRelease.String()},
		{Digest: someRelease, Key: someKey.Key},
		{Digest: someRelease, Identity: bob.Subject},
		{Digest: someRelease, Issuer: someIssuer},
		{Key: someKey.Key, Identity: bob.Subject},
		{Key: someKey.Key, Issuer: someIssuer},
	} {
		if _, err := given.Load(); err == nil {
			t.Errorf("%#v was loaded", given)
		}
	}
}

func TestWhomADenialBlocks(t *testing.T) {
	for _, c := range []struct {
		denial Denial
		id     Identity
		want   bool
	}{
		{Denial{Key: someKey.Key}, someKey, true},
		{Denial{Key: someKey.Key}, Identity{Key: "key-sha256:other"}, false},
		{Denial{Key: someKey.Key}, bob, false},
		{Denial{Identity: bob.Subject}, bob, true},
		{Denial{Identity: "BOB@Acme.example"}, bob, true},
		{Denial{Identity: bob.Subject}, alice, false},
		{Denial{Identity: bob.Subject}, someKey, false},
		{Denial{Identity: bob.Subject, Issuer: someIssuer}, bob, true},
		{Denial{Identity: bob.Subject, Issuer: someIssuer}, alice, false},
		{Denial{Identity: bob.Subject, Issuer: "https://other.example"}, bob, false},
		{Denial{Digest: someRelease}, someKey, false},
		{Denial{Digest: someRelease}, Identity{}, false},
	} {
		if c.denial.Blocks(c.id) != c.want {
			t.Errorf("%v and %v: want %v", c.denial, c.id, c.want)
		}
	}
}

func TestWhatCanBeAnIdentity(t *testing.T) {
	for given, want := range map[string]bool{
		"alice@acme.example":          true,
		"a.b+ci@mail.1und1.example":   true,
		"alice!acme.example":          true,
		workflowAt("tags/v1").Subject: true,
		"https://gitlab.com/acme/tools//.gitlab-ci.yml@refs/heads/main": true,
		"https://kubernetes.io/namespaces/ci/serviceaccounts/release":   true,
		"http://ci.internal/release":                                    true,
		"spiffe://acme.example/release":                                 true,

		"":                                     false,
		"reviewer":                             false,
		"reviewer@1.2.0":                       false,
		"reviewer@1.x":                         false,
		"reviewer@^1":                          false,
		"reviewer@1.0.0-rc.beta":               false,
		"reviewer@latest":                      false,
		"reviewer@" + someRelease.String():     false,
		"ghcr.io/acme/reviewer:1.2.0":          false,
		"oci://ghcr.io/acme/reviewer":          false,
		"leaked.pub":                           false,
		"awskms:///alias/release":              false,
		"gcpkms://projects/acme/keys/release":  false,
		"https:///release":                     false,
		"https://%":                            false,
		"https://github.com/acme/tools":        false,
		"https://WWW.GitHub.com/acme/tools":    false,
		"https://github.com/acme/tools@v1":     false,
		"https://github.com/acme/tools/tree/x": false,
		"https://gitlab.com/acme/group/tools":  false,
	} {
		if CanBeIdentity(given) != want {
			t.Errorf("%q: want %v", given, want)
		}
		if given != "" && (Denial{Identity: given}).IsMistaken() == want {
			t.Errorf("a denial of %q: want mistaken to be %v", given, !want)
		}
	}
	if (Denial{Digest: someRelease}).IsMistaken() || (Denial{Key: someKey.Key}).IsMistaken() {
		t.Error("a denial of a digest or a key is taken for a mistake")
	}
}
