// Package parallel does the same work on many items at once.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// How much is done at once.
const (
	Plugins = 48
	Blobs   = 8
)

// Map calls do for every item, at most limit at once, and gives the results and errors in the
// items' order. One failure does not stop the rest. Once ctx has ended, no more items are started.
func Map[In, Out any](ctx context.Context, limit int, items []In, do func(In) (Out, error)) ([]Out, []error) {
	results := make([]Out, len(items))
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		// Each goroutine writes only its own index.
		group.Go(func() error {
			errs[i] = ctx.Err()
			if errs[i] == nil {
				results[i], errs[i] = do(item)
			}
			return nil
		})
	}
	_ = group.Wait()
	return results, errs
}

// Each is [Map] for work with no result. It gives the first error in the items' order.
func Each[In any](ctx context.Context, limit int, items []In, do func(In) error) error {
	_, errs := Map(ctx, limit, items, func(item In) (struct{}, error) { return struct{}{}, do(item) })
	return First(errs)
}

// First gives the first error that is not nil.
func First(errs []error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Succeeded keeps the results whose error is nil.
func Succeeded[Out any](results []Out, errs []error) []Out {
	var kept []Out
	for i, result := range results {
		if errs[i] == nil {
			kept = append(kept, result)
		}
	}
	return kept
}
