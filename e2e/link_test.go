//go:build outside

package e2e

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plugship/plugship/internal/must"
)

// A far link has a round trip of 40 ms and carries 100 Mbit/s each way, shared by all connections.
const (
	oneWay      = 20 * time.Millisecond
	timePerByte = 80 * time.Nanosecond
)

// farAway gives an address that reaches host over a far link. A new connection costs two round trips, as TCP and TLS do.
func farAway(b *testing.B, host string) string {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	b.Cleanup(func() { listener.Close() })
	var upBusyUntil, downBusyUntil atomic.Int64
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			time.AfterFunc(4*oneWay, func() {
				defer near.Close()
				if far, err := net.Dial("tcp", host); err == nil {
					defer far.Close()
					go relay(far, near, &upBusyUntil)
					relay(near, far, &downBusyUntil)
				}
			})
		}
	}()
	return listener.Addr().String()
}

// relay hands on each piece once the link has had time for it, and for all that was sent before it.
func relay(to, from net.Conn, busyUntil *atomic.Int64) {
	deliveries := make(chan func(), 32)
	go func() {
		defer close(deliveries)
		for {
			piece := make([]byte, 32<<10)
			n, err := from.Read(piece)
			if err != nil {
				return
			}
			if idleSince, now := busyUntil.Load(), time.Now().UnixNano(); idleSince < now {
				busyUntil.CompareAndSwap(idleSince, now)
			}
			due := time.Unix(0, busyUntil.Add(int64(n)*int64(timePerByte))).Add(oneWay)
			deliveries <- func() {
				time.Sleep(time.Until(due))
				_, _ = to.Write(piece[:n])
			}
		}
	}()
	for deliver := range deliveries {
		deliver()
	}
	_ = to.(interface{ CloseWrite() error }).CloseWrite()
}
