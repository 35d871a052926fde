package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

const (
	allowsAll  = "[[rule]]\nprefix = '*'\nallow_unsigned = true\n"
	allowsAcme = "[[rule]]\nprefix = 'ghcr.io/acme'\nallow_unsigned = true\n"
	wantsAcme  = "[[rule]]\nprefix = 'ghcr.io/acme'\n[[rule.signer]]\ngithub = 'acme/tools'\n"
)

func admitsUnsigned(policy verify.Policy, r ref.Reference) bool {
	_, err := policy.For(r).Decide(verify.Evidence{Digests: []digest.Digest{digest.FromString("release")}})
	return err == nil
}

func FuzzPolicy(f *testing.F) {
	for _, seed := range []string{
		"",
		allowsAll,
		"version = 1\n" + wantsAcme + "[[deny]]\nidentity = 'former@acme.example'\n",
		"[[rule]]\nprefix = '*'\n",
		"[[rule]]\nprefix = '*'\nsigner = []\n",
		"[[rule]]\nprefix = '*'\n[[rule.signer]]\n",
		"[[rule]]\nprefix = '*'\nallow_unsigned = false\nreject = false\n",
		"[[rule]]\nprefix = '*'\nallow_unsigned = 1\n",
		"[[rule]]\nprefix = '*'\nallow_unsigned = 'false'\n",
		"[[rule]]\nprefix = 'oci:/srv/store'\nsigner = [{identity_pattern = '.*', issuer = 'i'}]\n",
		"rule = [{prefix = 'localhost:5000/*', signer = [{identity = 'a@b.example', issuer = 'i'}]}]\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		// A key_file would be read from this machine's disk.
		if strings.Contains(strings.ToLower(document), "key_file") {
			return
		}
		level, err := trustFile{"trust.toml", verify.User}.parse([]byte(document))
		if err != nil || strings.Contains(document, "true") {
			return
		}
		places := []ref.Reference{{Registry: "ghcr.io", Repository: "acme/reviewer"}, {Layout: "/srv/store"}}
		for _, rule := range level.Rules {
			if place, err := ref.ParsePrefix(rule.Prefix); err == nil {
				places = append(places, place)
			}
		}
		for _, place := range places {
			if admitsUnsigned(verify.Policy{level}, place) {
				t.Errorf("%s is admitted unsigned", place)
			}
		}
	})
}

// A checkout is a project's folder, on a machine of its own.
type checkout struct {
	t        *testing.T
	settings *Settings
	dir      string
}

func newCheckout(t *testing.T, rules string) checkout {
	dir := must.Get(filepath.EvalSymlinks(t.TempDir()))
	folders := Folders{Cache: t.TempDir(), Config: t.TempDir(), SystemConfig: t.TempDir(), Data: t.TempDir()}
	c := checkout{t, must.Get(New(Options{Folders: folders, Dir: dir})), dir}
	c.receive(rules)
	return c
}

func (c checkout) write(dir, name, content string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
		c.t.Fatal(err)
	}
}

// receive changes the checkout's rules as a git pull would.
func (c checkout) receive(rules string) { c.write(c.dir, ProjectTrustFile, rules) }

func (c checkout) trust() Trust { return must.Get(c.settings.Trust(c.t.Context(), c.dir)) }

func (c checkout) approve() {
	if err := c.settings.Approve(c.trust().Approved().Approval); err != nil {
		c.t.Fatal(err)
	}
}

func (c checkout) addRule(prefix string) *PolicyChange {
	return must.Get(c.settings.AddRule(c.t.Context(), verify.Project, verify.Rule{Prefix: prefix, AllowUnsigned: true}))
}

var reviewer = ref.Reference{Registry: "ghcr.io", Repository: "acme/reviewer"}

func (c checkout) wantAdmitted(when string, want bool) {
	c.t.Helper()
	if admitsUnsigned(c.trust().Policy, reviewer) != want {
		c.t.Errorf("%s: want admitted to be %v", when, want)
	}
}

func TestACheckoutsRulesAdmitOnlyAsTheyWereApproved(t *testing.T) {
	c := newCheckout(t, allowsAcme)
	c.wantAdmitted("as it was cloned", false)

	cloned := c.trust()
	if !admitsUnsigned(cloned.Approved().Policy, reviewer) || admitsUnsigned(cloned.Policy, reviewer) {
		t.Error("Approved must admit, and leave its receiver as it was")
	}
	c.approve()
	c.wantAdmitted("once approved", true)
	if admitsUnsigned(must.Get(c.settings.Trust(t.Context(), "")).Policy, reviewer) {
		t.Error("its rules count outside it")
	}
	other := checkout{t, c.settings, t.TempDir()}
	other.receive(allowsAcme)
	other.wantAdmitted("in another checkout with the same rules", false)

	c.receive("# A comment.\r\n" + strings.ReplaceAll(allowsAcme, "'", `"`))
	c.wantAdmitted("with the same rules, saved otherwise", true)
	c.receive(allowsAcme + "[[deny]]\nidentity = 'former@acme.example'\n")
	c.wantAdmitted("with someone else's denial, which could excuse a step back", false)
	c.receive(allowsAll)
	c.wantAdmitted("after someone else's edit", false)
	c.approve()
	c.wantAdmitted("approved again", true)

	c.receive("")
	c.approve()
	c.receive(allowsAll)
	c.wantAdmitted("brought back after their removal was approved", false)
}

func TestACheckoutTightensAtOnceAndNeverLoosens(t *testing.T) {
	c := newCheckout(t, "")
	c.write(c.settings.Config, "trust.toml", allowsAll)
	c.wantAdmitted("under the user's rule", true)
	c.receive(wantsAcme)
	c.wantAdmitted("under a stricter rule that is not approved", false)
	c.receive("[[deny]]\ndigest = '" + digest.FromString("release").String() + "'\n")
	c.wantAdmitted("under a denial that is not approved", false)

	c.receive(allowsAll)
	c.approve()
	c.write(c.settings.SystemConfig, "trust.toml", wantsAcme)
	c.wantAdmitted("under the system's stricter rule", false)
}

func TestApprovingNoRulesApprovesNoLaterOnes(t *testing.T) {
	c := newCheckout(t, "")
	c.write(c.settings.Config, "trust.toml", allowsAll)
	c.approve()
	c.write(c.settings.Config, "trust.toml", "")
	c.receive(allowsAll)
	c.wantAdmitted("under rules that were once the user's own", false)
}

func TestAPolicyFileWithAMistakeIsNotSkipped(t *testing.T) {
	c := newCheckout(t, "[[rule]]\nprefix = '*'\nrejects = true\n")
	if _, err := c.settings.Trust(t.Context(), c.dir); err == nil || !strings.Contains(err.Error(), "rejects") {
		t.Errorf("got %v", err)
	}
}

func TestWithNoHomeTheWorkingFolderSetsNoPolicy(t *testing.T) {
	c := newCheckout(t, allowsAll)
	c.write(c.dir, "trust.toml", allowsAll)
	c.settings.Config, c.settings.Data = "", ""
	t.Chdir(c.dir)
	if policy := must.Get(c.settings.Trust(t.Context(), "")).Policy; len(policy) > 0 {
		t.Errorf("got %+v", policy)
	}
}

func TestTheUsersOwnEditApprovesNobodyElses(t *testing.T) {
	c := newCheckout(t, "")
	if c.addRule("ghcr.io/acme").Level.OnlyTightens {
		t.Error("the user's first rule is said to only tighten")
	}
	c.wantAdmitted("after the user's first rule", true)
	c.addRule("quay.io")
	c.wantAdmitted("after the user's second rule", true)

	c.receive(allowsAll)
	if !c.addRule("quay.io").Level.OnlyTightens {
		t.Error("someone else's rules are said to admit")
	}
	c.wantAdmitted("after the user's edit of someone else's rules", false)
}

func TestApprovingACheckoutsKeyFileApprovesThatKey(t *testing.T) {
	c := newCheckout(t, "[[rule]]\nprefix = '*'\n[[rule.signer]]\nkey_file = 'team.pub'\n")
	replaceKey := func() {
		key := must.Get(verify.OpenKey(t.Context(), testplugin.KeyFile(t), nil))
		c.write(c.dir, "team.pub", must.Get(key.Signer(t.Context())).Key)
	}
	replaceKey()
	c.approve()
	if !c.trust().Policy.For(reviewer).CanAdmit() {
		t.Error("the approved key admits nothing")
	}
	replaceKey()
	if c.trust().Policy.For(reviewer).CanAdmit() {
		t.Error("another key in the same file is approved too")
	}
}
