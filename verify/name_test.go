package verify_test

import (
	"testing"

	"github.com/plugship/plugship/verify"
)

func TestANameIsOneHoweverItsAccentsAreSpelled(t *testing.T) {
	composed := verify.Signer{Name: "\u00c9quipe", GitHub: "acme/old"}
	decomposed := verify.Signer{Name: "E\u0301quipe", GitHub: "acme/new"}
	if !decomposed.HasName(composed.Name) {
		t.Error("the names differ")
	}
	if _, err := (verify.Rule{Signers: []verify.Signer{composed, decomposed}}).Load(""); err == nil {
		t.Error("two signers share the name")
	}
}
