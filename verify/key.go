package verify

import (
	"bytes"
	"context"
	"crypto"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"

	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/sign"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// A Key signs: with a key file, through a KMS, or keylessly. It is safe for concurrent use.
type Key struct {
	pair    func() (sign.Keypair, error)
	keyless *keyless
}

// GenerateKey writes a new P-256 key pair as PREFIX.key and PREFIX.pub. It never overwrites.
func GenerateKey(prefix string, password func() ([]byte, error)) (Signer, error) {
	for _, path := range []string{prefix + ".key", prefix + ".pub"} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return Signer{}, fmt.Errorf("%s exists, and a key is never overwritten; move it away, or choose another name", path)
		}
	}
	secret, err := password()
	if err != nil {
		return Signer{}, err
	}
	// A nil password would leave the key unencrypted, in a form that cosign does not read.
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc(append([]byte{}, secret...)))
	if err != nil {
		return Signer{}, err
	} else if err := atomicfile.WriteFile(prefix+".key", private, atomicfile.Options{Mode: 0o600, Exclusive: true}); err != nil {
		return Signer{}, err
	}
	return Signer{Key: string(public)}, atomicfile.WriteFile(prefix+".pub", public, atomicfile.Options{Exclusive: true})
}

var kmsScheme = lazy.Regexp(`^[a-z][a-z0-9-]+://`)

func isKMS(ref string) bool { return kmsScheme().MatchString(ref) }

// OpenKey opens a key file, the key in a variable (env://NAME), or a KMS key
// (SCHEME://…, through the program sigstore-kms-SCHEME). It asks for the password
// at once, and unlocks the key in the background, since that is slow by design.
func OpenKey(ctx context.Context, ref string, password func() ([]byte, error)) (_ *Key, err error) {
	var pem, secret []byte
	if name, inEnv := strings.CutPrefix(ref, "env://"); inEnv {
		pem = []byte(os.Getenv(name))
	} else if isKMS(ref) {
		return openKMS(ctx, ref)
	} else if strings.Contains(ref, "-----") {
		return nil, fault.New(fault.Usage, "a key is named by its file or as env://VARIABLE, not given itself")
	} else if pem, err = text.ReadFile(ref); err != nil {
		return nil, fmt.Errorf("signing key: %w", err)
	}
	if !bytes.Contains(pem, []byte("PRIVATE KEY")) {
		return nil, fault.New(fault.Invalid, "%s holds no private key; signing takes one such as cosign.key, which plugship keygen makes", ref)
	} else if bytes.Contains(pem, []byte("ENCRYPTED")) && password != nil {
		if secret, err = password(); err != nil {
			return nil, err
		}
	}
	key := &Key{pair: sync.OnceValues(func() (sign.Keypair, error) {
		private, err := cryptoutils.UnmarshalPEMToPrivateKey(unindent(pem), cryptoutils.StaticPasswordFunc(append([]byte{}, secret...)))
		if err != nil && strings.Contains(err.Error(), "decryption failed") {
			return nil, fmt.Errorf("cannot unlock %s: the password is wrong; it comes from COSIGN_PASSWORD or a prompt", ref)
		} else if err != nil {
			return nil, fault.New(fault.Invalid, "%s is damaged, or is no key in PEM form: %w", ref, err)
		}
		signer, err := signature.LoadDefaultSigner(private)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		return newKeypair(signer)
	})}
	go key.pair() //nolint:errcheck // Whoever needs the key gets the error.
	return key, nil
}

func openKMS(ctx context.Context, ref string) (*Key, error) {
	scheme, _, _ := strings.Cut(ref, "://")
	if _, err := exec.LookPath("sigstore-kms-" + scheme); err != nil {
		return nil, fmt.Errorf("a %s:// key needs the program sigstore-kms-%[1]s on PATH", scheme)
	}
	signer, err := kms.Get(ctx, ref, crypto.SHA256)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	pair, err := newKeypair(signer)
	return &Key{pair: func() (sign.Keypair, error) { return pair, nil }}, err
}

// Signer is whom to trust in order to accept this key's signatures.
func (k *Key) Signer(ctx context.Context) (Signer, error) {
	pair, err := k.pair()
	if err != nil {
		return Signer{}, err
	} else if k.keyless != nil {
		return k.keyless.signer(ctx, pair)
	}
	pem, err := pair.GetPublicKeyPem()
	return Signer{Key: pem}, err
}

// Sign makes a Sigstore bundle. Only a keyless one is entered in a log.
func (k *Key) Sign(ctx context.Context, claim Claim) ([]byte, error) {
	pair, err := k.pair()
	if err != nil {
		return nil, err
	}
	statement, err := claim.statement()
	if err != nil {
		return nil, err
	}
	var opts sign.BundleOptions
	if k.keyless != nil {
		opts = k.keyless.options
	}
	opts.Context = ctx
	bundle, err := sign.Bundle(&sign.DSSEData{Data: statement, PayloadType: payloadType}, pair, opts)
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	return protojson.Marshal(bundle)
}

// Signed finds, among signatures, one of this key's own for the digest, whose claim fits.
func (k *Key) Signed(ctx context.Context, check Check, signatures []Signature) (_ *Signature, err error) {
	if len(signatures) == 0 {
		return nil, nil
	}
	own, err := k.Signer(ctx)
	if err != nil {
		return nil, err
	} else if k.keyless != nil {
		check.Root = k.keyless.root
	}
	check.Demand = Policy{}.With(Rule{Signers: []Signer{own}}, "").For("")
	if verdict, _ := check.Run(signatures); len(verdict.Accepted) > 0 {
		return &verdict.Accepted[0], nil
	}
	return nil, nil
}

// A keypair presents a lasting key as sigstore-go wants it.
type keypair struct {
	signer  signature.Signer
	public  crypto.PublicKey
	details signature.AlgorithmDetails
}

func newKeypair(signer signature.Signer) (sign.Keypair, error) {
	public, err := signer.PublicKey()
	if err != nil {
		return nil, err
	}
	details, err := signature.GetDefaultAlgorithmDetails(public)
	return keypair{signer, public, details}, err
}

func (k keypair) GetHashAlgorithm() protocommon.HashAlgorithm { return k.details.GetProtoHashType() }
func (k keypair) GetPublicKey() crypto.PublicKey              { return k.public }

// GetKeyAlgorithm matters only to Fulcio, which never sees a lasting key.
func (k keypair) GetKeyAlgorithm() string { return "" }

func (k keypair) GetSigningAlgorithm() protocommon.PublicKeyDetails {
	return k.details.GetSignatureAlgorithm()
}

func (k keypair) GetHint() []byte {
	sum, _ := hex.DecodeString(strings.TrimPrefix(fingerprint(k.public), fingerprintPrefix))
	return base64.StdEncoding.AppendEncode(nil, sum)
}

func (k keypair) GetPublicKeyPem() (string, error) {
	pem, err := cryptoutils.MarshalPublicKeyToPEM(k.public)
	return string(pem), err
}

// SignData gives no digest, since a DSSE bundle has none.
func (k keypair) SignData(_ context.Context, data []byte) (signed, digest []byte, err error) {
	signed, err = k.signer.SignMessage(bytes.NewReader(data))
	return signed, nil, err
}
