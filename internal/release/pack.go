package release

import (
	"context"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/plan"
)

// Pack puts a plan into the cache as a pull would, and gives it no name but its digest.
// The files are the user's own, so there is nothing to accept.
func (m Machine) Pack(ctx context.Context, p *plan.Plan, opts artifact.PackOptions) (*Located, error) {
	packed, err := artifact.Pack(ctx, p.Without(m.Cache.Dir), opts)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	content, err := packed.Manifest.Content(m.Limits)
	if err != nil {
		return nil, err
	}
	w, err := m.Cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()

	layers := w.Download(ctx, packed.Layers)
	defer layers.Wait()
	staged, err := w.Unpack(ctx, cache.Job{Key: packed.Manifest.Digest, Content: content, Limits: m.Limits}, layers)
	if err != nil {
		return nil, err
	}
	defer staged.Discard()
	tree, err := staged.Publish(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.Put(packed.Manifest.Blob()); err != nil {
		return nil, err
	}

	record := cache.Release{Digest: packed.Manifest.Digest, Version: tree.Version}
	record.Name, _ = p.Plugin.Name()
	return installedAs("", record, tree), w.Remember(ctx, cache.Pull{Release: record})
}
