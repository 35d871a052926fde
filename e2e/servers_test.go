//go:build outside

package e2e

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/crypto/bcrypt"

	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/testplugin"
	"github.com/plugship/plugship/internal/testregistry"
)

// emptyRoot keeps cosign from fetching the public Sigstore's.
const emptyRoot = `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`

var base64url = base64.RawURLEncoding.EncodeToString

// jwt signs claims with RS256.
func jwt(key *rsa.PrivateKey, header, claims string) string {
	signed := base64url([]byte(`{"alg":"RS256","typ":"JWT",`+header+`}`)) + "." + base64url([]byte(claims))
	sum := sha256.Sum256([]byte(signed))
	return signed + "." + base64url(must.Get(rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])))
}

// A sigstore is Fulcio, a timestamp authority and Rekor, with a small OIDC issuer.
type sigstore struct {
	dir, issuer string
	key         *rsa.PrivateKey
}

func (s *sigstore) token(email string) string {
	return jwt(s.key, `"kid":"test"`, fmt.Sprintf(`{"iss":%q,"aud":"sigstore","sub":%q,"email":%[2]q,"email_verified":true,"iat":%d,"exp":%d}`,
		s.issuer, email, time.Now().Unix(), time.Now().Add(time.Hour).Unix()))
}

// ServeHTTP is the issuer, and also GitHub Actions' token service.
func (s *sigstore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.URL.Path == "/.well-known/openid-configuration":
		fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":"%[1]s/keys","id_token_signing_alg_values_supported":["RS256"]}`, s.issuer)
	case r.URL.Path == "/keys":
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"test","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, base64url(s.key.N.Bytes()))
	case r.URL.RequestURI() == "/actions?api-version=2&audience=sigstore" && r.Header.Get("Authorization") == "Bearer job":
		fmt.Fprintf(w, `{"value":%q}`, s.token("actions@example.com"))
	default:
		http.NotFound(w, r)
	}
}

func startSigstore(t *testing.T) *sigstore {
	s := &sigstore{key: must.Get(rsa.GenerateKey(rand.Reader, 2048))}
	s.issuer = "http://" + testregistry.Serve(t, s)
	logPublic, logPrivate, _ := ed25519.GenerateKey(nil)
	s.dir = testplugin.Dir(t, map[string]string{
		"fulcio.yaml": fmt.Sprintf("oidc-issuers:\n  %s: {issuer-url: %[1]q, client-id: sigstore, type: email}\n", s.issuer),
		"rekor.pem":   string(must.Get(cryptoutils.MarshalPrivateKeyToPEM(logPrivate))),
		"rekor.pub":   string(must.Get(cryptoutils.MarshalPublicKeyToPEM(logPublic))),
		"empty.json":  emptyRoot,
	})
	// The network is the tests' own, so the ports are free.
	const fulcio, clock, log = "http://127.0.0.1:7101", "http://127.0.0.1:7102/api/v1/timestamp", "http://localhost:7103"
	start(t, s.dir, "127.0.0.1:7101", strings.Fields("fulcio serve --ca ephemeralca --ct-log-url= --config-path fulcio.yaml --host 127.0.0.1 --port 7101 --grpc-host 127.0.0.1 --grpc-port 7111 --metrics-port 7121")...)
	start(t, s.dir, "127.0.0.1:7102", strings.Fields("timestamp-server serve --host 127.0.0.1 --port 7102 --timestamp-signer memory --disable-ntp-monitoring")...)
	start(t, s.dir, "127.0.0.1:7103", strings.Fields("posix serve --storage-dir tiles --signer-filepath rekor.pem --hostname localhost --http-port 7103 --grpc-port 7113 --http-metrics-port 7123 --checkpoint-interval 1s")...)
	if err := testplugin.WriteFiles(s.dir, map[string]string{"fulcio.pem": get(fulcio + "/api/v1/rootCert"), "clock.pem": get(clock + "/certchain")}); err != nil {
		t.Fatal(err)
	}
	const since = ",start-time=2020-01-01T00:00:00Z"
	authorities := "trusted-root create --fulcio url=" + fulcio + ",certificate-chain=fulcio.pem --tsa url=" + clock + ",certificate-chain=clock.pem"
	services := "signing-config create --fulcio url=" + fulcio + ",api-version=1,operator=test" + since + " --tsa url=" + clock + ",api-version=1,operator=test" + since + " --tsa-config ANY"
	for _, args := range []string{
		authorities + " --out root-without-log.json",
		authorities + " --out root.json --rekor url=" + log + ",public-key=rekor.pub,origin=localhost" + since,
		strings.Replace(authorities, "fulcio.pem", "clock.pem", 1) + " --out root-of-others.json",
		services + " --out signing-without-log.json",
		services + " --out signing.json --rekor-config ANY --rekor url=" + log + ",api-version=2,operator=test" + since,
		"signing-config create --out none.json",
	} {
		cmd := exec.Command("cosign", strings.Fields(args)...)
		cmd.Dir = s.dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	return s
}

func get(url string) string {
	response := must.Get(http.Get(url)) //nolint:bodyclose // It is closed on the next line.
	defer response.Body.Close()
	return string(must.Get(io.ReadAll(response.Body)))
}

// startSecure runs docker-registry for the user ci with the password s3cret. It
// writes its certificate and key to dir as KIND.pem and KIND.key. The kind is htpasswd or mutual, both with TLS, or token.
func startSecure(t *testing.T, dir, kind string) string {
	key := must.Get(rsa.GenerateKey(rand.Reader, 2048))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = kind
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	if err := testplugin.WriteFiles(dir, map[string]string{
		kind + ".pem": string(cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, der)),
		kind + ".key": string(must.Get(cryptoutils.MarshalPrivateKeyToPEM(key))),
		"htpasswd":    "ci:" + string(must.Get(bcrypt.GenerateFromPassword([]byte("s3cret"), bcrypt.MinCost))),
	}); err != nil {
		t.Fatal(err)
	}
	tokens := testregistry.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ci" || password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var access []string
		for _, scope := range r.URL.Query()["scope"] {
			parts := strings.Split(scope, ":")
			access = append(access, fmt.Sprintf(`{"type":%q,"name":%q,"actions":["%s"]}`, parts[0], parts[1], strings.ReplaceAll(parts[2], ",", `","`)))
		}
		claims := fmt.Sprintf(`{"iss":"test","aud":"test","sub":"ci","exp":%d,"access":[%s]}`, time.Now().Add(time.Minute).Unix(), strings.Join(access, ","))
		fmt.Fprintf(w, `{"token":%q}`, jwt(key, fmt.Sprintf(`"x5c":[%q]`, base64.StdEncoding.EncodeToString(der)), claims))
	}))
	pem := dir + "/" + kind + ".pem"
	tls := fmt.Sprintf("  tls:\n    certificate: %s\n    key: %s/%s.key\n", pem, dir, kind)
	return testregistry.Distribution(t, map[string]string{
		"htpasswd": tls + "auth: {htpasswd: {realm: test, path: " + dir + "/htpasswd}}",
		"mutual":   tls + "    clientcas: [" + pem + "]",
		"token":    "auth: {token: {realm: 'http://" + tokens + "', service: test, issuer: test, rootcertbundle: " + pem + "}}",
	}[kind])
}
