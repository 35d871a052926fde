package cache

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/plugship/plugship/artifact"
)

// parallelDownloads keeps a link full, and still lets layers arrive one after another, to be unpacked meanwhile.
const parallelDownloads = 6

// A Download brings layers into the cache in the background. It unpacks nothing.
type Download struct {
	layers  []arrival
	running sync.WaitGroup
}

// An arrival's err is written once, before done is closed, and read only after that.
type arrival struct {
	weight int64
	done   chan struct{}
	err    error
}

// Download starts to fetch the layers that the cache lacks. To stop it, end ctx and call [Download.Wait].
func (w *Writer) Download(ctx context.Context, layers []artifact.Blob) *Download {
	d := &Download{layers: make([]arrival, len(layers))}
	var total int64
	for _, layer := range layers {
		total += layer.Size
	}
	for i, layer := range layers {
		d.layers[i] = arrival{weight: weigh(layer.Size, total, len(layers)), done: make(chan struct{})}
	}
	link := semaphore.NewWeighted(parallelDownloads)
	d.running.Go(func() {
		for i, layer := range layers {
			a := &d.layers[i]
			if a.err = link.Acquire(ctx, a.weight); a.err != nil {
				close(a.done)
				continue
			}
			d.running.Go(func() {
				defer close(a.done)
				defer link.Release(a.weight)
				a.err = w.Put(layer)
			})
		}
	})
	return d
}

// heaviest is the weight of a layer that is far larger than the rest. It gets most of the
// link, and no wait to be unpacked. It would otherwise arrive last, and be unpacked alone.
const heaviest = parallelDownloads - 1

// weigh gives a layer's size as a multiple of the average.
func weigh(size, total int64, count int) int64 {
	return min(max(size*int64(count)/max(total, 1), 1), heaviest)
}

// Wait returns once nothing is being written any more.
func (d *Download) Wait() { d.running.Wait() }

func (a *arrival) wait(ctx context.Context) error {
	select {
	case <-a.done:
		return a.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
