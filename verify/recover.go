package verify

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/asn1"
	"math/big"
	"slices"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// recoverKeys gives the two P-256 keys under which the signature holds, and none for any other kind of key.
//
// Denials and locks know a key only by its fingerprint, and cosign's older signatures name no key
// at all. Recovery is what connects the two. It proves nothing by itself: a recovered key counts
// only if its fingerprint is one that was asked for, and the signature is then verified as usual.
func (s Signature) recoverKeys() []crypto.PublicKey {
	content, err := s.entity.SignatureContent()
	if err != nil {
		return nil
	}
	message := s.payload
	if content.EnvelopeContent() != nil {
		envelope := content.EnvelopeContent().RawEnvelope()
		payload, err := envelope.DecodeB64Payload()
		if err != nil {
			return nil
		}
		message = dsse.PAE(envelope.PayloadType, payload)
	}
	return recoverP256(sha256.Sum256(message), content.Signature())
}

// recoverP256 follows section 4.1.6 of SEC 1. The key is (s·R − z·G) / r, where z is the hash
// and R is either of the points whose x is r.
//
//nolint:staticcheck // The standard library has no other arithmetic on points, and none of this is secret.
func recoverP256(hash [sha256.Size]byte, der []byte) []crypto.PublicKey {
	curve := elliptic.P256()
	order := curve.Params().N
	var signature struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(der, &signature); err != nil {
		return nil
	}
	if signature.R.Sign() <= 0 || signature.R.Cmp(order) >= 0 {
		return nil
	}
	inverse := new(big.Int).ModInverse(signature.R, order)
	overR := func(n *big.Int) []byte {
		product := new(big.Int).Mul(n, inverse)
		return product.Mod(product, order).Bytes()
	}
	padded := func(n *big.Int) []byte { return n.FillBytes(make([]byte, 32)) }
	z := new(big.Int).SetBytes(hash[:])
	baseX, baseY := curve.ScalarBaseMult(overR(z.Neg(z)))

	var keys []crypto.PublicKey
	for _, parity := range []byte{2, 3} {
		x, y := elliptic.UnmarshalCompressed(curve, append([]byte{parity}, padded(signature.R)...))
		if x == nil {
			return nil
		}
		x, y = curve.ScalarMult(x, y, overR(signature.S))
		x, y = curve.Add(x, y, baseX, baseY)
		point := slices.Concat([]byte{4}, padded(x), padded(y))
		if key, err := ecdsa.ParseUncompressedPublicKey(curve, point); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}
