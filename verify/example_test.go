package verify_test

import (
	"fmt"

	"github.com/plugship/plugship/verify"
)

func ExamplePolicy_For() {
	policy := verify.Policy{{Scope: verify.User, Source: "trust.toml", Rules: []verify.Rule{
		{Prefix: verify.Everything, Reject: true},
		{Prefix: "ghcr.io/acme", Signers: []verify.Signer{{GitHub: "acme/tools"}}},
	}}}
	for _, repository := range []string{"ghcr.io/acme/reviewer", "ghcr.io/acme-x/reviewer"} {
		fmt.Println(repository+":", policy.For(repository).Rules[0].Rule)
	}
	// Output:
	// ghcr.io/acme/reviewer: release workflows of github.com/acme/tools
	// ghcr.io/acme-x/reviewer: reject
}
