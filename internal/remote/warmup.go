package remote

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// spareConnections is how many requests usually follow the first one at once.
const spareConnections = 3

// warmUp opens spare connections while the first request to a host is under way, which saves the
// next round of requests their TCP and TLS handshakes. A registry that answers within a few
// milliseconds is near enough not to need them. Call done when the first request has ended.
//
// Only the first caller for a host gets past the swap. The pings share nothing with it but the
// connection pool, which is safe for concurrent use, so they may outlive done.
func (r *registryRepository) warmUp(ctx context.Context) (done func()) {
	if r.host.warm.Swap(true) {
		return func() {}
	}
	const lag = 4 * time.Millisecond
	opened := make(chan struct{})
	timer := time.AfterFunc(lag, func() {
		var spares sync.WaitGroup
		for range spareConnections {
			spares.Go(func() { r.ping(ctx) })
		}
		spares.Wait()
		close(opened)
	})
	return func() {
		if timer.Stop() {
			return
		}
		// The spares started one lag after the first request, so they should be ready about now.
		// A short wait lets the next requests use them instead of dialling again.
		select {
		case <-opened:
		case <-time.After(3 * lag):
		}
	}
}

// ping leaves an idle connection in the pool. It reads the answer, since only then is the connection reused.
func (r *registryRepository) ping(ctx context.Context) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.url(""), nil)
	response, err := r.client.Client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
}
