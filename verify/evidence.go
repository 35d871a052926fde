package verify

import (
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature"
)

// A Statement is one signed thing that is attached to a release. Its type tells a signature,
// which approves the release, from an attestation or a withdrawal, which only say something of it.
type Statement struct {
	Manifest digest.Digest // that holds it
	// Type is its in-toto predicate type. It is empty if the statement is unreadable, or about something else.
	Type  string
	Claim Claim
	// Signer is who signed it, if Verified is set, and otherwise only who it says signed it.
	Signer   Identity
	Verified bool
	// PossibleKeys are the fingerprints of the keys that could have made it, where it names none.
	PossibleKeys []string
	// Err says why it does not count.
	Err error
}

// IsSignature reports a statement that approves the release.
func (s Statement) IsSignature() bool { return s.Type == SignatureType }

func (s Statement) possibleSigners() []Identity {
	signers := []Identity{s.Signer}
	for _, key := range s.PossibleKeys {
		signers = append(signers, Identity{Key: key})
	}
	return signers
}

func signersOf(statements []Statement) []Identity {
	signers := []Identity{}
	for _, s := range statements {
		if !slices.Contains(signers, s.Signer) {
			signers = append(signers, s.Signer)
		}
	}
	return signers
}

// Evidence is all that is known of who vouches for a release. It holds no policy.
type Evidence struct {
	// Digests are that of the release and, if it is an index, that of the manifest which holds the plugin.
	Digests    []digest.Digest
	Statements []Statement
	// Incomplete says why there may be statements that were not read.
	Incomplete error
	// Recorded marks evidence that is remembered from an earlier pull, and was not examined now.
	Recorded bool
}

// Recall makes evidence of signers that were examined earlier. Those that were only stated, and
// the keys that may have signed, can get a release refused and never accepted.
func Recall(digests []digest.Digest, verified, stated []Identity, possibleKeys []string) Evidence {
	e := Evidence{Digests: digests, Recorded: true}
	for _, id := range verified {
		e.Statements = append(e.Statements, Statement{Type: SignatureType, Signer: id, Verified: true})
	}
	for _, id := range stated {
		e.Statements = append(e.Statements, Statement{Type: SignatureType, Signer: id})
	}
	if len(possibleKeys) > 0 {
		e.Statements = append(e.Statements, Statement{Type: SignatureType, PossibleKeys: possibleKeys})
	}
	return e
}

// Signatures leaves out the statements of other types, and those that are not about the release.
func (e Evidence) Signatures() []Statement {
	return slices.DeleteFunc(slices.Clone(e.Statements), func(s Statement) bool { return !s.IsSignature() })
}

// Stated lists who the signatures say signed, verified or not.
func (e Evidence) Stated() []Identity { return signersOf(e.Signatures()) }

// Verified lists the signers whose signatures hold. It says nothing of whether they are trusted.
func (e Evidence) Verified() []Identity {
	return signersOf(slices.DeleteFunc(e.Signatures(), func(s Statement) bool { return !s.Verified }))
}

// PossibleKeys joins the [Statement.PossibleKeys] of the signatures.
func (e Evidence) PossibleKeys() []string {
	var keys []string
	for _, s := range e.Signatures() {
		keys = append(keys, s.PossibleKeys...)
	}
	return keys
}

var (
	errNoRoot    = errors.New("could not check a keyless signature")
	errMalformed = errors.New("it is malformed")
)

// Examine reads what each signature says of the subject, and verifies those that one of the
// candidates may have made. It asks for the trust root only if a certificate names a candidate.
func Examine(subject digest.Digest, found []Signature, candidates []Signer, trustRoot RootSource) Evidence {
	x := examiner{subject: subject, candidates: candidates, root: trustRoot}
	e := Evidence{Digests: []digest.Digest{subject}}
	for _, s := range found {
		e.Statements = append(e.Statements, x.examine(s))
	}
	return e
}

type examiner struct {
	subject    digest.Digest
	candidates []Signer
	root       RootSource
}

func (x examiner) examine(s Signature) (statement Statement) {
	// As in ParseSignature, sigstore-go may trip over a field that is missing.
	defer func() {
		if recover() != nil {
			statement = Statement{Manifest: s.Manifest, Err: errMalformed}
		}
	}()
	if s.Unreadable != nil {
		return Statement{Manifest: s.Manifest, Err: fmt.Errorf("it cannot be read: %w", s.Unreadable)}
	}
	statement, err := s.read(x.subject)
	if err != nil {
		return Statement{Manifest: s.Manifest, Err: err}
	}
	if s.signer.IsKeyless() {
		statement.Verified, statement.Err = x.verifyKeyless(s)
		return statement
	}
	key, err := x.verifyKeyed(s)
	if key != nil {
		statement.Signer = Identity{Key: fingerprint(key)}
		statement.Verified = true
		return statement
	}
	statement.Err = err
	if s.signer.Key == "" {
		for _, key := range s.recoverKeys() {
			statement.PossibleKeys = append(statement.PossibleKeys, fingerprint(key))
		}
	}
	return statement
}

// verifyKeyed gives the candidate's key that made the signature, or nil. It tries all,
// since a bundle's hint is unsigned.
func (x examiner) verifyKeyed(s Signature) (_ crypto.PublicKey, problem error) {
	for _, key := range x.keysFor(s) {
		verifier, err := signature.LoadDefaultVerifier(key)
		if err != nil {
			problem = err
			continue
		}
		material := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(verifier, time.Time{}, time.Time{}), nil
		})
		if x.verify(s, material, sigstore.WithKey(), sigstore.WithNoObserverTimestamps()) == nil {
			return key, nil
		}
		if s.signer.Key == fingerprint(key) {
			problem = errors.New("it names a key that you trust, but that key did not make it")
		}
	}
	return nil, problem
}

// keysFor gives the candidates' keys. One that is known only by its fingerprint, as in
// a lock, is recovered from the signature.
func (x examiner) keysFor(s Signature) []crypto.PublicKey {
	var keys []crypto.PublicKey
	wanted := map[string]bool{}
	for _, candidate := range x.candidates {
		if candidate.exactly.Key != "" {
			wanted[candidate.exactly.Key] = true
		}
	}
	for _, candidate := range x.candidates {
		if key, err := candidate.readKey(""); err == nil {
			keys = append(keys, key)
			delete(wanted, fingerprint(key))
		}
	}
	if len(wanted) == 0 {
		return keys
	}
	for _, key := range s.recoverKeys() {
		if wanted[fingerprint(key)] {
			keys = append(keys, key)
		}
	}
	return keys
}

func (x examiner) verifyKeyless(s Signature) (verified bool, problem error) {
	if !slices.ContainsFunc(x.candidates, func(candidate Signer) bool { return candidate.Matches(s.signer) }) {
		return false, nil
	}
	if x.root == nil {
		return false, fmt.Errorf("%w: there is no trust root", errNoRoot)
	}
	material, err := x.root()
	if err != nil {
		return false, fmt.Errorf("%w: %w", errNoRoot, err)
	}
	// The identity was read from the very certificate that is verified here, and Decide matches it.
	if err := x.verify(s, material, sigstore.WithoutIdentitiesUnsafe(), requiredProofs(material)...); err != nil {
		return false, fmt.Errorf("it names %s, but does not hold under the trust root: %w", s.signer, err)
	}
	return true, nil
}

// requiredProofs demands proof from every kind of service that the trust root has.
// The time may be signed by a timestamp authority or by the transparency log.
func requiredProofs(material root.TrustedMaterial) []sigstore.VerifierOption {
	proofs := []sigstore.VerifierOption{sigstore.WithObserverTimestamps(1)}
	if len(material.RekorLogs()) > 0 {
		proofs = append(proofs, sigstore.WithTransparencyLog(1))
	}
	if len(material.CTLogs()) > 0 {
		proofs = append(proofs, sigstore.WithSignedCertificateTimestamps(1))
	}
	return proofs
}

func (x examiner) verify(
	s Signature, material root.TrustedMaterial, who sigstore.PolicyOption, proofs ...sigstore.VerifierOption,
) error {
	verifier, err := sigstore.NewVerifier(material, proofs...)
	if err != nil {
		return err
	}
	_, err = verifier.Verify(s.entity, sigstore.NewPolicy(s.covered(x.subject), who))
	return err
}
