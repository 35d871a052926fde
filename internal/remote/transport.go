package remote

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// longestPause is the most that a registry may ask for with Retry-After.
const longestPause = 2 * time.Minute

// A transport holds back every request to a host that has asked for a pause.
type transport struct {
	next   http.RoundTripper
	log    *slog.Logger
	pauses sync.Map // of time.Time, by host
}

func newTransport(config *tls.Config, timeout time.Duration, log *slog.Logger) *transport {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	dialer := &net.Dialer{Timeout: timeout}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, timeout}, nil
	}
	next := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     timeout * 2 / 3, // An idle connection is retired before its silence counts as a failure.
		DialContext:         dial,
	}
	return &transport{log: log, next: next}
}

// A pauseError says that a registry wants a longer pause than is waited for.
type pauseError time.Duration

func (e pauseError) Error() string {
	return fmt.Sprintf("it asks for a pause of %s, and the most that is waited is %s; try again then",
		time.Duration(e).Round(time.Second), longestPause)
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.awaitPause(request); err != nil {
		// A RoundTripper has to close the body, even of a request that it does not send.
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	start := time.Now()
	response, err := t.next.RoundTrip(request)
	// Queries and headers can hold secrets, so neither is logged.
	line := request.Method + " " + request.URL.Scheme + "://" + request.URL.Host + request.URL.EscapedPath()
	if err != nil {
		t.log.Debug(line, "error", err, "took", time.Since(start))
		return nil, err
	}
	t.log.Debug(line, "status", response.StatusCode, "took", time.Since(start))
	if until, asked := retryAfter(response); asked {
		t.pauses.Store(request.URL.Host, until)
	}
	return response, nil
}

// awaitPause waits out any pause that the request's host has asked for.
func (t *transport) awaitPause(request *http.Request) error {
	until, paused := t.pauses.Load(request.URL.Host)
	if !paused {
		return nil
	}
	wait := time.Until(until.(time.Time))
	if wait > longestPause {
		return pauseError(wait)
	}
	return sleep(request.Context(), wait)
}

func retryAfter(response *http.Response) (until time.Time, asked bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return until, false
	}
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second), true
	}
	until, err := http.ParseTime(value)
	return until, err == nil
}

// A watchedConn fails once nothing has moved either way for the timeout, however long a transfer lasts.
type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
