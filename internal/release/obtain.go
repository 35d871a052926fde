package release

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
)

// Obtain verifies a release, and then unpacks it. Its tree has no name in the cache until it is remembered.
func (j *Job) Obtain(ctx context.Context, w *cache.Writer, request Request) (*Release, error) {
	release, err := choose(ctx, request, func(tag string) (*Release, error) { return j.obtain(ctx, w, request, tag) })
	if err != nil {
		return nil, j.About(request.Ref, err)
	}
	return release, nil
}

// obtain is the product's central promise: nothing is unpacked before it is accepted,
// and nothing is published before what was unpacked is accepted too.
func (j *Job) obtain(ctx context.Context, w *cache.Writer, request Request, tag string) (*Release, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	at, err := j.Resolve(ctx, request, tag)
	if err != nil {
		return nil, err
	}
	layers := w.Download(ctx, j.layers(ctx, request, at))
	defer layers.Wait()
	defer cancel() // This one runs first, so that a refusal does not wait for the downloads.

	evidence := j.gather(request, at)
	if _, err := Accept(request, tag, at.Labels(), evidence.Evidence); err != nil {
		return nil, err
	}

	staged, err := w.Unpack(ctx, j.treeOf(request, at), layers)
	if err != nil {
		return nil, err
	}
	defer staged.Discard()
	labels := at.labelsOf(staged.Tree)
	accepted, err := Accept(request, tag, labels, evidence.Evidence)
	if err != nil {
		return nil, err
	}

	tree, err := staged.Publish(ctx)
	if err != nil {
		return nil, err
	}
	release := &Release{Request: request, Resolved: at, Accepted: accepted, Tree: tree, labels: labels, found: evidence}
	return release, release.keepManifests(w)
}

// Check makes the decisions of [Job.Obtain] that need no layer.
// If it refuses a release, that release still has the tag which was chosen.
func (j *Job) Check(ctx context.Context, request Request) (*Release, error) {
	return choose(ctx, request, func(tag string) (*Release, error) {
		release := &Release{Request: request, Resolved: &Resolved{Tag: tag}}
		at, err := j.Resolve(ctx, request, tag)
		if err != nil {
			return release, err
		}
		release.Resolved = at
		release.labels = at.Labels()
		release.found = j.gather(request, at)
		release.Accepted, err = Accept(request, tag, release.labels, release.found.Evidence)
		return release, err
	})
}

// Pull obtains releases into the cache and names them there. It gives those that
// succeeded, beside the errors of the rest.
func (j *Job) Pull(ctx context.Context, requests []Request) ([]*Located, error) {
	w, err := j.Cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	releases, errs := parallel.Map(ctx, parallel.Plugins, requests, func(request Request) (*Release, error) {
		return j.Obtain(ctx, w, request)
	})
	pulled, err := j.remember(ctx, w, parallel.Succeeded(releases, errs))
	return pulled, errors.Join(append(errs, err)...)
}

// ObtainAside is [Job.Obtain] into a temporary folder, which done deletes.
func (j *Job) ObtainAside(ctx context.Context, request Request) (release *Release, done func(), err error) {
	w, err := cache.Temporary()
	if err != nil {
		return nil, nil, err
	}
	request.Fresh = true
	if release, err = j.Obtain(ctx, w, request); err != nil {
		w.Close()
		return nil, nil, err
	}
	return release, w.Close, nil
}

// layers gives what to download. With no rule a refusal is certain, and saying who did sign needs no layer.
func (j *Job) layers(ctx context.Context, request Request, at *Resolved) []artifact.Blob {
	if !request.Demand.CanAdmit() {
		return nil
	}
	var layers []artifact.Blob
	for _, layer := range at.Content.Layers {
		layers = append(layers, j.Session.Metered(remote.Fetch(ctx, at.source, layer)))
	}
	return layers
}

func (j *Job) treeOf(request Request, at *Resolved) cache.Job {
	tree := cache.Job{Key: at.Image.Digest, Content: at.Content, Limits: j.Limits}
	for _, earlier := range slices.Backward(request.history().Releases) {
		if earlier.TreeKey() != tree.Key {
			tree.Earlier = earlier.TreeKey()
			break
		}
	}
	return tree
}

// keepManifests stores all that is needed to verify the release again offline.
func (r *Release) keepManifests(w *cache.Writer) error {
	blobs := []artifact.Blob{r.Top.Blob()}
	if r.Image != r.Top {
		blobs = append(blobs, r.Image.Blob())
	}
	for _, h := range r.found.holders {
		blobs = append(blobs, h.manifest.Blob())
		for _, blob := range h.blobs {
			isInline := func(layer oci.Descriptor) bool { return digest.FromBytes(layer.Data) == blob.Digest }
			if !slices.ContainsFunc(h.manifest.Layers, isInline) {
				blobs = append(blobs, blob)
			}
		}
	}
	for _, blob := range blobs {
		if err := w.Put(blob); err != nil {
			return err
		}
	}
	return nil
}

// About names the reference that an error is about, and the mirror that answered for it.
func (j *Job) About(r ref.Reference, err error) error {
	if location, _ := j.Settings.Location(r); location != r && !strings.Contains(err.Error(), location.Name()) {
		err = fault.Errorf("%w\n  read from the mirror %s", err, location.Name())
	}
	return fault.About(r, err)
}
