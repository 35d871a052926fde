package mirror

import (
	"slices"
	"strings"
	"testing"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func TestProtections(t *testing.T) {
	signed := func(prefix string) verify.Rule {
		return verify.Rule{Prefix: prefix, Signers: []verify.Signer{{GitHub: "acme/tools"}}}
	}
	unsigned := func(prefix string) verify.Rule { return verify.Rule{Prefix: prefix, AllowUnsigned: true} }
	user := func(rules ...verify.Rule) verify.Policy { return verify.Policy{{Source: "user", Rules: rules}} }
	withCheckout := func(p verify.Policy, rules ...verify.Rule) verify.Policy {
		return append(slices.Clone(p), verify.Level{Source: "checkout", Rules: rules, OnlyTightens: true})
	}
	const (
		inside, acme = "registry.internal/plugins", "ghcr.io/acme"
		lookalike    = "quay.io/acme/reviewer"
		bundled      = "oci:/srv/bundle.tar//" + lookalike
	)
	for name, c := range map[string]struct {
		policy     verify.Policy
		source, to string
		want       string
	}{
		"no rules":                           {nil, lookalike, inside, ""},
		"the destination's rule":             {user(signed(inside)), lookalike, inside, inside},
		"the same, whatever the source's is": {user(signed(inside), unsigned("quay.io")), lookalike, inside, inside},
		"a destination that allows unsigned": {user(unsigned(inside)), lookalike, inside, ""},
		"a rule for a layout":                {user(signed("oci:/srv/store")), lookalike, "oci:/srv/store", "oci:/srv/store"},
		"the source's rule is not repeated":  {user(signed(acme)), acme + "/reviewer", "oci:/srv/store", ""},
		"another file's rule for the same prefix counts": {
			withCheckout(user(signed("quay.io"), unsigned("quay.io/acme")), signed("quay.io")), lookalike, "quay.io/copies", "quay.io",
		},
		"a closer rule of the same file counts": {
			withCheckout(user(signed("quay.io"), signed("quay.io/copies")), signed("quay.io")), lookalike, "quay.io/copies", "quay.io/copies",
		},

		"the path of another host's rule": {user(signed(acme), signed("ghcr.io/other")), lookalike, inside, acme},
		"the same, from a bundle":         {user(signed(acme)), bundled, inside, acme},
		"the same, with no host":          {user(signed(acme)), "oci:/srv/bundle.tar//acme/reviewer", inside, acme},
		"another path":                    {user(signed(acme)), "quay.io/other/reviewer", inside, ""},
		"a whole layout keeps the host":   {user(signed(acme)), lookalike, "oci:/srv/store", ""},
		"a prefix in a layout drops it":   {user(signed(acme)), lookalike, "oci:/srv/store//plugins", acme},
		"a whole host, for a reference":   {user(signed("ghcr.io")), lookalike, inside, ""},
		"a whole host, for a bundle":      {user(signed("ghcr.io")), bundled, inside, "ghcr.io"},

		"the user names the source":        {user(signed(acme), unsigned("quay.io")), lookalike, inside, ""},
		"the user wants everything signed": {user(signed(acme), signed("*")), lookalike, inside, ""},
		"a catch-all exception is no word": {user(signed(acme), unsigned("*")), lookalike, inside, acme},
		"nor is a name a bundle borrows":   {user(signed(acme), unsigned("quay.io")), bundled, inside, acme},
		"nor is a checkout's rule":         {withCheckout(user(signed(acme)), signed("quay.io")), lookalike, inside, acme},
		"nor a synced one's": {
			append(user(signed(acme)), verify.Level{Scope: verify.Project, Rules: []verify.Rule{unsigned("quay.io")}}), lookalike, inside, acme,
		},
		"a checkout's rule hides no other": {withCheckout(user(signed(acme)), unsigned(acme)), lookalike, inside, acme},
	} {
		source, to := must.Get(ref.Parse(c.source)), must.Get(ref.ParsePrefix(c.to))
		var got []string
		for _, applied := range protections(c.policy, c.policy.For(source), source, to, must.Get(source.In(to))) {
			got = append(got, applied.Rule.Prefix)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
