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
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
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
			return Signer{}, fmt.Errorf(
				"%s exists, and a key is never overwritten; move it away, or choose another name", path)
		}
	}
	secret, err := password()
	if err != nil {
		return Signer{}, err
	}
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), passwordFunc(secret))
	if err != nil {
		return Signer{}, err
	}
	ownerOnly := atomicfile.Options{Mode: 0o600, Exclusive: true}
	if err := atomicfile.WriteFile(prefix+".key", private, ownerOnly); err != nil {
		return Signer{}, err
	}
	return Signer{Key: string(public)}, atomicfile.WriteFile(prefix+".pub", public, atomicfile.Options{Exclusive: true})
}

// passwordFunc never gives nil, which would leave a key unencrypted, in a form that cosign does not read.
func passwordFunc(secret []byte) cryptoutils.PassFunc {
	return cryptoutils.StaticPasswordFunc(append([]byte{}, secret...))
}

var kmsScheme = lazy.Regexp(`^[a-z][a-z0-9-]+://`)

// IsKMS reports a key that is named as SCHEME://…, and not by a file.
func IsKMS(key string) bool { return kmsScheme().MatchString(key) }

// OpenKey opens a key file, the key in a variable (env://NAME), or a KMS key
// (SCHEME://…, through the program sigstore-kms-SCHEME). It asks for the password
// at once, and unlocks the key in the background, since that is slow by design.
func OpenKey(ctx context.Context, name string, password func() ([]byte, error)) (*Key, error) {
	if IsKMS(name) && !strings.HasPrefix(name, envScheme) {
		return openKMS(ctx, name)
	}
	pem, err := readPrivateKey(name)
	if err != nil {
		return nil, err
	}
	var secret []byte
	if bytes.Contains(pem, []byte("ENCRYPTED")) && password != nil {
		if secret, err = password(); err != nil {
			return nil, err
		}
	}
	key := &Key{pair: sync.OnceValues(func() (sign.Keypair, error) { return unlock(name, pem, secret) })}
	go key.pair() //nolint:errcheck // Whoever needs the key gets the error.
	return key, nil
}

const envScheme = "env://"

func readPrivateKey(name string) (pem []byte, err error) {
	variable, inEnvironment := strings.CutPrefix(name, envScheme)
	switch {
	case inEnvironment:
		pem = []byte(os.Getenv(variable))
	case strings.Contains(name, "-----"):
		return nil, fault.New(fault.Usage, "a key is named by its file or as env://VARIABLE, not given itself")
	default:
		if pem, err = text.ReadFile(name); err != nil {
			return nil, fmt.Errorf("signing key: %w", err)
		}
	}
	if !bytes.Contains(pem, []byte("PRIVATE KEY")) {
		return nil, fault.New(fault.Invalid,
			"%s holds no private key; signing takes one such as cosign.key, which plugship keygen makes", name)
	}
	return pem, nil
}

func unlock(name string, pem, secret []byte) (sign.Keypair, error) {
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(unindent(pem), passwordFunc(secret))
	// The library has no error value for a wrong password, so only its text can tell.
	if err != nil && strings.Contains(err.Error(), "decryption failed") {
		return nil, fmt.Errorf("cannot unlock %s: the password is wrong; it comes from COSIGN_PASSWORD or a prompt",
			name)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s is damaged, or is no key in PEM form: %w", name, err)
	}
	signer, err := signature.LoadDefaultSigner(private)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return newKeypair(signer)
}

func openKMS(ctx context.Context, name string) (*Key, error) {
	scheme, _, _ := strings.Cut(name, "://")
	if _, err := exec.LookPath("sigstore-kms-" + scheme); err != nil {
		return nil, fmt.Errorf("a %s:// key needs the program sigstore-kms-%[1]s on PATH", scheme)
	}
	signer, err := kms.Get(ctx, name, crypto.SHA256)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	pair, err := newKeypair(signer)
	if err != nil {
		return nil, err
	}
	return &Key{pair: func() (sign.Keypair, error) { return pair, nil }}, nil
}

// Signer is whom to trust in order to accept this key's signatures.
func (k *Key) Signer(ctx context.Context) (Signer, error) {
	pair, err := k.pair()
	if err != nil {
		return Signer{}, err
	}
	if k.keyless != nil {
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
	payload, err := claim.payload()
	if err != nil {
		return nil, err
	}
	var opts sign.BundleOptions
	if k.keyless != nil {
		opts = k.keyless.options
	}
	opts.Context = ctx
	bundle, err := sign.Bundle(&sign.DSSEData{Data: payload, PayloadType: payloadType}, pair, opts)
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	return protojson.Marshal(bundle)
}

// Own gives those of the signatures on a subject that this key has made. A CI workflow has another
// identity on each git tag, and what it signed on an earlier tag is still its own.
func (k *Key) Own(ctx context.Context, subject digest.Digest, found []Signature) ([]Statement, error) {
	if len(found) == 0 {
		return nil, nil // which spares a first push the wait for the key to unlock
	}
	own, err := k.Signer(ctx)
	if err != nil {
		return nil, err
	}
	var trustRoot RootSource
	if k.keyless != nil {
		own = Signer{exactly: k.keyless.identity(), onAnyTag: true}
		trustRoot = k.keyless.root
	}
	signatures := Examine(subject, found, []Signer{own}, trustRoot).Signatures()
	return slices.DeleteFunc(signatures, func(s Statement) bool { return !s.Verified }), nil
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
	return keypair{signer: signer, public: public, details: details}, err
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

// SignData gives no hash, since a DSSE bundle has none.
func (k keypair) SignData(_ context.Context, data []byte) (signed, hash []byte, err error) {
	signed, err = k.signer.SignMessage(bytes.NewReader(data))
	return signed, nil, err
}
