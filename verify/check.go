package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// A Check holds signatures against a demand.
type Check struct {
	Demand Demand
	Digest digest.Digest
	// Root is called only when a certificate names a signer that some rule wants.
	Root RootSource
	// Fits, if set, says why a valid signature's claim does not answer the request.
	Fits func(Claim) error
}

// A Decision says how one rule was met. Where it allows unsigned plugins, it has no signature.
type Decision struct {
	Applied
	Signer    Identity      `json:"signer,omitzero"`
	Signature digest.Digest `json:"signature,omitempty"` // of the manifest that holds it
}

// A Verdict is a check that passed.
type Verdict struct {
	Decisions []Decision
	// Accepted is every signature that is valid, fits, and is by a signer of some rule.
	Accepted []Signature
}

// Signers lists who made the accepted signatures.
func (v Verdict) Signers() []Identity {
	signers := []Identity{}
	for _, s := range v.Accepted {
		if !slices.Contains(signers, s.Signer) {
			signers = append(signers, s.Signer)
		}
	}
	return signers
}

// Run passes if every rule is met. A refusal matches the error kind for untrusted
// content, and says who did sign. Any other error means "could not check".
func (c Check) Run(signatures []Signature) (Verdict, error) {
	var verdict Verdict
	if err := c.Demand.Admit(c.Digest); err != nil {
		return verdict, err
	}
	var refusal refusal
	var unchecked error
	for _, s := range signatures {
		switch err := c.examine(&s); {
		case err == nil:
			verdict.Accepted = append(verdict.Accepted, s)
		case errors.Is(err, errStranger):
			refusal.strangers = append(refusal.strangers, s.Signer)
		case errors.Is(err, errNoRoot):
			unchecked = err
		default:
			refusal.denied = refusal.denied || errors.Is(err, ErrDenied)
			refusal.problems = append(refusal.problems, fmt.Sprintf("signature %.19s does not count: %s", s.Manifest, text.Line(err.Error())))
		}
	}
	for _, applied := range c.Demand.Rules {
		decision := Decision{Applied: applied}
		if at := slices.IndexFunc(verdict.Accepted, func(s Signature) bool { return applied.Rule.Trusts(s.Signer) }); at >= 0 {
			decision.Signer, decision.Signature = verdict.Accepted[at].Signer, verdict.Accepted[at].Manifest
		} else if !applied.Rule.AllowUnsigned || refusal.denied && len(verdict.Accepted) == 0 {
			refusal.strangers = append(refusal.strangers, verdict.Signers()...)
			return verdict, cmp.Or(unchecked, refusal.explain(c.Demand, &applied))
		}
		verdict.Decisions = append(verdict.Decisions, decision)
	}
	if len(c.Demand.Rules) == 0 {
		return verdict, refusal.explain(c.Demand, nil)
	}
	return verdict, nil
}

// ErrDenied marks a refusal that a denied signer caused.
var ErrDenied = errors.New("is denied")

var (
	errStranger = errors.New("no rule names its signer")
	errNoRoot   = errors.New("could not check a keyless signature")
)

// examine says why a signature does not count. If it does, its Signer is a verified one.
func (c Check) examine(s *Signature) (err error) {
	defer func() {
		if recover() != nil { // as in ParseSignature
			err = errors.New("it is malformed")
		}
	}()
	if s.Unreadable != nil {
		return fmt.Errorf("it cannot be read: %w", s.Unreadable)
	}
	if s.Claim, _, err = s.claim(c.Digest); err != nil {
		return err
	}
	if s.Signer.Subject != "" {
		err = c.verifyKeyless(*s)
	} else {
		err = c.verifyKeyed(s)
	}
	if source := c.Demand.denies(s.Signer); source != "" {
		return fmt.Errorf("its signer, %s, %w in %s", s.Signer, ErrDenied, source)
	} else if err != nil || c.Fits == nil {
		return err
	}
	return c.Fits(s.Claim)
}

// verifyKeyed tries every trusted key, since a bundle's hint is only a hint.
func (c Check) verifyKeyed(s *Signature) error {
	outcome := errStranger
	for _, applied := range c.Demand.Rules {
		for _, signer := range applied.Rule.Signers {
			key, err := signer.readKey("")
			if err != nil {
				continue
			}
			verifier, err := signature.LoadDefaultVerifier(key)
			if err != nil {
				return err
			}
			material := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
				return root.NewExpiringKey(verifier, time.Time{}, time.Time{}), nil
			})
			if c.verify(*s, material, sigstore.WithKey(), sigstore.WithNoObserverTimestamps()) == nil {
				s.Signer = Identity{Key: fingerprint(key)}
				return nil
			} else if s.Signer.Key == fingerprint(key) {
				outcome = errors.New("it names a key that you trust, but that key did not make it")
			}
		}
	}
	return outcome
}

func (c Check) verifyKeyless(s Signature) error {
	if !slices.ContainsFunc(c.Demand.Rules, func(a Applied) bool { return a.Rule.Trusts(s.Signer) }) {
		return errStranger
	} else if c.Root == nil {
		return fmt.Errorf("%w: there is no trust root", errNoRoot)
	}
	material, err := c.Root()
	if err != nil {
		return fmt.Errorf("%w: %w", errNoRoot, err)
	}
	// The identity was matched above, on the very certificate that is verified here.
	if err := c.verify(s, material, sigstore.WithoutIdentitiesUnsafe(), evidence(material)...); err != nil {
		return fmt.Errorf("it names %s, but does not hold under the trust root: %w", s.Signer, err)
	}
	return nil
}

// evidence demands proof from every kind of service that the trust root has. The time may be signed by an authority or by the log.
func evidence(material root.TrustedMaterial) []sigstore.VerifierOption {
	wanted := []sigstore.VerifierOption{sigstore.WithObserverTimestamps(1)}
	if len(material.RekorLogs()) > 0 {
		wanted = append(wanted, sigstore.WithTransparencyLog(1))
	}
	if len(material.CTLogs()) > 0 {
		wanted = append(wanted, sigstore.WithSignedCertificateTimestamps(1))
	}
	return wanted
}

func (c Check) verify(s Signature, material root.TrustedMaterial, who sigstore.PolicyOption, evidence ...sigstore.VerifierOption) error {
	_, covered, err := s.claim(c.Digest)
	verifier, badOptions := sigstore.NewVerifier(material, evidence...)
	if err := cmp.Or(err, badOptions); err != nil {
		return err
	}
	_, err = verifier.Verify(s.entity, sigstore.NewPolicy(covered, who))
	return err
}

// A refusal gathers what was found in place of a good signature.
type refusal struct {
	strangers []Identity
	problems  []string
	denied    bool
}

// explain gives the error for a rule that is not met, or for there being no rule.
func (r refusal) explain(demand Demand, unmet *Applied) error {
	lines, scope := []string{"it has no signature"}, User
	if len(r.problems) > 0 {
		lines[0] = "it has no signature that holds"
	} else if len(r.strangers) > 0 {
		lines[0] = "it is signed, but not by a signer you trust"
	}
	lines = append(lines, r.problems[:min(len(r.problems), 5)]...)
	if unmet != nil && !unmet.Rule.AllowUnsigned {
		lines, scope = append(lines, fmt.Sprintf("wanted: %s, by %s", unmet.Rule, unmet)), unmet.Scope
	}
	slices.SortFunc(r.strangers, func(a, b Identity) int { return cmp.Compare(a.String(), b.String()) })
	r.strangers = slices.Compact(r.strangers)
	for _, id := range r.strangers[:min(len(r.strangers), 5)] {
		lines = append(lines, "signed by: "+id.String(), "to trust it: "+demand.trustCommand(scope)+" "+id.Flags())
	}
	switch {
	case len(r.strangers)+len(r.problems) > 0:
	case unmet == nil:
		lines = append(lines, "ask its publisher to sign it, or accept it as it is with --allow-unsigned")
	default:
		lines = append(lines, "ask its publisher to sign it; if this is a copy, make it with plugship mirror, which carries signatures")
	}
	if unmet != nil && unmet.Scope == Request && len(r.strangers) > 0 {
		lines = append(lines, "and then name that signer, or none, in "+unmet.Source)
	}
	err := fault.New(fault.Untrusted, "%s", strings.Join(lines, "\n  "))
	if r.denied {
		return fault.New(ErrDenied, "%w", err)
	}
	return err
}
