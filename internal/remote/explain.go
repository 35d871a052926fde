package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// explain gives a registry's error its cause and the likely remedy. It drops
// addresses, since a redirect's query can hold a secret.
func explain(where ref.Reference, plainHTTP bool, err error) error {
	if own, ok := errors.AsType[sourceError](err); ok {
		return own.error
	} else if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return explainRefusal(where, plainHTTP, refusal)
	}
	request, isRequest := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return fault.New(fault.NotFound, "%s is not in the registry; see what is: plugship versions %s", where, where.Name())
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("%s wants a user name and password\n  log in: plugship login %[1]s", where.Registry)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak HTTPS\n  if you trust the network, add --plain-http", where.Registry)
	case is[*tls.CertificateVerificationError](err) && isRequest:
		return fmt.Errorf("%s: %w\n  if a private authority signed its certificate, add --ca-file", where.Registry, request.Err)
	case isRequest && strings.Contains(request.Err.Error(), "certificate"):
		return fmt.Errorf("%s: %w\n  if it wants a client certificate, add --cert-file and --key-file", where.Registry, request.Err)
	case isRequest:
		return fmt.Errorf("cannot reach %s: %w", where.Registry, request.Err)
	case is[*net.OpError](err), is[bodyError](err):
		return fmt.Errorf("the connection to %s keeps breaking: %w", where.Registry, err)
	case err != nil && strings.Contains(err.Error(), "digest mismatch"):
		return fault.New(fault.Tampered, "%s is altered: the registry gives it another digest", where)
	}
	return err
}

func explainRefusal(where ref.Reference, plainHTTP bool, refusal *errcode.ErrorResponse) error {
	said := restate(where, refusal)
	writes := refusal.Method == http.MethodPut || refusal.Method == http.MethodPost
	putsManifest := writes && strings.Contains(refusal.URL.Path, "/manifests/")
	status := func(codes ...int) bool { return slices.Contains(codes, refusal.StatusCode) }
	remedy := ""
	switch {
	case status(404) && !writes:
		return fault.New(fault.NotFound, "%s is not in the registry; check the name (%s)", where, said)
	case status(404):
		remedy = "create the repository " + where.Repository + " in the registry first"
	case putsManifest && ref.IsAttachmentTag(where.Tag) && status(400, 401, 403, 405, 409, 412):
		remedy = "signatures are listed under tags named sha256-*; if the registry makes tags immutable, exclude those"
	case putsManifest && (status(409, 412) || strings.Contains(strings.ToLower(said), "immutab")):
		remedy = "the registry does not let this tag move; publish a new version"
	case status(401):
		remedy = "check the name, and log in: plugship login " + where.Registry
	case status(403):
		remedy = "check the name, and log in with an account that has access to it: plugship login " + where.Registry
	case putsManifest && status(400, 415):
		remedy = "if the registry allows only types that it knows, as GitLab.com does, push with --plain-image"
	case status(400) && plainHTTP && len(refusal.Errors) == 0:
		remedy = "if it serves HTTPS, name its certificate authority with --ca-file"
	case status(429):
		remedy = "wait, log in for a higher limit, or use a mirror"
	default:
		return errors.New(said)
	}
	return fmt.Errorf("%s\n  %s", said, remedy)
}

// restate gives the registry's own words.
func restate(where ref.Reference, refusal *errcode.ErrorResponse) string {
	parts := []string{fmt.Sprintf("%s answered %d %s", where.Registry, refusal.StatusCode, http.StatusText(refusal.StatusCode))}
	for _, e := range refusal.Errors[:min(len(refusal.Errors), 3)] {
		if _, isText := e.Detail.(string); !isText && refusal.StatusCode != http.StatusBadRequest {
			e.Detail = nil // It would only repeat the request.
		}
		parts = append(parts, text.Line(fmt.Sprintf("%.400s", e.Error())))
	}
	return strings.Join(parts, ": ")
}
