package publish

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/parallel"
)

// uploads sends blobs in the background while more are being packed. Each asks at once whether the
// repository has it, and is sent only once it is decided that the blobs are wanted.
type uploads struct {
	ctx    context.Context
	writer *Writer
	group  errgroup.Group
	slots  chan struct{}

	// wanted is written once, before decided is closed, and read only after that.
	decision sync.Once
	decided  chan struct{}
	wanted   bool
}

func newUploads(ctx context.Context, writer *Writer) *uploads {
	return &uploads{ctx: ctx, writer: writer, slots: make(chan struct{}, parallel.Blobs), decided: make(chan struct{})}
}

// add never blocks, so that packing is not held up by the link.
func (u *uploads) add(blob artifact.Blob) {
	u.group.Go(func() error {
		u.slots <- struct{}{}
		defer func() { <-u.slots }()
		has, err := u.writer.Repo.Has(u.ctx, blob.Descriptor)
		if err != nil || has {
			return err
		}
		select {
		case <-u.decided:
		case <-u.ctx.Done():
			return context.Cause(u.ctx)
		}
		if !u.wanted {
			return nil
		}
		return u.writer.Upload(u.ctx, blob)
	})
}

// decide counts only the first time that it is called.
func (u *uploads) decide(wanted bool) {
	u.decision.Do(func() {
		u.wanted = wanted
		close(u.decided)
	})
}

func (u *uploads) wait() error { return u.group.Wait() }
