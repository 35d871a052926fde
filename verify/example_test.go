package verify_test

import (
	"fmt"

	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

func ExamplePolicy_For() {
	policy := verify.Policy{{Scope: verify.User, Source: "trust.toml", Rules: []verify.Rule{
		{Prefix: verify.Everything, Reject: true},
		{Prefix: "ghcr.io/acme", Signers: []verify.Signer{{GitHub: "acme/tools"}}},
	}}}
	for _, repository := range []string{"ghcr.io/acme/reviewer", "ghcr.io/acme-x/reviewer"} {
		r, _ := ref.Parse(repository)
		fmt.Println(repository+":", policy.For(r).Rules[0].Rule)
	}
	// Output:
	// ghcr.io/acme/reviewer: release workflows of github.com/acme/tools
	// ghcr.io/acme-x/reviewer: reject
}

func ExampleDemand_Decide() {
	signer := verify.Identity{Subject: "release@example.com", Issuer: "https://id.example.com"}
	rule := verify.Rule{Signers: []verify.Signer{{Identity: signer.Subject, Issuer: signer.Issuer}}}
	reviewer, _ := ref.Parse("ghcr.io/acme/reviewer")
	demand := verify.Policy{}.With(rule, "the example").For(reviewer)

	// Examine gives such evidence, from the signatures that a registry holds.
	evidence := verify.Evidence{Statements: []verify.Statement{{Type: verify.SignatureType, Signer: signer, Verified: true}}}
	verdict, err := demand.Decide(evidence)
	fmt.Println(verdict.Signers(), err)
	// Output: [release@example.com (https://id.example.com)] <nil>
}
