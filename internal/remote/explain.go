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
func explain(subject ref.Reference, plainHTTP bool, err error) error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[sourceError](err); ok {
		return own.error
	}
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return explainRefusal(subject, plainHTTP, refusal)
	}
	host := subject.Registry
	request, isRequest := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return fault.New(fault.NotFound, "%s is not in the registry; see what is: plugship versions %s",
			subject, subject.Name())
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fault.Advise(fmt.Errorf("%s wants a user name and password", host), "log in: plugship login %s", host)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fault.Advise(fmt.Errorf("%s does not speak HTTPS", host), "if you trust the network, add --plain-http")
	case isRequest:
		return explainUnanswered(host, request.Err)
	case is[*net.OpError](err), is[bodyError](err):
		return fmt.Errorf("the connection to %s keeps breaking: %w", host, err)
	case strings.Contains(err.Error(), "digest mismatch"):
		// ORAS has no type or sentinel for this error, so only its text tells it apart.
		return fault.New(fault.Tampered, "%s is altered: the registry gives it another digest", subject)
	}
	return err
}

// explainUnanswered explains a request that got no response at all.
func explainUnanswered(host string, cause error) error {
	problem := fmt.Errorf("%s: %w", host, cause)
	if is[*tls.CertificateVerificationError](cause) {
		return fault.Advise(problem, "if a private authority signed its certificate, add --ca-file")
	}
	// Over TCP, crypto/tls reports a server's alert with an unexported type, so only its text tells which it is.
	if strings.Contains(cause.Error(), "certificate") {
		return fault.Advise(problem, "if it wants a client certificate, add --cert-file and --key-file")
	}
	return fmt.Errorf("cannot reach %s: %w", host, cause)
}

// errForbidden marks what this login may not do, however often it asks.
var errForbidden = errors.New("forbidden")

func explainRefusal(subject ref.Reference, plainHTTP bool, refusal *errcode.ErrorResponse) error {
	said := restate(subject.Registry, refusal)
	if refusal.StatusCode == http.StatusNotFound && !isWrite(refusal) {
		return fault.New(fault.NotFound, "%s is not in the registry; check the name (%s)", subject, said)
	}
	problem := errors.New(said)
	switch refusal.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed:
		problem = fault.New(errForbidden, "%s", said)
	}
	remedy := remedyFor(subject, plainHTTP, refusal)
	if remedy == "" {
		return problem
	}
	return fault.Advise(problem, "%s", remedy)
}

func isWrite(refusal *errcode.ErrorResponse) bool {
	return refusal.Method == http.MethodPut || refusal.Method == http.MethodPost
}

// remedyFor gives the likely way around a refusal, or nothing if none is known.
func remedyFor(subject ref.Reference, plainHTTP bool, refusal *errcode.ErrorResponse) string {
	status := func(codes ...int) bool { return slices.Contains(codes, refusal.StatusCode) }
	putsManifest := isWrite(refusal) && strings.Contains(refusal.URL.Path, "/manifests/")
	// The distribution specification has no error code for an immutable tag, so the registry's words count too.
	saysImmutable := strings.Contains(strings.ToLower(restate(subject.Registry, refusal)), "immutab")
	isImmutable := status(409, 412) || saysImmutable
	switch {
	case status(404):
		return "create the repository " + subject.Repository + " in the registry first"
	case putsManifest && ref.IsAttachmentTag(subject.Tag) && status(400, 401, 403, 405, 409, 412):
		return "signatures are listed under tags named sha256-*; if the registry makes tags immutable, exclude those"
	case putsManifest && isImmutable:
		return "the registry does not let this tag move; publish a new version"
	case status(401):
		return "check the name, and log in: plugship login " + subject.Registry
	case status(403):
		return "check the name, and log in with an account that has access to it: plugship login " + subject.Registry
	case putsManifest && status(400, 415):
		return "if the registry allows only types that it knows, as GitLab.com does, push with --plain-image"
	case status(400) && plainHTTP && len(refusal.Errors) == 0:
		return "if it serves HTTPS, name its certificate authority with --ca-file"
	case status(429):
		return "wait, log in for a higher limit, or use a mirror"
	}
	return ""
}

// restate gives the registry's own words.
func restate(host string, refusal *errcode.ErrorResponse) string {
	parts := []string{fmt.Sprintf("%s answered %d %s", host, refusal.StatusCode, http.StatusText(refusal.StatusCode))}
	for _, e := range refusal.Errors[:min(len(refusal.Errors), 3)] {
		// A structured detail only repeats the request, unless it says what is wrong with a bad one.
		_, isText := e.Detail.(string)
		if !isText && refusal.StatusCode != http.StatusBadRequest {
			e.Detail = nil
		}
		parts = append(parts, text.Line(fmt.Sprintf("%.400s", e.Error())))
	}
	return strings.Join(parts, ": ")
}
