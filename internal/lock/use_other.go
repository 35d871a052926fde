//go:build !unix

package lock

// Use has nothing to do, since Windows itself refuses to rename a folder that a program is using.
func Use(string) (done func(), err error) { return func() {}, nil }

// Unused has nothing to do either.
func Unused(string) (unlock func(), err error) { return func() {}, nil }
