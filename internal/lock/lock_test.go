package lock_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/must"
	"github.com/plugship/plugship/internal/notice"
)

func TestOneHolderAtATime(t *testing.T) {
	dir := t.TempDir()
	transient := filepath.Join(dir, "transient")
	for name, l := range map[string]lock.Lock{
		"file":      lock.File(filepath.Join(dir, "new", "file"), ""),
		"transient": lock.TransientFile(transient, ""),
		"folder":    lock.Folder(filepath.Join(dir, "folder"), ""),
	} {
		var holders atomic.Int32
		var workers sync.WaitGroup
		for range 16 {
			workers.Go(func() {
				for turns := 0; turns < 20; {
					unlock, err := l.Try()
					if errors.Is(err, lock.ErrHeld) {
						continue
					}
					if holders.Add(1) > 1 {
						t.Errorf("%s: two hold it", name)
					}
					time.Sleep(10 * time.Microsecond)
					holders.Add(-1)
					unlock()
					turns++
				}
			})
		}
		workers.Wait()
	}
	if _, err := os.Stat(transient); err == nil {
		t.Error("the transient file stays")
	}
}

func TestSharersKeepOutOnlyWhoWantsItAlone(t *testing.T) {
	l := lock.File(filepath.Join(t.TempDir(), "lock"), "")
	defer must.Get(l.Shared().Try())()
	defer must.Get(l.Shared().Try())()
	if _, err := l.Try(); !errors.Is(err, lock.ErrHeld) {
		t.Errorf("got %v", err)
	}
}

func TestAWaitIsAnnouncedAndCanBeCancelled(t *testing.T) {
	l := lock.Folder(t.TempDir(), "the other job")
	defer must.Get(l.Try())()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var heard string
	ctx = notice.Listen(ctx, func(message string) {
		heard = message
		cancel()
	})
	if _, err := l.Take(ctx); !errors.Is(err, context.Canceled) || heard != "waiting for the other job" {
		t.Errorf("got %v after %q", err, heard)
	}
}
