package verify

import (
	"fmt"

	"golang.org/x/text/unicode/norm"

	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// signerName has no colon, comma or bracket, so that a name cannot pass for a fingerprint or for a second signer.
var signerName = lazy.Regexp(`^[\pL\pN](?:[\pL\pM\pN ._@-]{0,62}[\pL\pM\pN])?$`)

// Is reports whether two loaded signers are the same, whatever their names.
func (s Signer) Is(other Signer) bool {
	s.Name = other.Name
	return s == other
}

// HasName reports whether the signer has that name, however either spells its accents.
func (s Signer) HasName(name string) bool {
	return name != "" && norm.NFC.String(s.Name) == norm.NFC.String(name)
}

func withName(signer, name string) string {
	if name == "" {
		return signer
	}
	return signer + " (" + text.Line(name) + ")"
}

// checkNames wants a name to mean one signer, since removing the old key by its name must leave the new one.
func checkNames(signers []Signer) error {
	named := map[string]Signer{}
	for _, signer := range signers {
		name := norm.NFC.String(signer.Name)
		first, isTaken := named[name]
		if name != "" && isTaken && !first.Is(signer) {
			return fmt.Errorf("two signers are named %q; give each a name of its own", name)
		}
		named[name] = signer
	}
	return nil
}

// Names has the names that rules give to those who signed, each under its [Identity.String].
type Names map[string]string

// Label gives the identity, with its name beside it if it has one.
func (n Names) Label(id Identity) string { return withName(id.String(), n[id.String()]) }

// Names finds the identities' names, and is nil if none has one. The first rule that has a name
// gives it, so that of the system or the user comes before a checkout's.
func (d Demand) Names(identities ...Identity) Names {
	var names Names
	for _, id := range identities {
		for _, signer := range d.Signers() {
			if signer.Name == "" || !signer.Matches(id) {
				continue
			}
			if names == nil {
				names = Names{}
			}
			names[id.String()] = signer.Name
			break
		}
	}
	return names
}
