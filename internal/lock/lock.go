// Package lock lets processes take turns. Every wait says what it is for, and ends with its context.
// A lock dies with its process, so a crash leaves none behind.
package lock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/plugship/plugship/internal/notice"
)

const (
	pollInterval = 2 * time.Millisecond
	// Most turns are over sooner than this, and are not worth a line.
	silentWait = 500 * time.Millisecond
)

// ErrHeld is what [Lock.Try] gives if another process has the lock.
var ErrHeld = errors.New("another process holds it")

// A Lock names something to take turns at. It holds no state, so one value may be taken many times.
type Lock struct {
	path      string
	what      string // completes "waiting for"
	isFolder  bool
	shared    bool
	transient bool
}

// File is a lock on a file, which is created if need be and then stays.
func File(path, what string) Lock {
	return Lock{path: path, what: what}
}

// TransientFile is a lock whose file is deleted after each turn, for a folder that is not plugship's.
func TransientFile(path, what string) Lock {
	return Lock{path: path, what: what, transient: true}
}

// Folder is a lock on a folder itself, so that a person's folder gains no file. Windows needs one.
func Folder(dir, what string) Lock {
	if runtime.GOOS == "windows" {
		return File(filepath.Join(dir, ".plugship-lock"), what)
	}
	return Lock{path: dir, what: what, isFolder: true}
}

// Shared is the same lock for any number of holders, who together keep out one that wants it alone.
func (l Lock) Shared() Lock {
	l.shared = true
	return l
}

// Take waits for the lock.
func (l Lock) Take(ctx context.Context) (unlock func(), err error) {
	started, announced := time.Now(), false
	for {
		unlock, err := l.Try()
		if !errors.Is(err, ErrHeld) {
			return unlock, err
		}
		if !announced && time.Since(started) > silentWait {
			notice.Send(ctx, "waiting for %s", l.what)
			announced = true
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, fmt.Errorf("stopped waiting for %s: %w", l.what, context.Cause(ctx))
		}
	}
}

// Try takes the lock only if it is free. It creates the lock's folder if need be.
func (l Lock) Try() (unlock func(), err error) {
	file, err := l.open()
	if err != nil {
		return nil, err
	}
	try := file.TryLock
	if l.shared {
		try = file.TryRLock
	}
	taken, err := try()
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", l.path, err)
	}
	if !taken {
		return nil, ErrHeld
	}
	if !l.transient {
		return func() { file.Close() }, nil
	}
	// The last holder deletes the file before it lets go. Whoever opened that file in between
	// has locked one with no name, which keeps nobody out, and has to start again.
	if !stillNamed(file) {
		file.Close()
		return nil, ErrHeld
	}
	return func() {
		os.Remove(l.path)
		file.Close()
	}, nil
}

func (l Lock) open() (*flock.Flock, error) {
	if l.isFolder {
		return flock.New(l.path, flock.SetFlag(os.O_RDONLY)), os.MkdirAll(l.path, 0o777)
	}
	// Other users may share the folder, so only the umask limits who can open the file.
	return flock.New(l.path, flock.SetPermissions(0o666)), os.MkdirAll(filepath.Dir(l.path), 0o777)
}

func stillNamed(file *flock.Flock) bool {
	held, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Path())
	return err == nil && os.SameFile(held, named)
}
