package plugship

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// PushOptions adjust [Client.Push]. The zero value publishes unsigned, and never replaces a version.
type PushOptions struct {
	Signer *verify.Key
	Tags   []string // more tags, beside the reference's own
	Force  bool     // replace a version that is there with other content
	DryRun bool     // only say what would happen

	Version     string            // stamps a plugin whose manifest has none
	Annotations map[string]string // for the manifest
	PlainImage  bool              // leave out artifactType, which some registries refuse
}

// Push packs a plan and publishes it. With no tag in the reference it uses the plugin's
// version, else latest. A signed push never exposes an unsigned tag, and pushing the
// same content again only adds a missing signature.
func (c *Client) Push(ctx context.Context, p *plan.Plan, reference string, opts PushOptions) (*Pushed, error) {
	ref, err := remote.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	session := c.registry.Session()
	defer session.Close()
	push, err := c.newPush(session, p, ref, opts)
	if err != nil {
		return nil, err
	} else if err := push.run(ctx); err != nil {
		return nil, about(ref, err)
	}
	return &push.Pushed, session.Commit(ctx)
}

type push struct {
	*publication
	plan *plan.Plan
	opts PushOptions
}

// newPush checks all that can be checked without a connection.
func (c *Client) newPush(session *remote.Session, p *plan.Plan, ref remote.Reference, opts PushOptions) (*push, error) {
	if ref.Digest != "" || ref.Range != "" {
		return nil, fault.New(fault.Usage, "%s has a digest or a range, and push takes a repository with at most a tag", ref)
	}
	p = p.Without(c.cache.Dir, ref.Layout)
	name, version, err := artifact.Release(p, opts.Version)
	if err != nil {
		return nil, err
	}
	publication, err := c.newPublication(session, ref, opts.Signer)
	if err != nil {
		return nil, err
	}
	publication.Name, publication.Version, publication.dryRun = name, version, opts.DryRun
	for _, tag := range slices.Concat([]string{cmp.Or(ref.Tag, version, remote.Latest)}, opts.Tags) {
		tag = remote.VersionTag(tag)
		if err := remote.CheckTag(tag); err != nil || remote.IsAttachmentTag(tag) {
			return nil, fault.New(fault.Usage, "%s: %w; name another", ref, cmp.Or(err, errors.New("tags named sha256-… hold signatures")))
		} else if !remote.Agrees(tag, publication.Version) {
			return nil, fmt.Errorf("%s: tag %s does not agree with the plugin's version, %q; change the version in its manifest, or leave the tag out", ref.Name(), tag, publication.Version)
		}
		if !slices.Contains(publication.Tags, tag) {
			publication.Tags, publication.Version = append(publication.Tags, tag), cmp.Or(publication.Version, remote.TagVersion(tag))
		}
	}
	if ref.Tag == "" && remote.Choose(publication.Tags, "") == "" {
		publication.Notes = append(publication.Notes, fmt.Sprintf("%q is not a version such as 1.2.3, so it is pulled only by its tag, and never by a range or by default", version))
	}
	return &push{publication, p, opts}, nil
}

// run uploads each layer as soon as it is packed, unless a version that is there already has to be compared first.
func (p *push) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tagsRead := sync.OnceValue(func() error { return p.readTags(ctx) })
	go tagsRead() //nolint:errcheck // It is waited for below.

	var uploads errgroup.Group
	var decision error // nil lets the uploads go on
	decided, uploading := make(chan struct{}), make(chan struct{}, parallelBlobs)
	send := func(blob artifact.Blob) {
		uploads.Go(func() error {
			uploading <- struct{}{}
			defer func() { <-uploading }()
			return p.send(ctx, blob, func() error {
				if err := tagsRead(); err != nil || len(p.before) == 0 || p.opts.Force {
					return err
				}
				<-decided
				return decision
			})
		})
	}
	packed, err := artifact.Pack(ctx, p.plan, artifact.PackOptions{PlainImage: p.opts.PlainImage, Version: p.opts.Version, Annotations: p.opts.Annotations, OnLayer: send})
	var m *artifact.Manifest
	if err == nil {
		defer packed.Close()
		send(packed.Config)
		if err = tagsRead(); err == nil {
			m, err = p.decide(ctx, packed)
		}
	}
	if decision = err; err == nil && m != packed.Manifest {
		decision = errNotNeeded
	}
	close(decided)
	defer func() {
		cancel()
		_ = uploads.Wait()
	}()
	if err != nil {
		return err
	}
	stored := slices.ContainsFunc(p.Tags, func(tag string) bool { return p.before[tag] != nil && p.before[tag].Digest == m.Digest })
	return p.finish(ctx, m, stored, func() error {
		if err := uploads.Wait(); !errors.Is(err, errNotNeeded) {
			return err
		}
		return nil
	})
}

var errNotNeeded = errors.New("the same content is there under another digest")

func (p *push) readTags(ctx context.Context) error {
	held := make([]*artifact.Manifest, len(p.Tags))
	errs := each(ctx, len(p.Tags), parallelBlobs, func(i int) (err error) {
		held[i], err = optional(p.repo.Manifest(ctx, p.Tags[i]))
		return err
	})
	for i, m := range held {
		if m != nil {
			p.before[p.Tags[i]] = m
		}
	}
	return cmp.Or(errs...)
}

// decide gives the manifest to publish: the one that is there if it has the same content, so that its digest and signatures last.
func (p *push) decide(ctx context.Context, packed *artifact.Packed) (*artifact.Manifest, error) {
	m := packed.Manifest
	at := slices.IndexFunc(p.Tags, func(tag string) bool { return p.before[tag] != nil && (tag == p.Tags[0] || p.isFixed(tag)) })
	if at >= 0 && !p.opts.Force && p.before[p.Tags[at]].Digest != m.Digest {
		if same, err := p.sameContent(ctx, p.before[p.Tags[at]], packed); err != nil {
			return nil, err
		} else if same {
			m = p.before[p.Tags[at]]
			p.Notes = append(p.Notes, "the same files are published with other annotations or another type, and stay as they are; --force replaces them")
		}
	}
	for _, tag := range p.Tags {
		if old := p.before[tag]; old == nil || old.Digest == m.Digest {
			continue
		} else if p.isFixed(tag) && !p.opts.Force {
			return nil, fault.New(fault.Conflict, "%s is already published with other content, and a version never changes\n  raise the version, or replace it with --force", p.ref.Tagged(tag))
		}
		p.ReplacedExistingPlugin = true
	}
	return m, nil
}

func (p *push) isFixed(tag string) bool {
	return remote.IsFixed(tag, p.before[tag].Annotations[oci.AnnotationVersion], p.Version)
}

// sameContent compares layers before compression. What is there may get our signature, so the registry's word for it is not taken.
func (p *push) sameContent(ctx context.Context, old *artifact.Manifest, packed *artifact.Packed) (bool, error) {
	theirs, err := old.Content(p.Client.opts.Limits)
	ours, _ := packed.Manifest.Content(p.Client.opts.Limits)
	if err != nil || theirs.Origin != artifact.Native || theirs.Name != ours.Name || theirs.Version != ours.Version || len(old.Layers) != len(packed.Layers) {
		return false, nil //nolint:nilerr // What cannot be read as a plugin is other content.
	}
	if old.Config.Digest != packed.Config.Digest {
		var config oci.Image
		data, err := remote.Fetch(ctx, p.repo, old.Config).Bytes()
		if err != nil || json.Unmarshal(data, &config) != nil || !slices.Equal(config.RootFS.DiffIDs, packed.DiffIDs) {
			return false, err
		}
	}
	for i, layer := range old.Layers {
		if layer.Digest == packed.Layers[i].Digest {
			continue
		} else if id, err := artifact.DiffID(remote.Fetch(ctx, p.repo, layer), p.Client.opts.Limits); id != packed.DiffIDs[i] {
			return false, err
		}
	}
	return true, nil
}
