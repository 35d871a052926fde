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
	if b.spent += cost(err); b.spent >= patience {
		return err
	}
	pause := min(40*time.Millisecond<<b.attempts, 2*time.Second)
	b.attempts++
	return sleep(ctx, pause/2+rand.N(pause/2))
}

// retry repeats a whole operation, since a request whose body is spent cannot be sent again.
func retry(ctx context.Context, operation func() error) error {
	for b := new(backoff); ; {
		err := operation()
		if err == nil {
			return nil
		} else if err := b.wait(ctx, err); err != nil {
			return err
		}
	}
}

// A sourceError comes from the content being uploaded, not from the registry it is sent to.
type sourceError struct{ error }

// A bodyError is a response that broke off.
type bodyError struct{ error }

func (e bodyError) Unwrap() error { return e.error }

func cost(err error) int {
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusCost(refusal)
	}
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	timeout, isTimeout := errors.AsType[net.Error](err)
	switch {
	case is[sourceError](err), is[pauseError](err), is[*tls.CertificateVerificationError](err), errors.Is(err, http.ErrSchemeMismatch),
		errors.Is(err, fault.Tampered), isLookup && lookup.IsNotFound, isNetwork && network.Op == "remote error":
		return patience
	case isTimeout && timeout.Timeout():
		return patience / 2
	case isNetwork && network.Op == "dial":
		return patience / 4
	case isNetwork, is[*url.Error](err), is[bodyError](err), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return 1
	}
	return patience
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
