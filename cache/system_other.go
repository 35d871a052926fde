//go:build !linux && !darwin

package cache

import (
	"io/fs"
	"time"
)

// Here neither the boot nor a file's change time is known, so every file is hashed each time.

func readBootID() string { return "" }

func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }
