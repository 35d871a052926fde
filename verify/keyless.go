package verify

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/sign"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
)

// KeylessOptions say who signs, and through which Sigstore.
type KeylessOptions struct {
	// Token is an OIDC identity token. By default it is that of GitHub Actions,
	// or SIGSTORE_ID_TOKEN as GitLab sets it, or else what Browser gives.
	Token string
	// Browser, if set, has a person log in at an issuer.
	Browser func(issuer string) (token string, err error)
	// SigningConfig is a file that names the services of a private Sigstore. By default they are the public ones.
	SigningConfig string
	Root          RootOptions
}

type keyless struct {
	opts    KeylessOptions
	issuer  string
	fulcio  *sign.Fulcio
	options sign.BundleOptions
	root    RootSource

	mu        sync.Mutex // guards the rest, so that signatures made at once share one certificate
	leaf      *x509.Certificate
	certified Identity
}

const (
	serviceTimeout = time.Minute
	serviceRetries = 2
)

// Keyless gives a short-lived key that is certified for an OIDC identity. Each
// signature, with that identity and the repository's name, is entered in the Sigstore's log.
func Keyless(ctx context.Context, opts KeylessOptions) (*Key, error) {
	// Half a private set-up would otherwise write to the public log.
	if (opts.SigningConfig == "") != (opts.Root.File == "") {
		return nil, fault.Advise(errors.New("a signing config and a trusted root go together"),
			"give both with --signing-config and --trusted-root, or neither for the public Sigstore")
	}
	k := &keyless{opts: opts, root: opts.Root.Source()}
	if !k.hasToken() {
		return nil, fault.Advise(errors.New("keyless signing needs an identity, and there is none here"),
			"give --identity-token; on GitHub Actions grant id-token: write; "+
				"on GitLab set SIGSTORE_ID_TOKEN under id_tokens")
	}
	config, err := opts.signingConfig()
	if err != nil {
		return nil, err
	}
	if err := k.selectServices(config); err != nil {
		return nil, fmt.Errorf("the signing config: %w", err)
	}
	if k.options.TrustedRoot, err = k.root(); err != nil {
		return nil, err
	}
	pair, err := sign.NewEphemeralKeypair(nil)
	if err != nil {
		return nil, err
	}
	// The certificate is asked for now, so that a bad token stops a push before it uploads anything.
	if _, err := k.signer(ctx, pair); err != nil {
		return nil, err
	}
	return &Key{pair: func() (sign.Keypair, error) { return pair, nil }, keyless: k}, nil
}

func (o KeylessOptions) signingConfig() (*root.SigningConfig, error) {
	data, err := o.Root.read(o.SigningConfig, "signing_config.v0.2.json")
	if err != nil {
		return nil, err
	}
	config, err := root.NewSigningConfigFromJSON(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Sigstore signing config: %w", o.SigningConfig, err)
	}
	return config, nil
}

func (k *keyless) selectServices(config *root.SigningConfig) error {
	now := time.Now()
	fulcio, err := root.SelectService(config.FulcioCertificateAuthorityURLs(), sign.FulcioAPIVersions, now)
	if err != nil {
		return fmt.Errorf("no certificate authority: %w", err)
	}
	k.fulcio = sign.NewFulcio(&sign.FulcioOptions{
		BaseURL: fulcio.URL,
		Timeout: serviceTimeout,
		Retries: serviceRetries,
	})
	k.options.CertificateProvider = k

	// An issuer is needed only for a browser's log-in, which says so if there is none.
	issuer, _ := root.SelectService(config.OIDCProviderURLs(), []uint32{1}, now)
	k.issuer = issuer.URL

	if err := k.selectTimestampAuthorities(config, now); err != nil {
		return err
	}
	if err := k.selectLogs(config, now); err != nil {
		return err
	}
	if len(k.options.TimestampAuthorities) == 0 && len(k.options.TransparencyLogs) == 0 {
		return errors.New(
			"it names no log and no timestamp authority, so a signature would expire with its certificate")
	}
	return nil
}

func (k *keyless) selectTimestampAuthorities(config *root.SigningConfig, now time.Time) error {
	all := config.TimestampAuthorityURLs()
	if len(all) == 0 {
		return nil
	}
	howMany := config.TimestampAuthorityURLsConfig()
	services, err := root.SelectServices(all, howMany, sign.TimestampAuthorityAPIVersions, now)
	for _, s := range services {
		opts := &sign.TimestampAuthorityOptions{URL: s.URL, Timeout: serviceTimeout, Retries: serviceRetries}
		k.options.TimestampAuthorities = append(k.options.TimestampAuthorities, sign.NewTimestampAuthority(opts))
	}
	return err
}

func (k *keyless) selectLogs(config *root.SigningConfig, now time.Time) error {
	all := config.RekorLogURLs()
	if len(all) == 0 {
		return nil
	}
	services, err := root.SelectServices(all, config.RekorLogURLsConfig(), sign.RekorAPIVersions, now)
	for _, s := range services {
		opts := &sign.RekorOptions{
			BaseURL: s.URL,
			Version: s.MajorAPIVersion,
			Timeout: serviceTimeout,
			Retries: serviceRetries,
		}
		k.options.TransparencyLogs = append(k.options.TransparencyLogs, sign.NewRekor(opts))
	}
	return err
}

// GetCertificate gives one certificate to many signatures, for as long as it lasts.
func (k *keyless) GetCertificate(
	ctx context.Context, pair sign.Keypair, _ *sign.CertificateProviderOptions,
) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.leaf != nil && time.Until(k.leaf.NotAfter) > 2*serviceTimeout {
		return k.leaf.Raw, nil
	}
	token, err := k.token(ctx)
	if err != nil {
		return nil, fmt.Errorf("getting an identity token: %w", err)
	}
	der, err := k.fulcio.GetCertificate(ctx, pair, &sign.CertificateProviderOptions{IDToken: token})
	if err == nil {
		k.leaf, err = x509.ParseCertificate(der)
	}
	if err == nil {
		k.certified, err = certified(k.leaf)
	}
	if err != nil {
		return nil, fmt.Errorf("getting a certificate for the identity token: %w", err)
	}
	return der, nil
}

func (k *keyless) signer(ctx context.Context, pair sign.Keypair) (Signer, error) {
	if _, err := k.GetCertificate(ctx, pair, nil); err != nil {
		return Signer{}, err
	}
	id := k.identity()
	return Signer{Identity: id.Subject, Issuer: id.Issuer}, nil
}

// identity is that of the last certificate.
func (k *keyless) identity() Identity {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.certified
}

const (
	gitlabToken    = "SIGSTORE_ID_TOKEN"
	githubTokenURL = "ACTIONS_ID_TOKEN_REQUEST_URL"
)

func (k *keyless) hasToken() bool {
	return cmp.Or(k.opts.Token, os.Getenv(gitlabToken), os.Getenv(githubTokenURL)) != "" || k.opts.Browser != nil
}

func (k *keyless) token(ctx context.Context) (string, error) {
	if token := cmp.Or(k.opts.Token, os.Getenv(gitlabToken)); token != "" {
		return token, nil
	}
	if address := os.Getenv(githubTokenURL); address != "" {
		return githubToken(ctx, address)
	}
	if k.issuer == "" {
		return "", errors.New("the signing config names no issuer to log in at; give --identity-token")
	}
	return k.opts.Browser(k.issuer)
}

func githubToken(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	query := request.URL.Query()
	query.Set("audience", "sigstore")
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
	response, err := (&http.Client{Timeout: serviceTimeout}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GitHub Actions answered %d; grant the job id-token: write", response.StatusCode)
	}
	var answer struct{ Value string }
	err = json.NewDecoder(io.LimitReader(response.Body, text.MaxDocument)).Decode(&answer)
	return answer.Value, err
}
