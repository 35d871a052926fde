package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/plugship/plugship/internal/fault"
)

// patience is what one operation may spend on failures. A quick failure costs 1, and
// one that suggests a dead registry costs more, so that it is reported soon.
const patience = 12

// A backoff paces the attempts of one operation.
type backoff struct{ spent, attempts int }

// wait returns nil when it is time to try again after err, and otherwise the error to give up with.
func (b *backoff) wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	b.spent += cost(err)
	if b.spent >= patience {
		return err
	}
	pause := min(40*time.Millisecond<<b.attempts, 2*time.Second)
	b.attempts++
	return sleep(ctx, pause/2+rand.N(pause/2))
}

// retry repeats a whole operation, since a request whose body is spent cannot be sent again.
func retry(ctx context.Context, operation func() error) error {
	var b backoff
	for {
		err := operation()
		if err == nil {
			return nil
		}
		if err := b.wait(ctx, err); err != nil {
			return err
		}
	}
}

// A sourceError comes from the content being uploaded, not from the registry it is sent to.
type sourceError struct{ error }

// A bodyError is a response that broke off.
type bodyError struct{ error }

func (e bodyError) Unwrap() error { return e.error }

// cost is how much of the patience a failure uses up.
func cost(err error) int {
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusCost(refusal)
	}
	switch {
	case isPermanent(err):
		return patience
	case isTimeout(err):
		return patience / 2
	case failedAt(err, "dial"):
		return patience / 4
	case isBrokenConnection(err):
		return 1
	}
	return patience
}

// isPermanent reports a failure that another attempt would only repeat.
func isPermanent(err error) bool {
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	isUnknownHost := isLookup && lookup.IsNotFound
	isTLSAlert := failedAt(err, "remote error")
	failsTLS := isTLSAlert || is[*tls.CertificateVerificationError](err) || errors.Is(err, http.ErrSchemeMismatch)
	isBadContent := is[sourceError](err) || errors.Is(err, fault.Tampered)
	return isUnknownHost || failsTLS || isBadContent || is[pauseError](err)
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

// failedAt reports a network error in the operation of that name.
func failedAt(err error, operation string) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == operation
}

func isBrokenConnection(err error) bool {
	endedEarly := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
	return endedEarly || is[*net.OpError](err) || is[*url.Error](err) || is[bodyError](err)
}

func statusCost(refusal *errcode.ErrorResponse) int {
	switch refusal.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return 1
	case http.StatusUnauthorized, http.StatusNotFound:
		// A token or an upload session may have expired since the upload began.
		if refusal.Method == http.MethodPut && refusal.URL.Query().Has("digest") {
			return patience / 3
		}
	}
	return patience
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
