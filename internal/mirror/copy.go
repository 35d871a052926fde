package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/publish"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A copying is the mirroring of one release.
type copying struct {
	run     *run
	request release.Request
	to      ref.Reference
	// protections are the rules that apply because of where it lands.
	protections []verify.Applied
	// within is the range that chose its tag, if one did.
	within string
	// isOptional is set for one version among all, which is left out if it is denied.
	isOptional bool

	result *Mirrored
	err    error
}

// name is what it goes by at the destination.
func (c *copying) name() string { return cmp.Or(c.to.Tag, c.to.Digest.String()) }

func (c *copying) copy(ctx context.Context, q *queue) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	writer, err := publish.NewWriter(c.run.job.Session, c.to, c.run.opts.DryRun)
	if err != nil {
		return err
	}
	checked, graph, err := c.look(ctx, writer.Repo, q)
	if err != nil {
		return c.refused(err)
	}
	c.result.Digest = checked.Top.Digest
	if !ref.Within(checked.Rank, c.within) {
		return c.refused(errOutsideRange)
	}

	written := publish.Release{Graph: graph}
	movesName, err := c.chooseNames(ctx, writer.Repo, q.held, checked, &written)
	if err != nil {
		return err
	}
	lacking, err := c.lacking(ctx, writer.Repo, graph.Blobs())
	if err != nil {
		return err
	}
	c.count(checked, graph, lacking)
	isNew := !written.Stored || len(lacking) > 0
	if !c.run.opts.DryRun {
		attached, err := c.transfer(ctx, writer, written, lacking)
		if err != nil {
			return err
		}
		isNew = isNew || attached
	}

	c.result.Status = release.Unchanged
	if isNew {
		c.result.Status = release.Published
	}
	if movesName {
		q.held = checked.Top
	}
	return nil
}

var errOutsideRange = fault.New(fault.Untrusted, "its version is outside the range that its tag suggests")

// refused leaves out an optional release that is not wanted. Any other refusal is an error.
func (c *copying) refused(err error) error {
	isDenied := errors.Is(err, verify.ErrDenied)
	if c.isOptional && (isDenied || errors.Is(err, errOutsideRange)) {
		reason := "is outside the range"
		if isDenied {
			reason = "is denied"
		}
		c.result.Status = release.Skipped
		c.result.Notes = append(c.result.Notes, fmt.Sprintf("%s %s, and was left out", c.request.Ref, reason))
		return nil
	}
	if len(c.protections) > 0 && errors.Is(err, fault.Untrusted) && !isDenied {
		return fmt.Errorf("it would land at %s, which %s protects: %w", c.to.Name(), c.protections[0], err)
	}
	return err
}

// look checks the release, reads its graph and looks at the destination, all at once.
// The source remembers its answers, so all three see one and the same release.
func (c *copying) look(
	ctx context.Context, destination remote.Source, q *queue,
) (*release.Release, *release.Graph, error) {
	var graph *release.Graph
	var others errgroup.Group
	others.Go(func() (err error) {
		if !q.hasLooked {
			q.held, err = remote.Lookup(ctx, destination, c.name())
			q.hasLooked = err == nil
		}
		return err
	})
	others.Go(func() error {
		top, err := c.request.Source.Manifest(ctx, c.request.Ref.Target())
		if err == nil {
			graph, err = release.Walk(ctx, c.request.Source, top)
		}
		return err
	})
	checked, refusal := c.run.job.Check(ctx, c.request)
	err := others.Wait()
	if refusal != nil {
		return nil, nil, refusal
	}
	return checked, graph, err
}

// chooseNames decides what the release is called at the destination, where its name now holds held, or nil.
func (c *copying) chooseNames(
	ctx context.Context, destination remote.Source, held *artifact.Manifest,
	checked *release.Release, r *publish.Release,
) (movesName bool, err error) {
	byDigest := []publish.Name{{Name: checked.Top.Digest.String()}}
	r.Stored = held != nil && held.Digest == checked.Top.Digest
	switch {
	case c.to.Tag == "":
	case r.Stored:
		return false, nil
	case held == nil:
		r.Names = []publish.Name{{Name: c.to.Tag, Guarded: true}}
		return true, nil
	default:
		moves, err := c.mayMove(ctx, destination, held, checked)
		if err != nil || moves {
			r.Names = []publish.Name{{Name: c.to.Tag, Guarded: true, From: held.Digest}}
			return moves, err
		}
		c.result.Destination = c.to.At(checked.Top.Digest).String()
		there, err := remote.Lookup(ctx, destination, checked.Top.Digest.String())
		if err != nil {
			return false, err
		}
		r.Stored = there != nil
	}
	// A layout finds a digest whichever repository has it, so there the name may still be missing.
	if !r.Stored || c.to.Layout != "" {
		r.Names = byDigest
	}
	return false, nil
}

func (c *copying) mayMove(
	ctx context.Context, destination remote.Source, held *artifact.Manifest, checked *release.Release,
) (bool, error) {
	m := move{
		to:            c.to.Tagged(c.to.Tag),
		from:          held,
		next:          checked.Top,
		nextRank:      checked.Rank,
		isFromLock:    c.request.Ref.Digest != "",
		mayGoBackward: c.run.opts.AllowDowngrade,
		remedy:        c.run.remedy,
	}
	var err error
	if m.nextRank == "" {
		if m.nextRank, err = c.run.job.StatedRank(checked.Resolved); err != nil {
			return false, err
		}
	}
	if m.fromRank, err = c.rankHeld(ctx, destination, held); err != nil {
		return false, err
	}
	moves, note, err := m.decide()
	if note != "" {
		c.result.Notes = append(c.result.Notes, note)
	}
	return moves, err
}

// rankHeld is the version that a tag may not go back from. It is empty for what is no plugin, or is denied by the user.
func (c *copying) rankHeld(ctx context.Context, destination remote.Source, held *artifact.Manifest) (string, error) {
	at, err := c.run.job.Resolve(ctx, release.Request{
		Ref:    c.to.At(held.Digest),
		Demand: c.run.job.Policy.Without(verify.Project).Denials().OrUnsigned(),
		Source: known{destination, held},
		Fresh:  true,
	}, c.to.Tag)
	_, noChild := held.Child()
	isCollection := held.IsIndex() && noChild != nil
	switch {
	case at != nil:
		return c.run.job.StatedRank(at)
	case errors.Is(err, verify.ErrDenied), errors.Is(err, fault.NotFound), isCollection:
		return "", nil
	}
	return "", err
}

// known answers for one manifest itself. In a dry run, the destination has not been given it.
type known struct {
	remote.Source
	manifest *artifact.Manifest
}

func (k known) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	if name == k.manifest.Digest.String() {
		return k.manifest, nil
	}
	return k.Source.Manifest(ctx, name)
}

// lacking gives the blobs that the destination does not have, and will not get from an earlier bundle.
func (c *copying) lacking(
	ctx context.Context, destination remote.Repository, blobs []oci.Descriptor,
) ([]oci.Descriptor, error) {
	has, errs := parallel.Map(ctx, parallel.Blobs/2, blobs, func(blob oci.Descriptor) (bool, error) {
		if c.run.earlier[carried{c.to.Repository, blob.Digest}] {
			return true, nil
		}
		return destination.Has(ctx, blob)
	})
	var lacking []oci.Descriptor
	for i, blob := range blobs {
		if !has[i] {
			lacking = append(lacking, blob)
		}
	}
	return lacking, parallel.First(errs)
}

func (c *copying) count(checked *release.Release, graph *release.Graph, lacking []oci.Descriptor) {
	c.result.Signers = checked.Signers()
	c.result.SignerNames = c.request.Demand.Names(c.result.Signers...)
	c.result.Verified = len(c.result.Signers) > 0
	c.result.Attachments = graph.Attachments()
	c.result.Blobs = len(lacking)
	for _, blob := range lacking {
		c.result.Bytes += blob.Size
	}
}
