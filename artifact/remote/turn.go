package remote

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/plugship/plugship/internal/jsonfile"
)

// takeTurn keeps the processes of one machine, such as parallel CI steps, from rewriting one tag at
// once. It is a courtesy: where the lock cannot be had in good time, the caller goes on without it.
func takeTurn(ctx context.Context, tag Reference) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	path := filepath.Join(os.TempDir(), "plugship-"+jsonfile.Key(tag.String())+".lock")
	for {
		lock := flock.New(path)
		if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
			return func() {}
		}
		// The holder deletes the file, so a lock counts only if its file still has the name.
		held, _ := lock.Stat()
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return func() {
				os.Remove(path)
				lock.Close()
			}
		}
		lock.Close()
	}
}
