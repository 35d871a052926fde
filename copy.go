package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plugin"
)

// copying is the mirroring of one release.
type copying struct {
	*mirroring
	order
	Mirrored
	to       remote.Reference
	dest     remote.Repository
	confirms []remote.Confirm
}

func (c *copying) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.dest, err = c.open(c.session, c.to); err != nil {
		return err
	}
	remote.WillWrite(c.dest)
	var a *answer
	var g *graph
	var there *artifact.Manifest
	var group errgroup.Group
	group.Go(func() (err error) {
		there, err = optional(c.dest.Manifest(ctx, cmp.Or(c.to.Tag, c.to.Digest.String())))
		return err
	})
	group.Go(func() (err error) {
		if a, err = c.resolve(ctx, c.order); err == nil {
			g, err = gather(ctx, c.from, a.top)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	} else if err := cmp.Or(c.judgeLabels(a), c.choosePlace(a.top, there)); err != nil {
		return err
	}
	lacking, err := c.lacking(ctx, g.blobs())
	if err != nil {
		return err
	}
	c.Digest, c.Status, c.Blobs = a.top.Digest, Unchanged, len(lacking)
	g.visit(func(m *artifact.Manifest) {
		if m.Subject != nil || slices.Contains(slices.Collect(maps.Values(g.tagged)), m) {
			c.Attachments++
		}
	})
	for _, blob := range lacking {
		c.Bytes += blob.Size
	}
	isNew := there == nil || there.Digest != a.top.Digest
	if isNew || len(lacking) > 0 {
		c.Status = Published
	}
	if !c.opts.DryRun {
		err = c.transfer(ctx, a, g, lacking, isNew)
	}
	c.Signers = a.verdict.Signers()
	c.Verified = len(c.Signers) > 0
	return err
}

// choosePlace refuses to change a version, whether the destination has it or another source of this run does.
func (c *copying) choosePlace(top, there *artifact.Manifest) error {
	if c.to.Tag == "" {
		return nil
	}
	other, _ := c.claimed.LoadOrStore(c.to.Tagged(c.to.Tag), top.Digest)
	switch differs := there != nil && there.Digest != top.Digest; {
	case differs && remote.IsFixed(c.to.Tag, there.Annotations[oci.AnnotationVersion], top.Annotations[oci.AnnotationVersion]),
		other != top.Digest && remote.TagVersion(c.to.Tag) != "":
		return fault.New(fault.Conflict, "%s is there with other content, and a version never changes; mirror to another prefix", c.to.Tagged(c.to.Tag))
	case other != top.Digest, differs && c.ref.Digest != "":
		// A lock says where a moving tag once was, which is no reason to move it now.
		c.to = c.to.At(top.Digest)
	}
	return nil
}

func (c *copying) lacking(ctx context.Context, blobs []oci.Descriptor) (lacking []oci.Descriptor, _ error) {
	has := make([]bool, len(blobs))
	errs := each(ctx, len(blobs), parallelBlobs/2, func(i int) (err error) {
		if has[i] = c.earlier[carried{c.to.Repository, blobs[i].Digest}]; !has[i] {
			has[i], err = c.dest.Has(ctx, blobs[i])
		}
		return err
	})
	for i, blob := range blobs {
		if !has[i] {
			lacking = append(lacking, blob)
		}
	}
	return lacking, cmp.Or(errs...)
}

// nearest reads from the destination what is there already, so that only what is new crosses the link.
type nearest struct {
	remote.Source
	dest    remote.Source
	lacking []oci.Descriptor
}

func (n nearest) Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	if !slices.ContainsFunc(n.lacking, func(d oci.Descriptor) bool { return d.Digest == blob.Digest }) {
		if content, err := n.dest.Open(ctx, blob); err == nil {
			return content, nil
		}
	}
	return n.Source.Open(ctx, blob)
}

// transfer unpacks a new release aside first, which holds it to a pull's rules and shows what it will connect to.
func (c *copying) transfer(ctx context.Context, a *answer, g *graph, lacking []oci.Descriptor, isNew bool) error {
	c.from = c.withOtherLayouts(c.from, c.ref)
	from := c.from
	if isNew {
		w, err := cache.Temporary()
		if err != nil {
			return err
		}
		defer w.Close()
		a.from = nearest{c.from, c.dest, lacking}
		if err := c.install(ctx, w, a); err != nil {
			return c.nameMissing(ctx, lacking, err)
		}
		activities, _ := a.tree.Plugin().Activities()
		c.NeedsNetwork = slices.DeleteFunc(activities, func(a plugin.Activity) bool { return !a.NeedsNetwork() })
		from = cacheFirst{from, w.Cache}
	}
	if err := cmp.Or(each(ctx, len(lacking), parallelBlobs/2, func(i int) error { return c.copyBlob(ctx, from, lacking[i]) })...); err != nil {
		return c.nameMissing(ctx, lacking, err)
	}
	// With nothing attached, the manifest need not be there ahead of its tag.
	if len(g.children)+len(g.referrers)+len(g.tagged) > 0 {
		if err := c.putGraph(ctx, g, isNew); err != nil {
			return err
		}
	}
	// A layout finds a digest whichever repository has it, so there the name may still be missing.
	if !isNew && (c.to.Layout == "" || c.to.Tag != "") {
		return nil
	}
	return c.dest.PutManifest(ctx, a.top, cmp.Or(c.to.Tag, a.top.Digest.String()))
}

// nameMissing lists every blob that an incomplete bundle lacks, not only the first.
func (c *copying) nameMissing(ctx context.Context, lacking []oci.Descriptor, cause error) error {
	var missing error
	for _, blob := range lacking {
		if c.ref.Layout == "" {
			break
		} else if content, err := remote.Fetch(ctx, c.from, blob).Open(); err != nil {
			missing = errors.Join(missing, err)
		} else {
			content.Close()
		}
	}
	return cmp.Or(missing, cause)
}

func (c *copying) copyBlob(ctx context.Context, from remote.Source, blob oci.Descriptor) error {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	if empty := oci.DescriptorEmptyJSON; blob.Digest == empty.Digest && c.ref.Layout == "" {
		blob.Data = empty.Data
	}
	return c.dest.PutBlob(ctx, c.metered(remote.Fetch(ctx, from, blob)))
}

// putGraph writes manifests from the leaves up, each before what is attached to it. It skips what the destination lists already.
func (c *copying) putGraph(ctx context.Context, g *graph, isNew bool) error {
	for _, child := range g.children {
		if err := c.putGraph(ctx, child, isNew); err != nil {
			return err
		}
	}
	if isNew && g.manifest.Subject == nil {
		if err := c.dest.PutManifest(ctx, g.manifest, ""); err != nil {
			return err
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(g.tagged)) {
		if err := c.putTagged(ctx, tag, g.tagged[tag]); err != nil {
			return err
		}
	}
	return c.putReferrers(ctx, g, isNew)
}

func (c *copying) putReferrers(ctx context.Context, g *graph, isNew bool) (err error) {
	var listed []oci.Descriptor
	if !isNew && len(g.referrers) > 0 {
		if listed, err = c.dest.Referrers(ctx, g.manifest.Digest); err != nil {
			return err
		}
	}
	var absent []*artifact.Manifest
	for _, r := range g.referrers {
		if slices.ContainsFunc(listed, func(d oci.Descriptor) bool { return d.Digest == r.manifest.Digest }) {
			continue
		}
		for _, child := range r.children {
			if err := c.putGraph(ctx, child, true); err != nil {
				return err
			}
		}
		absent, c.Status = append(absent, r.manifest), Published
	}
	if len(absent) > 0 {
		confirm, err := c.dest.AddReferrers(ctx, g.manifest.Digest, absent)
		if err != nil {
			return err
		}
		c.confirms = append(c.confirms, confirm)
	}
	for _, r := range g.referrers {
		if err := c.putReferrers(ctx, r, isNew); err != nil {
			return err
		}
	}
	return nil
}

// putTagged keeps the signatures that were added at the destination under the same tag.
func (c *copying) putTagged(ctx context.Context, tag string, m *artifact.Manifest) error {
	there, err := optional(c.dest.Manifest(ctx, tag))
	if err != nil || there != nil && len(layersOnlyIn(m, there)) == 0 {
		return err
	}
	if c.Status = Published; there != nil && len(layersOnlyIn(there, m)) > 0 {
		if m, err = artifact.NewManifest(oci.Manifest{Config: there.Config, Layers: slices.Concat(there.Layers, layersOnlyIn(m, there))}); err != nil {
			return err
		}
	}
	return c.dest.PutManifest(ctx, m, tag)
}

func layersOnlyIn(m, other *artifact.Manifest) []oci.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(a oci.Descriptor) bool {
		return slices.ContainsFunc(other.Layers, func(b oci.Descriptor) bool { return a.Digest == b.Digest && maps.Equal(a.Annotations, b.Annotations) })
	})
}

// readBack looks at the destination as a stranger would.
func (c *copying) readBack(ctx context.Context, fresh *remote.Session) error {
	if c.opts.DryRun || c.Status == Unchanged {
		return nil
	}
	for _, confirm := range c.confirms {
		if err := confirm(ctx, settleFirst); err != nil {
			return err
		}
	}
	dest, err := fresh.Open(c.to)
	if err != nil {
		return err
	}
	remote.WillWrite(dest)
	m, err := dest.Manifest(ctx, cmp.Or(c.to.Tag, c.Digest.String()))
	if err == nil && m.Digest != c.Digest {
		err = fmt.Errorf("it reads back as %s, not %s; the destination may rewrite manifests", m.Digest, c.Digest)
	}
	return err
}
