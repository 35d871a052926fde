// Package publish puts releases into registries and layouts. Push, sign, attach and mirror all
// write through one [Writer], so all keep the same order and the same checks.
package publish

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Writer writes one release to one repository. In a dry run it only looks.
type Writer struct {
	Repo remote.Repository

	to       ref.Reference
	session  *remote.Session
	dryRun   bool
	uploaded atomic.Int64

	attached bool // something was attached that the repository lacked
	confirms []remote.Confirm
}

// NewWriter opens no connection.
func NewWriter(session *remote.Session, to ref.Reference, dryRun bool) (*Writer, error) {
	repo, err := session.OpenToWrite(to)
	if err != nil {
		return nil, err
	}
	return &Writer{Repo: repo, to: to, session: session, dryRun: dryRun}, nil
}

// Upload sends a blob that the repository is known to lack. It is safe for concurrent use.
func (w *Writer) Upload(ctx context.Context, blob artifact.Blob) error {
	w.uploaded.Add(blob.Size)
	if w.dryRun {
		return nil
	}
	return w.Repo.PutBlob(ctx, w.session.Metered(blob))
}

func (w *Writer) uploadIfAbsent(ctx context.Context, blob artifact.Blob) error {
	has, err := w.Repo.Has(ctx, blob.Descriptor)
	if err != nil || has {
		return err
	}
	return w.Upload(ctx, blob)
}

// A Release is what to write.
type Release struct {
	Graph *release.Graph
	// Stored is set if the repository has the graph's own manifests. It may still lack what is attached to them.
	Stored bool
	// Blobs, if set, returns once the graph's blobs are in place.
	Blobs func() error
	// Signer, if set, signs the claim, unless it has signed that already.
	Signer *verify.Key
	Claim  verify.Claim
	// Names are written in order. The first is the version, so no other points to a release that lacks one.
	Names []Name
}

// A Name is a tag to move. For a release with no tag it is the digest, which a layout has to list.
type Name struct {
	Name string
	// Guarded makes it a conflict if the tag no longer holds From, which is empty for a new tag.
	Guarded bool
	From    digest.Digest
}

// Written says what a write added, or in a dry run would add.
type Written struct {
	// Signature is the manifest that holds the signer's signature, old or new.
	Signature digest.Digest
	// Attached is set if the release gained a signature, or anything else that is attached.
	Attached bool
}

// Write goes in the safe order: blobs, manifests by digest, signatures, and names last.
// So whoever finds a tag finds a whole release, with its signatures.
func (w *Writer) Write(ctx context.Context, r Release) (Written, error) {
	// Unlocking a key takes as long as a small upload, so the two go on at once.
	var signature newSignature
	group, early := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		signature, err = w.sign(early, r)
		return err
	})
	group.Go(func() error { return w.putContent(early, r) })
	if err := group.Wait(); err != nil {
		return Written{}, err
	}
	if w.dryRun {
		return Written{Signature: signature.digest, Attached: signature.isNew}, nil
	}

	if err := w.putAttachments(ctx, r.Graph, r.Stored); err != nil {
		return Written{}, err
	}
	if signature.isNew {
		if err := w.addReferrers(ctx, r.Graph.Manifest.Digest, []*artifact.Manifest{signature.manifest}); err != nil {
			return Written{}, err
		}
	}

	// The signatures are listed by now. Making sure that no rival dropped one need not hold up the tags.
	var last errgroup.Group
	for _, confirm := range w.confirms {
		last.Go(func() error { return confirm(ctx) })
	}
	last.Go(func() error { return w.putNames(ctx, r.Graph.Manifest, r.Names) })
	return Written{Signature: signature.digest, Attached: w.attached}, last.Wait()
}

func (w *Writer) putContent(ctx context.Context, r Release) error {
	if r.Blobs != nil {
		if err := r.Blobs(); err != nil {
			return err
		}
	}
	if r.Stored || w.dryRun {
		return nil
	}
	if err := w.putChildren(ctx, r.Graph); err != nil {
		return err
	}
	// With nothing to attach, the manifest need not be there ahead of its name.
	if r.Signer == nil && r.Graph.Attachments() == 0 {
		return nil
	}
	return w.Repo.PutManifest(ctx, r.Graph.Manifest, "")
}

// putChildren writes the manifests that an index lists, from the leaves up.
func (w *Writer) putChildren(ctx context.Context, g *release.Graph) error {
	for _, child := range g.Children {
		if err := w.putChildren(ctx, child); err != nil {
			return err
		}
		if err := w.Repo.PutManifest(ctx, child.Manifest, ""); err != nil {
			return err
		}
	}
	return nil
}

// putAttachments writes what is attached to a manifest that is in place, and to all that is under it.
func (w *Writer) putAttachments(ctx context.Context, g *release.Graph, wasStored bool) error {
	for _, legacy := range g.Legacy {
		if err := w.putLegacy(ctx, legacy); err != nil {
			return err
		}
	}
	if err := w.putReferrers(ctx, g, wasStored); err != nil {
		return err
	}
	for _, next := range slices.Concat(g.Children, g.Referrers) {
		if err := w.putAttachments(ctx, next, wasStored); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) putReferrers(ctx context.Context, g *release.Graph, wasStored bool) error {
	var listed []oci.Descriptor
	if wasStored && len(g.Referrers) > 0 {
		var err error
		if listed, err = w.Repo.Referrers(ctx, g.Manifest.Digest); err != nil {
			return err
		}
	}
	var absent []*artifact.Manifest
	for _, referrer := range g.Referrers {
		if slices.ContainsFunc(listed, func(d oci.Descriptor) bool { return d.Digest == referrer.Manifest.Digest }) {
			continue
		}
		if err := w.putChildren(ctx, referrer); err != nil {
			return err
		}
		absent = append(absent, referrer.Manifest)
	}
	if len(absent) == 0 {
		return nil
	}
	return w.addReferrers(ctx, g.Manifest.Digest, absent)
}

func (w *Writer) addReferrers(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) error {
	confirm, err := w.Repo.AddReferrers(ctx, subject, referrers)
	if err != nil {
		return err
	}
	w.attached = true
	w.confirms = append(w.confirms, confirm)
	return nil
}

// putLegacy keeps the signatures that were added at the destination under the same tag.
func (w *Writer) putLegacy(ctx context.Context, legacy release.Legacy) error {
	there, err := remote.Lookup(ctx, w.Repo, legacy.Tag)
	if err != nil {
		return err
	}
	if there == nil {
		w.attached = true
		return w.Repo.MoveTag(ctx, legacy.Manifest, legacy.Tag, "")
	}
	added := layersOnlyIn(legacy.Manifest, there)
	if len(added) == 0 {
		return nil
	}
	merged := legacy.Manifest
	if len(layersOnlyIn(there, legacy.Manifest)) > 0 {
		layers := slices.Concat(there.Layers, added)
		merged, err = artifact.NewManifest(oci.Manifest{Config: there.Config, Layers: layers})
		if err != nil {
			return err
		}
	}
	w.attached = true
	return w.Repo.MoveTag(ctx, merged, legacy.Tag, there.Digest)
}

// layersOnlyIn compares annotations too, since they hold an older signature and the layer only what it signs.
func layersOnlyIn(m, other *artifact.Manifest) []oci.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(a oci.Descriptor) bool {
		return slices.ContainsFunc(other.Layers, func(b oci.Descriptor) bool {
			return a.Digest == b.Digest && maps.Equal(a.Annotations, b.Annotations)
		})
	})
}

func (w *Writer) putNames(ctx context.Context, m *artifact.Manifest, names []Name) error {
	for _, name := range names {
		var err error
		if name.Guarded {
			err = w.Repo.MoveTag(ctx, m, name.Name, name.From)
		} else {
			err = w.Repo.PutManifest(ctx, m, name.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
