package portable

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
)

func readBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// ChangeTime is when a file's content or state last changed. Unlike the time of modification, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
