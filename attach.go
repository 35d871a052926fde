package plugship

import (
	"cmp"
	"context"
	"errors"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// AttachOptions adjust [Client.Attach].
type AttachOptions struct {
	Signer *verify.Key // signs the new digest
}

// Attach adds a plan to a container image as one more layer, at /.agent-plugin, in place of any
// earlier one, for every platform of an index. The image gets a new digest, and its tag moves there.
// For wheels and source distributions, see package wheel.
func (c *Client) Attach(ctx context.Context, p *plan.Plan, image string, opts AttachOptions) (*Pushed, error) {
	ref, err := remote.ParseReference(image)
	if err != nil {
		return nil, err
	} else if ref.Range != "" {
		return nil, fault.New(fault.Usage, "%s has a range, and attach takes one image", ref)
	} else if ref.Digest == "" {
		ref.Tag = cmp.Or(ref.Tag, remote.Latest)
	}
	session := c.registry.Session()
	defer session.Close()
	a := new(attachment)
	if a.publication, err = c.newPublication(session, ref, opts.Signer); err != nil {
		return nil, err
	}
	p = p.Without(c.cache.Dir, ref.Layout)
	if a.Name, a.Version, err = artifact.Release(p, ""); err != nil {
		return nil, err
	} else if a.layer, err = artifact.PackLayer(ctx, p, ref.Tag); err != nil {
		return nil, err
	}
	defer a.layer.Close()
	if err := a.run(ctx); err != nil {
		return nil, about(ref, err)
	}
	return &a.Pushed, session.Commit(ctx)
}

type attachment struct {
	*publication
	layer    *artifact.Packed
	blobs    []artifact.Blob
	children []*artifact.Manifest
	retired  []digest.Digest // the manifests of an index that the new one no longer lists
}

func (a *attachment) run(ctx context.Context) error {
	old, err := a.repo.Manifest(ctx, cmp.Or(a.ref.Digest.String(), a.ref.Tag))
	if err != nil {
		return err
	}
	a.blobs = a.layer.Layers
	m, err := a.rewrite(ctx, old)
	if err != nil {
		return err
	}
	if a.ref.Tag != "" {
		a.Tags, a.before[a.ref.Tag] = []string{a.ref.Tag}, old
	} else if m.Digest != old.Digest {
		a.retired = append(a.retired, old.Digest)
	}
	for _, d := range a.retired {
		if err := a.noteSignatures(ctx, d); err != nil {
			return err
		}
	}
	return a.finish(ctx, m, m.Digest == old.Digest, func() error {
		err := cmp.Or(each(ctx, len(a.blobs), parallelBlobs, func(i int) error { return a.send(ctx, a.blobs[i], now) })...)
		for _, child := range a.children {
			if err == nil {
				err = a.repo.PutManifest(ctx, child, "")
			}
		}
		return err
	})
}

func (a *attachment) rewrite(ctx context.Context, old *artifact.Manifest) (*artifact.Manifest, error) {
	if !old.IsIndex() {
		return a.rewriteImage(ctx, old)
	} else if _, err := old.Child(); err != nil {
		return nil, err
	}
	entries, changed := []oci.Descriptor{}, false
	for _, entry := range old.Manifests {
		if artifact.IsAttestation(entry) {
			continue
		}
		child, err := a.repo.Manifest(ctx, entry.Digest.String())
		if err != nil {
			return nil, err
		} else if child.IsIndex() {
			return nil, errors.New("it is an index of indexes; attach to each of those")
		}
		m, err := a.rewriteImage(ctx, child)
		if err != nil {
			return nil, err
		} else if m.Digest != child.Digest {
			changed, a.retired, a.children = true, append(a.retired, child.Digest), append(a.children, m)
		}
		entry.Digest, entry.Size, entry.Data = m.Digest, int64(len(m.Raw)), nil
		entries = append(entries, entry)
	}
	if !changed {
		return old, nil
	}
	// BuildKit's attestations are about the old digests, so they go too.
	for _, entry := range old.Manifests {
		if artifact.IsAttestation(entry) {
			a.RemovedSignatures = append(a.RemovedSignatures, entry.Digest.String())
		}
	}
	return old.WithManifests(entries)
}

func (a *attachment) rewriteImage(ctx context.Context, old *artifact.Manifest) (*artifact.Manifest, error) {
	config, err := remote.Fetch(ctx, a.repo, old.Config).Bytes()
	if err != nil {
		return nil, err
	}
	image, err := artifact.Attach(old, config, a.layer)
	if err != nil {
		return nil, err
	}
	a.blobs, a.ReplacedExistingPlugin = append(a.blobs, image.Config), a.ReplacedExistingPlugin || image.Replaced
	return image.Manifest, nil
}
