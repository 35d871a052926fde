package publish

import (
	"cmp"
	"context"
	"errors"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Attach adds a plan to a container image as one more layer, and moves the image's tag. The key may be nil.
func Attach(
	ctx context.Context, job *release.Job, p *plan.Plan, image ref.Reference, key *verify.Key,
) (*Pushed, error) {
	if image.Range != "" {
		return nil, fault.New(fault.Usage, "%s has a range, and attach takes one image", image)
	}
	if image.Digest == "" {
		image.Tag = cmp.Or(image.Tag, ref.Latest)
	}
	writer, err := newAuthorsWriter(job.Session, image, false)
	if err != nil {
		return nil, err
	}
	a := &attachment{job: job, writer: writer, key: key, result: new(Pushed)}
	p = p.Without(job.Cache.Dir, image.Layout)
	if a.result.Name, a.result.Version, err = artifact.Release(p, ""); err != nil {
		return nil, err
	}
	if a.layer, err = artifact.PackLayer(ctx, p, image.Tag); err != nil {
		return nil, err
	}
	defer a.layer.Close()
	if err := a.run(ctx); err != nil {
		return nil, fault.About(image, err)
	}
	if err := job.Session.Commit(ctx); err != nil {
		return nil, err
	}
	return a.result, nil
}

type attachment struct {
	job    *release.Job
	writer *Writer
	key    *verify.Key
	layer  *artifact.Packed
	result *Pushed

	configs []artifact.Blob
	retired []digest.Digest // the manifests that the new ones take the place of
}

func (a *attachment) run(ctx context.Context) error {
	image := a.writer.to
	request := a.writer.requestToVet(a.job, a.result.Name)
	at, err := a.job.Resolve(ctx, request, image.Tag)
	if err != nil {
		return err
	}
	graph, err := a.rewrite(ctx, at.Top)
	if err != nil {
		return err
	}
	// A new digest would take any of the platforms out from under its denial.
	if err := request.Demand.Screen(a.retired...); err != nil {
		return err
	}
	if err := a.vet(ctx, request, at); err != nil {
		return err
	}

	r := Release{Graph: graph, Stored: graph.Manifest.Digest == at.Top.Digest, Signer: a.key}
	r.Blobs = func() error {
		return parallel.Each(ctx, parallel.Blobs, append(a.configs, a.layer.Layers...), func(blob artifact.Blob) error {
			return a.writer.uploadIfAbsent(ctx, blob)
		})
	}
	if image.Tag != "" {
		a.result.Tags = []string{image.Tag}
	}
	if !r.Stored {
		// A tag that was looked up must not have moved since, or someone's newer image would be lost.
		name := cmp.Or(image.Tag, graph.Manifest.Digest.String())
		r.Names = []Name{{Name: name, Guarded: image.Digest == "", From: at.Top.Digest}}
	}
	return a.writer.publish(ctx, r, a.retired, a.result)
}

// vet looks at an image that is about to be signed. Its plugin is replaced, so that plugin's version says nothing.
func (a *attachment) vet(ctx context.Context, request release.Request, at *release.Resolved) error {
	if a.key == nil {
		return nil
	}
	evidence, err := evidenceToVet(ctx, a.job, request, at, a.key)
	if err != nil {
		return err
	}
	labels := release.Labels{Known: true, Name: at.Labels().Name, ImageTag: at.Tag}
	return vet(request, subject{tag: at.Tag, labels: labels, isImage: true, evidence: evidence})
}

func (a *attachment) rewrite(ctx context.Context, old *artifact.Manifest) (*release.Graph, error) {
	if !old.IsIndex() {
		return a.rewriteImage(ctx, old)
	}
	graph := &release.Graph{Manifest: old}
	entries := []oci.Descriptor{}
	var attestations []string
	for _, entry := range old.Manifests {
		if artifact.IsAttestation(entry) {
			attestations = append(attestations, entry.Digest.String())
			continue
		}
		child, err := a.rewriteEntry(ctx, entry)
		if err != nil {
			return nil, err
		}
		if child.Manifest.Digest != entry.Digest {
			graph.Children = append(graph.Children, child)
		}
		entry.Digest = child.Manifest.Digest
		entry.Size = int64(len(child.Manifest.Raw))
		entry.Data = nil
		entries = append(entries, entry)
	}
	if len(graph.Children) == 0 {
		return graph, nil
	}
	// BuildKit's attestations are about the old digests, so they go too.
	a.result.RemovedSignatures = attestations
	a.retired = append(a.retired, old.Digest)
	var err error
	graph.Manifest, err = old.WithManifests(entries)
	return graph, err
}

func (a *attachment) rewriteEntry(ctx context.Context, entry oci.Descriptor) (*release.Graph, error) {
	child, err := a.writer.Repo.Manifest(ctx, entry.Digest.String())
	if err != nil {
		return nil, err
	}
	if child.IsIndex() {
		return nil, errors.New("it is an index of indexes; attach to each of those")
	}
	return a.rewriteImage(ctx, child)
}

func (a *attachment) rewriteImage(ctx context.Context, old *artifact.Manifest) (*release.Graph, error) {
	config, err := remote.Fetch(ctx, a.writer.Repo, old.Config).Bytes()
	if err != nil {
		return nil, err
	}
	image, err := artifact.Attach(old, config, a.layer)
	if err != nil {
		return nil, err
	}
	a.configs = append(a.configs, image.Config)
	if image.Replaced {
		a.result.ReplacedExistingPlugin = true
	}
	if image.Manifest.Digest != old.Digest {
		a.retired = append(a.retired, old.Digest)
	}
	return &release.Graph{Manifest: image.Manifest}, nil
}
