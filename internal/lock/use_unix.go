//go:build unix

package lock

import (
	"io/fs"
	"syscall"
)

// Use marks a folder as in use until done is called, and for as long as any program runs that this
// process starts or becomes meanwhile. It waits only while [Unused] holds the folder, which is a moment.
func Use(dir string) (done func(), err error) {
	// Without O_CLOEXEC, which every file of package os has, the lock passes to those programs.
	fd, err := syscall.Open(dir, syscall.O_RDONLY, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	// A file system that has no locks must not keep a server from starting.
	_ = syscall.Flock(fd, syscall.LOCK_SH)
	return func() { syscall.Close(fd) }, nil
}

// Unused keeps a folder from coming into use. It gives [ErrHeld] if it is in use already.
func Unused(dir string) (unlock func(), err error) { return Folder(dir, dir).Try() }
