package cache

import (
	"io/fs"
	"syscall"
	"time"
)

func readBootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}

func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
