package plugship

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/verify"
)

// Verified is a plugin that passed every check of a pull.
type Verified struct {
	Name      string            `json:"name"`
	Version   string            `json:"version"`
	Reference string            `json:"reference"`
	Digest    digest.Digest     `json:"digest"`
	Signers   []verify.Identity `json:"signers"`
	Decisions []verify.Decision `json:"decisions"` // for each rule, the signature that met it
}

// Verify makes every check of a pull, on what the source holds now, and keeps nothing.
// Given a bundle or a layout, it checks every release in it, and every blob of each.
func (c *Client) Verify(ctx context.Context, reference string, opts PullOptions) (verified []Verified, _ error) {
	j, err := c.begin()
	if err != nil {
		return nil, err
	}
	defer j.session.Close()
	refs, whole, err := j.expandLayout(reference)
	if err != nil {
		return nil, err
	}
	results := make([]Verified, len(refs))
	errs := each(ctx, len(refs), parallelBlobs, func(i int) error {
		o, err := j.newOrder(refs[i], opts, thisRequest)
		if err != nil {
			return err
		} else if whole {
			o.record = new(cache.Record)
			if err := readEveryBlob(ctx, o); err != nil {
				return about(o.ref, err)
			}
		}
		a, done, err := j.obtainAside(ctx, o)
		if err == nil {
			defer done()
			found := a.located()
			results[i] = Verified{found.Name, found.Version, found.Reference, found.Digest, found.Signers, a.verdict.Decisions}
		}
		return err
	})
	for i, result := range results {
		if errs[i] == nil {
			verified = append(verified, result)
		}
	}
	return verified, errors.Join(errs...)
}

// IsLayout reports an argument that names a whole bundle or layout, and no release in it.
func IsLayout(argument string) bool {
	ref, err := remote.ParsePrefix(argument)
	return err == nil && ref.Layout != "" && ref.Repository == "" && (ref.IsBundle() || strings.HasPrefix(argument, "oci:") || remote.HasLayout(ref.Layout))
}

// expandLayout gives every release of a whole layout, or else the one reference.
func (j *job) expandLayout(argument string) (refs []remote.Reference, whole bool, err error) {
	if !IsLayout(argument) {
		ref, err := remote.ParseReference(argument)
		return []remote.Reference{ref}, false, err
	}
	ref, _ := remote.ParsePrefix(argument)
	layout, err := j.session.Layout(ref.Layout)
	if err != nil {
		return nil, true, err
	}
	if refs, err = layout.References(); err == nil && len(refs) == 0 {
		err = fault.New(fault.NotFound, "%s holds no named release", ref.Layout)
	}
	return refs, true, err
}

func readEveryBlob(ctx context.Context, o order) error {
	blobs, err := blobsOf(ctx, o.from, o.ref)
	if err != nil {
		return err
	}
	for _, blob := range blobs {
		blob.Data = nil
		if _, err := remote.Fetch(ctx, o.from, blob).WriteTo(io.Discard); err != nil {
			return err
		}
	}
	return nil
}

// obtainAside unpacks into a temporary folder, which done deletes.
func (j *job) obtainAside(ctx context.Context, o order) (a *answer, done func(), err error) {
	w, err := cache.Temporary()
	if err != nil {
		return nil, nil, err
	}
	// Signatures are looked for afresh, so that one that was withdrawn is missed.
	o.record = &cache.Record{Tags: o.record.Tags}
	if a, err = j.obtain(ctx, w, o); err != nil {
		w.Close()
	}
	return a, w.Close, err
}

// A Preview is a plugin to look at, and perhaps not one to trust. Close it when done.
type Preview struct {
	*Located
	// Stated lists who its signatures say signed it, where no rule applied and so none was verified.
	Stated []verify.Identity
	done   func()
}

// Close deletes what was fetched.
func (p *Preview) Close() { p.done() }

// Preview gives what [Client.Open] does. A reference that is not in the cache is fetched into a
// temporary folder: a rule that covers it is enforced, and without one it is not verified.
func (c *Client) Preview(ctx context.Context, query string, load plugin.LoadOptions, opts PullOptions) (*Preview, error) {
	ref, notReference := remote.ParseReference(query)
	if notReference != nil || remote.IsPath(query) || len(opts.Signers) == 0 {
		if found, err := c.Open(query, load); notReference != nil || remote.IsPath(query) || !errors.Is(err, fault.NotFound) {
			return &Preview{Located: found, done: func() {}}, err
		}
	}
	j, err := c.begin()
	if err != nil {
		return nil, err
	}
	defer j.session.Close()
	o, err := j.newOrder(ref, opts, thisRequest)
	if err != nil {
		return nil, err
	}
	o.demand, o.allowDowngrade = o.demand.OrUnsigned(), true
	a, done, err := j.obtainAside(ctx, o)
	if err != nil {
		return nil, err
	}
	preview := &Preview{Located: a.located(), done: done}
	if preview.Source = FromRegistry; len(preview.Signers) == 0 {
		if preview.Stated = a.seen.statedSigners(); !a.seen.listed {
			preview.Notes = append(preview.Notes, "its signatures could not all be read")
		}
	}
	return preview, nil
}

// A Carried release is one in a bundle or a layout. Nothing in it is verified.
type Carried struct {
	Reference string            `json:"reference"` // the original one, if it was mirrored
	Digest    digest.Digest     `json:"digest"`
	Name      string            `json:"name"`
	Version   string            `json:"version"`
	Size      int64             `json:"size"` // of its layers
	Stated    []verify.Identity `json:"stated_signers"`
}

// Contents lists a bundle or a layout.
func (c *Client) Contents(ctx context.Context, layout string) ([]Carried, error) {
	j := &job{Client: c, session: c.registry.Session()}
	defer j.session.Close()
	refs, _, err := j.expandLayout(layout)
	if err != nil {
		return nil, err
	}
	contents := make([]Carried, len(refs))
	return contents, errors.Join(each(ctx, len(refs), parallelBlobs, func(i int) error {
		from, err := j.session.Open(refs[i])
		if err != nil {
			return err
		}
		m, err := from.Manifest(ctx, cmp.Or(refs[i].Tag, refs[i].Digest.String()))
		if err != nil {
			return err
		}
		content, _ := m.Content(c.opts.Limits)
		contents[i] = Carried{refs[i].Origin().String(), m.Digest, content.Name, content.Version, 0, newSearch(ctx, from, m.Digest).all().statedSigners()}
		for _, layer := range m.Layers {
			contents[i].Size += layer.Size
		}
		return nil
	})...)
}
