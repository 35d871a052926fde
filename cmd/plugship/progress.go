package main

import (
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progress is one bar for all transfers. It appears only once they have taken a while, and has no colour.
type progress struct {
	mu          sync.Mutex
	total, done int64
	started     time.Time
	display     *mpb.Progress
	bar         *mpb.Bar
	stopped     bool
}

func (p *progress) Expect(bytes int64) { p.add(bytes, 0) }

func (p *progress) Advance(bytes int64) { p.add(0, bytes) }

func (p *progress) add(total, done int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total += total
	p.done += done
	if p.started.IsZero() {
		p.started = time.Now()
	}
	if p.stopped || time.Since(p.started) < 300*time.Millisecond {
		return
	}
	if p.bar == nil {
		p.display = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
		p.bar = p.display.AddBar(0, mpb.AppendDecorators(decor.CountersKibiByte("% .1f / % .1f")))
	}
	p.bar.SetTotal(p.total, false)
	p.bar.SetCurrent(p.done)
}

// stop clears the bar, if there is one.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil && !p.stopped {
		p.stopped = true
		p.bar.Abort(true)
		p.display.Wait()
	}
}
