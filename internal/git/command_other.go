//go:build !linux

package git

import "syscall"

// endsWithParent has nothing to ask of this system, where git ends once it finds its pipes closed.
func endsWithParent() *syscall.SysProcAttr { return nil }
