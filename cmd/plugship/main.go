// Plugship ships agent plugins through any OCI registry.
// Run "plugship help" for its commands.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/plugship/plugship/internal/fault"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	// The ballast makes the heap look larger, which spares a short command several garbage collections.
	// It is never touched, so it takes no memory, and unlike a higher GOGC it does not grow with a large heap.
	ballast := make([]byte, 12<<20)
	code := newApp().run(ctx, os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// exitStatus ends the program with that code and no further message.
type exitStatus int

func (exitStatus) Error() string { return "" }

// exitCode is the one place where an error becomes an exit code.
func exitCode(err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, fault.Usage):
		return 2
	case errors.Is(err, fault.Untrusted), errors.Is(err, fault.Tampered):
		return 3
	case errors.Is(err, fault.NotFound):
		return 4
	}
	return 1
}
