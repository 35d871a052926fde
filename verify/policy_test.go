package verify

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/ref"
)

func signedUnder(prefix string) Rule { return Rule{Prefix: prefix, Signers: []Signer{alice.Signer()}} }

func unsignedUnder(prefix string) Rule { return Rule{Prefix: prefix, AllowUnsigned: true} }

func rejectedUnder(prefix string) Rule { return Rule{Prefix: prefix, Reject: true} }

// prefixesOf gives them sorted, with a space between.
func prefixesOf(rules []Applied) string {
	var found []string
	for _, applied := range rules {
		found = append(found, applied.Rule.Prefix)
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func TestWhichRulesApply(t *testing.T) {
	nested := []Rule{signedUnder("ghcr.io/acme"), rejectRule, unsignedUnder("ghcr.io/acme/lab"), signedUnder("ghcr.io")}
	local := []Rule{unsignedRule, signedUnder("localhost"), signedUnder("localhost:5000/a")}
	for _, c := range []struct {
		rules           []Rule
		reference, want string
	}{
		{nil, "ghcr.io/acme/reviewer", ""},
		{nested[:1], "quay.io/acme/reviewer", ""},
		{nested, "ghcr.io/acme/reviewer:1.0.0", "ghcr.io/acme"},
		{nested, "ghcr.io/acme/lab", "ghcr.io/acme/lab"},
		{nested, "ghcr.io/acme/lab/deep/tool", "ghcr.io/acme/lab"},
		{nested, "ghcr.io/acme/laboratory", "ghcr.io/acme"},
		{nested, "ghcr.io/acme-x/reviewer", "ghcr.io"},
		{nested, "ghcr.io.example/acme/reviewer", "*"},
		{nested, "ghcr.io:8443/acme/reviewer", "*"},

		// Spellings of one host are one host.
		{nested, "GHCR.IO.:443/acme/reviewer", "ghcr.io/acme"},
		{local, "127.0.0.1/a", "localhost"},
		{local, "[0::1]/a", "localhost"},
		{local, "localhost:80/a", "localhost"},
		{local, "127.0.0.2:5000/a/b", "localhost:5000/a"},
		{local, "localhost:5001/a", "*"},
		{[]Rule{signedUnder("docker.io/a")}, "index.docker.io/a/b", "docker.io/a"},
		// A longer spelling is not a longer prefix, and neither of two spellings hides the other.
		{[]Rule{unsignedUnder("127.100.100.100:80"), signedUnder("localhost/a")}, "localhost/a", "localhost/a"},
		{[]Rule{unsignedUnder("127.0.0.1:80/a"), signedUnder("localhost/a")}, "localhost/a", "127.0.0.1:80/a localhost/a"},

		// A layout answers for its path. The origin that it gives itself can only bring it a demand.
		{[]Rule{rejectRule, unsignedUnder("oci:/srv/store")}, "oci:/srv/store//a", "oci:/srv/store"},
		{[]Rule{rejectRule, unsignedUnder("oci:/srv/store")}, "oci:/srv/store2//a", "*"},
		{nested, "oci:/srv/store//ghcr.io/acme/reviewer", "ghcr.io/acme"},
		{nested, "oci:/srv/store//ghcr.io/acme/lab", "*"},
		{[]Rule{unsignedUnder("localhost:5000")}, "oci:/srv/store//localhost:5000/x", ""},
		{[]Rule{unsignedRule, rejectedUnder("ghcr.io")}, "oci:/srv/store//ghcr.io/x", "ghcr.io"},
		{[]Rule{unsignedUnder("oci:/srv"), signedUnder("ghcr.io")}, "oci:/srv/store//ghcr.io/x", "ghcr.io oci:/srv"},
		{[]Rule{signedUnder("oci:/srv")}, "oci:/srv/store//x", "oci:/srv"},
	} {
		backward := slices.Clone(c.rules)
		slices.Reverse(backward)
		for _, rules := range [][]Rule{c.rules, backward} {
			if got := prefixesOf(Policy{vouched(rules...)}.For(must.Get(ref.Parse(c.reference))).Rules); got != c.want {
				t.Errorf("%s: got %q, want %q", c.reference, got, c.want)
			}
		}
	}
}

func TestALayoutAnswersForBothEndsOfALink(t *testing.T) {
	dir := must.Get(filepath.EvalSymlinks(t.TempDir()))
	target, link := filepath.Join(dir, "a-store"), filepath.Join(dir, "b-link")
	if err := os.Mkdir(target, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	policy := Policy{vouched(unsignedUnder("oci:"+link), signedUnder("oci:"+target))}
	if got, want := prefixesOf(policy.For(ref.Reference{Layout: link}).Rules), "oci:"+target+" oci:"+link; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachLevelGivesItsOwnRule(t *testing.T) {
	policy := Policy{vouched(signedUnder("ghcr.io/acme")), vouched(signedUnder("quay.io")), tightening(unsignedRule)}
	policy = policy.With(Rule{}, "no flags").With(unsignedUnder("quay.io"), "the flags")
	want := []Applied{
		{Rule: signedUnder("ghcr.io/acme"), Scope: User, Source: "trust.toml"},
		{Rule: unsignedRule, Scope: Project, Source: "plugship-trust.toml", OnlyTightens: true},
		{Rule: unsignedRule, Scope: Request, Source: "the flags"},
	}
	if got := policy.For(reviewer).Rules; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := policy.Without(Project).For(reviewer).Rules; !reflect.DeepEqual(got, []Applied{want[0], want[2]}) {
		t.Errorf("without the project, got %+v", got)
	}
	if got := (Policy{}).With(Rule{Reject: true}, "the flags"); len(got) != 1 {
		t.Errorf("a request's rejection gave %+v", got)
	}
	if got := policy.For(must.Get(ref.Parse("oci:/srv/store//ghcr.io/acme/x:1.0.0"))).Repository; got != "ghcr.io/acme/x" {
		t.Errorf("the repository to trust is %q", got)
	}
}

func TestNaming(t *testing.T) {
	policy := Policy{
		vouched(trusting(alice), signedUnder("ghcr.io/acme"), unsignedUnder("ghcr.io/acme/lab"), rejectedUnder("quay.io")),
		tightening(signedUnder("ghcr.io/acme/reviewer")),
	}
	for reference, want := range map[string]string{
		"ghcr.io/acme/reviewer":          "ghcr.io/acme ghcr.io/acme/reviewer",
		"ghcr.io/acme/other":             "ghcr.io/acme",
		"oci:/srv/store//ghcr.io/acme/x": "ghcr.io/acme",
		"ghcr.io/acme/lab/x":             "",
		"ghcr.io/other/x":                "",
		"quay.io/x":                      "quay.io",
	} {
		if got := prefixesOf(policy.Naming(must.Get(ref.Parse(reference)))); got != want {
			t.Errorf("%s: got %q, want %q", reference, got, want)
		}
	}
}

func TestLoadingARule(t *testing.T) {
	signers := []Signer{{GitHub: "acme/tools"}}
	for _, c := range []struct {
		rule  Rule
		loads bool
	}{
		{Rule{}, true},
		{Rule{Reject: true}, true},
		{Rule{AllowUnsigned: true}, true},
		{Rule{Signers: signers}, true},
		{Rule{Reject: true, AllowUnsigned: true}, false},
		{Rule{Reject: true, Signers: signers}, false},
		{Rule{AllowUnsigned: true, Signers: signers}, false},
		{Rule{Signers: []Signer{signers[0], {}}}, false},
	} {
		if _, err := c.rule.Load(""); (err == nil) != c.loads {
			t.Errorf("%#v: got %v", c.rule, err)
		}
	}
}

func TestLoadingASigner(t *testing.T) {
	key, _ := keyed(t)
	dir := testplugin.Dir(t, map[string]string{"acme.pub": key.Key, "notes.txt": "no key"})
	for _, s := range []Signer{
		{Identity: "alice@acme.example", Issuer: someIssuer},
		{IdentityPattern: ".*", Issuer: someIssuer},
		{GitHub: "acme/tools.js"},
		alice.Signer(),
	} {
		if got, err := s.Load(dir); err != nil || got != s {
			t.Errorf("%#v: got %#v, %v", s, got, err)
		}
	}
	for _, s := range []Signer{
		key,
		{Key: "\n  " + strings.ReplaceAll(key.Key, "\n", "\n\t ")},
		{KeyFile: "acme.pub"},
		{KeyFile: filepath.Join(dir, "acme.pub")},
	} {
		given := Rule{Signers: []Signer{s}}
		if got, err := given.Load(dir); err != nil || got.Signers[0] != key || given.Signers[0] != s {
			t.Errorf("%#v: got %#v, %v", s, got, err)
		}
	}
	for s, says := range map[Signer]string{
		{}:                                    "exactly one",
		{Issuer: someIssuer}:                  "exactly one",
		{Key: key.Key, KeyFile: "acme.pub"}:   "exactly one",
		{Key: key.Key, GitHub: "acme/tools"}:  "exactly one",
		{Identity: "a", IdentityPattern: "a"}: "exactly one",
		{Identity: "alice@acme.example"}:      "go together",
		{IdentityPattern: ".*"}:               "go together",
		{GitHub: "a/b", Issuer: someIssuer}:   "go together",
		{GitHub: "acme"}:                      "OWNER/REPO",
		{GitHub: "https://github.com/a/b"}:    "OWNER/REPO",
		{IdentityPattern: "(", Issuer: "i"}:   "identity pattern:",
		{KeyFile: "awskms:///alias/release"}:  "KMS key",
		{KeyFile: "absent.pub"}:               "absent.pub",
		{KeyFile: "notes.txt"}:                "notes.txt is not a public key",
		{Key: "no key"}:                       "not a public key",
		{KeyFile: testplugin.KeyFile(t)}:      "is a private key",
	} {
		if _, err := s.Load(dir); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%#v: got %v, want %q", s, err, says)
		}
	}
}

func TestWhomASignerMatches(t *testing.T) {
	key, _ := keyed(t)
	named := Signer{Identity: alice.Subject, Issuer: someIssuer}
	pattern := Signer{IdentityPattern: `.*@acme\.example`, Issuer: someIssuer}
	elsewhere := Identity{Subject: alice.Subject, Issuer: "https://other.example"}
	for _, c := range []struct {
		signer Signer
		id     Identity
		want   bool
	}{
		{key, Identity{Key: key.Fingerprint()}, true},
		{key, someKey, false},
		{key, alice, false},
		{named, alice, true},
		{named, bob, false},
		{named, elsewhere, false},
		{named, someKey, false},
		{named, Identity{Issuer: someIssuer}, false},
		{pattern, bob, true},
		{pattern, carol, false},
		{pattern, elsewhere, false},
		{Signer{IdentityPattern: "(", Issuer: someIssuer}, alice, false},
		{workflowAt("tags/v1").Signer(), workflowAt("tags/v2"), false},
		{Identity{}.Signer(), Identity{}, false},
	} {
		if c.signer.Matches(c.id) != c.want {
			t.Errorf("%v and %v: want %v", c.signer, c.id, c.want)
		}
	}
}

func TestPublishers(t *testing.T) {
	first := workflowAt("tags/v1")
	otherCaller, otherIssuer, otherFile := first, first, first
	otherCaller.Source = "https://github.com/other/caller"
	otherIssuer.Issuer = someIssuer
	otherFile.Subject = strings.Replace(first.Subject, "release.yml", "test.yml", 1)
	for id, same := range map[Identity]bool{
		first:                         true,
		workflowAt("tags/plugins/v2"): true,
		workflowAt("heads/main"):      false,
		workflowAt("pull/1/merge"):    false,
		otherCaller:                   false,
		otherIssuer:                   false,
		otherFile:                     false,
	} {
		if SharePublisher([]Identity{alice, first}, []Identity{bob, id}) != same {
			t.Errorf("%+v: want %v", id, same)
		}
	}
	for _, id := range []Identity{alice, someKey, workflowAt("heads/main")} {
		if id.Publisher() != id {
			t.Errorf("%v became %v", id, id.Publisher())
		}
	}
	if SharePublisher(nil, nil) {
		t.Error("two unsigned releases share a publisher")
	}
}
