//go:build unix

package main

import (
	"fmt"
	"syscall"
)

// become replaces this process, so the program has its stdio, its signals and its exit status.
func become(program string, args, env []string) error {
	return fmt.Errorf("cannot start %s: %w", program, syscall.Exec(program, args, env))
}
