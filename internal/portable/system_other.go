//go:build !linux && !darwin

package portable

import (
	"io/fs"
	"time"
)

// Here neither the boot nor a file's change time is known, so every file is hashed each time.

func readBootID() string { return "" }

// ChangeTime is only the time of modification.
func ChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }
