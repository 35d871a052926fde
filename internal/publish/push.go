package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// PushOptions adjust a push. The zero value publishes unsigned, and never replaces a version.
type PushOptions struct {
	Signer *verify.Key
	Tags   []string // more tags, beside the reference's own
	Force  bool     // replace a version that is there with other content
	DryRun bool     // only say what would happen

	Version     string            // stamps a plugin whose manifest has none
	Annotations map[string]string // for the manifest
	PlainImage  bool              // leave out artifactType, which some registries refuse
}

// Push packs a plan and publishes it.
func Push(ctx context.Context, m release.Machine, p *plan.Plan, to ref.Reference, opts PushOptions) (*Pushed, error) {
	session := m.Remote.Session()
	defer session.Close()
	push, err := newPush(m, session, p, to, opts)
	if err != nil {
		return nil, err
	}
	if err := push.run(ctx); err != nil {
		return nil, fault.About(to, err)
	}
	if err := session.Commit(ctx); err != nil {
		return nil, err
	}
	return push.result, nil
}

type push struct {
	writer *Writer
	plan   *plan.Plan
	opts   PushOptions
	limits plan.Limits
	result *Pushed

	upstream verify.Upstream // where it was imported from, if it was
}

// newPush checks all that can be checked without a connection.
func newPush(
	m release.Machine, session *remote.Session, p *plan.Plan, to ref.Reference, opts PushOptions,
) (*push, error) {
	if to.Digest != "" || to.Range != "" {
		return nil, fault.New(fault.Usage, "%s has a digest or a range, and push takes a repository with at most a tag",
			to)
	}
	p = p.Without(m.Cache.Dir, to.Layout)
	name, version, err := artifact.Release(p, opts.Version)
	if err != nil {
		return nil, err
	}
	writer, err := newAuthorsWriter(session, to, opts.DryRun)
	if err != nil {
		return nil, err
	}
	result := &Pushed{Name: name}
	if result.Tags, result.Version, err = chooseTags(to, version, opts.Tags); err != nil {
		return nil, err
	}
	if to.Tag == "" && len(ref.Candidates(result.Tags, "", nil)) == 0 {
		result.Notes = append(result.Notes, fmt.Sprintf(
			"%q is not a version such as 1.2.3, so it is pulled only by its tag, and never by a range or by default",
			version))
	}
	return &push{writer: writer, plan: p, opts: opts, limits: m.Limits, result: result}, nil
}

// run packs, reads the tags and uploads all at once. It decides what to publish when the first two are done.
func (p *push) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	readTags := sync.OnceValues(func() ([]tagState, error) { return p.readTags(ctx) })
	uploads := newUploads(ctx, p.writer)
	stop := func() {
		cancel()
		_ = uploads.wait()
	}
	defer stop()
	go func() {
		// If no tag is in the way, each layer goes as soon as it is packed. Otherwise it may not be needed.
		states, err := readTags()
		isFree := !slices.ContainsFunc(states, func(s tagState) bool { return s.held != nil })
		if err == nil && (isFree || p.opts.Force) {
			uploads.decide(true)
		}
	}()

	packed, err := artifact.Pack(ctx, p.plan, artifact.PackOptions{
		PlainImage:  p.opts.PlainImage,
		Version:     p.opts.Version,
		Annotations: p.opts.Annotations,
		OnLayer:     uploads.add,
	})
	if err != nil {
		return err
	}
	defer packed.Close()
	defer stop() // The uploads read from what was packed, so they end before it is closed.
	uploads.add(packed.Config)

	states, err := readTags()
	if err != nil {
		return err
	}
	m, err := p.chooseManifest(ctx, states, packed)
	if err != nil {
		return err
	}
	tags, err := planTags(p.writer.to, states, p.result.Version, m.Digest, p.opts.Force)
	if err != nil {
		return err
	}
	uploads.decide(m == packed.Manifest)

	p.result.ReplacedExistingPlugin = len(tags.replaced) > 0
	return p.writer.publish(ctx, Release{
		Graph:  &release.Graph{Manifest: m},
		Stored: tags.stored,
		Blobs:  uploads.wait,
		Signer: p.opts.Signer,
		Claim:  verify.Claim{Upstream: p.upstream},
		Names:  tags.names,
	}, tags.replaced, p.result)
}

func (p *push) readTags(ctx context.Context) ([]tagState, error) {
	states, errs := parallel.Map(ctx, parallel.Blobs, p.result.Tags, func(tag string) (tagState, error) {
		held, err := remote.Lookup(ctx, p.writer.Repo, tag)
		return tagState{tag, held}, err
	})
	return states, parallel.First(errs)
}

// chooseManifest gives the one that is published already if it has the same files, so that its digest and
// signatures last. Anyone who can write to the repository may have made that manifest, so a push never signs it.
func (p *push) chooseManifest(
	ctx context.Context, states []tagState, packed *artifact.Packed,
) (*artifact.Manifest, error) {
	theirs := counterpart(states, p.result.Version, packed.Manifest.Digest)
	if theirs == nil || p.opts.Force {
		return packed.Manifest, nil
	}
	same, err := p.hasSameFiles(ctx, theirs, packed)
	if err != nil || !same {
		return packed.Manifest, err
	}
	needsSigning, err := p.lacksOurSignature(ctx, theirs)
	if err != nil {
		return nil, err
	}
	if !needsSigning {
		p.result.Notes = append(p.result.Notes,
			"the same files are published with other annotations or another type, and stay as they are; "+
				"--force replaces them")
		return theirs, nil
	}
	// Under a moving tag, our own manifest simply takes its place.
	holdsVersion := func(s tagState) bool { return s.digest() == theirs.Digest && s.isFixed(p.result.Version) }
	if !slices.ContainsFunc(states, holdsVersion) {
		return packed.Manifest, nil
	}
	at := p.writer.to.At(theirs.Digest)
	return nil, fault.Advise(
		fault.New(fault.Conflict, "%s has the same files under other annotations or another type, "+
			"and a push signs only what it has packed itself", at),
		"push with the --source, --revision and --plain-image that made it, or replace it with --force; "+
			"or look at it, and then: plugship sign %s", text.Word(at.String()))
}

func (p *push) lacksOurSignature(ctx context.Context, m *artifact.Manifest) (bool, error) {
	if p.opts.Signer == nil {
		return false, nil
	}
	claim := claimFor(p.writer.to, m.Digest, p.result.Name, p.result.Version)
	own, err := p.writer.ownSignature(ctx, p.opts.Signer, claim)
	return own == "", err
}

// hasSameFiles compares layers before compression. The other manifest's config only says what they hold,
// so a layer that differs from ours is read.
func (p *push) hasSameFiles(ctx context.Context, theirs *artifact.Manifest, packed *artifact.Packed) (bool, error) {
	if !p.hasSameLabels(theirs, packed.Manifest) {
		return false, nil
	}
	// The config is small, and spares reading the layers of a release that plainly differs.
	if theirs.Config.Digest != packed.Config.Digest {
		data, err := remote.Fetch(ctx, p.writer.Repo, theirs.Config).Bytes()
		if err != nil {
			return false, err
		}
		var config oci.Image
		if json.Unmarshal(data, &config) != nil || !slices.Equal(config.RootFS.DiffIDs, packed.DiffIDs) {
			return false, nil //nolint:nilerr // A config that cannot be read is that of other content.
		}
	}
	for i, layer := range theirs.Layers {
		if layer.Digest == packed.Layers[i].Digest {
			continue
		}
		diffID, err := artifact.DiffID(remote.Fetch(ctx, p.writer.Repo, layer), p.limits)
		if err != nil || diffID != packed.DiffIDs[i] {
			return false, err
		}
	}
	return true, nil
}

func (p *push) hasSameLabels(theirs, ours *artifact.Manifest) bool {
	theirContent, err := theirs.Content(p.limits)
	if err != nil || theirContent.Origin != artifact.Native || len(theirs.Layers) != len(ours.Layers) {
		return false
	}
	ourContent, _ := ours.Content(p.limits)
	return theirContent.Name == ourContent.Name && theirContent.Version == ourContent.Version
}
