// Package notice carries what a person should hear while a job runs, such as that it is waiting.
// Library packages never print, so the listener travels in the context.
package notice

import (
	"context"
	"fmt"
)

type listenerKey struct{}

// Listen gives a context whose notices go to listener, which may be nil and may be called from many goroutines.
func Listen(ctx context.Context, listener func(message string)) context.Context {
	if listener == nil {
		return ctx
	}
	return context.WithValue(ctx, listenerKey{}, listener)
}

// Send tells the context's listener, if it has one.
func Send(ctx context.Context, format string, args ...any) {
	if listener, ok := ctx.Value(listenerKey{}).(func(string)); ok {
		listener(fmt.Sprintf(format, args...))
	}
}
