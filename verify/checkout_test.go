package verify

import (
	"errors"
	"testing"
)

func TestWhoseDenialOfASignerItIs(t *testing.T) {
	first, second := Identity{Subject: "first@acme.example"}, Identity{Subject: "second@acme.example"}
	evidence := Evidence{Statements: []Statement{{Type: SignatureType, Signer: first}, {Type: SignatureType, Signer: second}}}
	denying := func(scope Scope, ids ...Identity) Level {
		level := Level{Scope: scope}
		for _, id := range ids {
			level.Denials = append(level.Denials, Denial{Identity: id.Subject})
		}
		return level
	}
	for name, c := range map[string]struct {
		policy     Policy
		byCheckout bool
	}{
		"the user's":         {Policy{denying(User, first, second)}, false},
		"both of theirs":     {Policy{denying(User, first, second), denying(Project, first)}, false},
		"the checkout's":     {Policy{denying(Project, first)}, true},
		"one signer of each": {Policy{denying(User, first), denying(Project, second)}, true},
	} {
		_, err := c.policy.Denials().OrUnsigned().Decide(evidence)
		if !errors.Is(err, ErrDenied) || errors.Is(err, ErrDeniedByCheckout) != c.byCheckout {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
