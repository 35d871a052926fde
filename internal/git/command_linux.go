package git

import "syscall"

// endsWithParent has the kernel end git if this process is killed before it can do so itself.
func endsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
