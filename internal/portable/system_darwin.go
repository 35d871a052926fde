package portable

import (
	"io/fs"
	"syscall"
	"time"
)

func readBootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}

// ChangeTime is when a file's content or state last changed. Unlike the time of modification, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
