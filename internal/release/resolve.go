package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/plugship/plugship/verify"
)

// Resolved is the manifest that a request stands for. A tag is looked up once, and from
// then on the release is named by digest.
type Resolved struct {
	// Tag is empty if only a digest was asked for.
	Tag string
	// Top and Image differ if the top is an index.
	Top, Image *artifact.Manifest
	Content    artifact.Content

	source remote.Source
	search *search
}

// Digests are all that a denial could name the release by.
func (at *Resolved) Digests() []digest.Digest {
	return slices.Compact([]digest.Digest{at.Top.Digest, at.Image.Digest})
}

// Labels are what the manifest says, which unpacking later holds it to. Another tool's manifest says nothing.
func (at *Resolved) Labels() Labels {
	if at.Content.Origin == artifact.Foreign {
		return Labels{}
	}
	return Labels{Known: true, Name: at.Content.Name, Version: at.Content.Version, ImageTag: at.Content.ImageTag}
}

func (at *Resolved) labelsOf(tree *artifact.Tree) Labels {
	return Labels{Known: true, Name: tree.Name, Version: tree.Version, ImageTag: at.Content.ImageTag}
}

// Resolve fetches the manifest at the request's digest, or else at the tag, and starts the search for its signatures.
func (j *Job) Resolve(ctx context.Context, request Request, tag string) (*Resolved, error) {
	if err := request.Demand.Screen(request.Ref.Digest); err != nil {
		return nil, err
	}
	at := &Resolved{Tag: tag, source: request.Source}
	if _, isOffline := request.Source.(offline); isOffline || !request.Fresh {
		at.source = cacheFirst{request.Source, j.Cache}
	}

	// The cache holds a manifest under its digest alone. It answers for this repository only if this
	// repository once gave it, or else a lock could file anything under any name.
	source := request.Source
	if d := request.Ref.Digest; d != "" {
		served, wasServed := j.served(request, d)
		if wasServed {
			source = at.source
		}
		// The digest is known already, so the search need not wait for the manifest.
		at.search = startSearch(ctx, at.source, request, d, served)
	}
	var err error
	if at.Top, err = source.Manifest(ctx, cmp.Or(request.Ref.Digest.String(), tag)); err != nil {
		return nil, err
	}
	if at.search == nil {
		pulled, _ := request.history().Release(at.Top.Digest)
		at.search = startSearch(ctx, at.source, request, at.Top.Digest, pulled)
	}

	if at.Image, err = imageOf(ctx, at.source, at.Top); err != nil {
		return nil, err
	}
	if err := request.Demand.Screen(at.Digests()...); err != nil {
		return nil, err
	}
	at.Content, err = at.Image.Content(j.Limits)
	return at, err
}

// served finds what is recorded of a digest that the request's repository has given before.
func (j *Job) served(request Request, d digest.Digest) (cache.Release, bool) {
	if request.History == nil {
		return cache.Release{}, false
	}
	if release, found := request.History.Release(d); found {
		return release, true
	}
	if release, found := j.Names.Served(request.Ref.Name(), d); found {
		return release, true
	}
	// A record may have been lost. The files are still good, and a site with no network needs them.
	wasSalvaged := slices.ContainsFunc(request.History.Salvaged, func(tag cache.Tag) bool { return tag.Digest == d })
	return cache.Release{}, request.Served || wasSalvaged
}

func imageOf(ctx context.Context, source remote.Source, top *artifact.Manifest) (*artifact.Manifest, error) {
	if !top.IsIndex() {
		return top, nil
	}
	child, err := top.Child()
	if err != nil {
		return nil, err
	}
	return source.Manifest(ctx, child.Digest.String())
}

// maxPassedOver bounds how many releases of a range are tried, as when all are by a denied signer.
const maxPassedOver = 50

// choose tries the tags that could answer a request, best first. It passes over a release that is denied, or whose
// version turns out not to be what its tag suggests. Any other refusal is final, since a missing
// signature on the newest release is something that the user has to hear of.
func choose(ctx context.Context, request Request, try func(tag string) (*Release, error)) (*Release, error) {
	tags, err := Candidates(ctx, request)
	if err != nil {
		return nil, err
	}
	var notes []string
	var first *Release
	var firstErr error
	isCheckoutsChoice := false
	for _, tag := range tags[:min(len(tags), maxPassedOver)] {
		release, err := try(tag)
		switch {
		case err == nil:
			release.Notes = notes
			release.isCheckoutsChoice = isCheckoutsChoice
			return release, nil
		case errors.Is(err, verify.ErrDenied):
			notes = append(notes, fmt.Sprintf("%s is denied, and was passed over", request.Ref.Tagged(tag)))
			isCheckoutsChoice = isCheckoutsChoice || errors.Is(err, verify.ErrDeniedByCheckout)
		case !errors.Is(err, errOtherVersion):
			return release, err
		}
		if firstErr == nil {
			first, firstErr = release, err
		}
	}
	if len(notes) > 1 && len(notes) == len(tags) {
		firstErr = fmt.Errorf("every release that fits is denied; the newest: %w", firstErr)
	}
	return first, firstErr
}

// Candidates gives the tags that could answer a request, best first. There is at least
// one, which is empty for a lone digest.
func Candidates(ctx context.Context, request Request) ([]string, error) {
	if request.Ref.IsExact() {
		return []string{request.Ref.Tag}, nil
	}
	if err := request.Demand.Screen(); err != nil {
		return nil, err
	}
	tags, err := request.Source.Tags(ctx)
	if err != nil {
		return nil, err
	}
	held, err := versionsHeld(ctx, request.Source, ref.Undecided(tags, request.Ref.Range))
	if err != nil {
		return nil, err
	}
	if candidates := ref.Candidates(tags, request.Ref.Range, held); len(candidates) > 0 {
		return candidates, nil
	}
	shown := ref.Versions(tags, "")
	if len(shown) == 0 {
		shown = slices.DeleteFunc(tags, ref.IsAttachmentTag)
	}
	problem := fault.New(fault.NotFound, "%s has no version that fits; name a tag\n  it has: %s",
		request.Ref, cmp.Or(strings.Join(shown[:min(len(shown), 10)], ", "), "none"))
	return nil, fault.New(ErrNoVersion, "%w", problem)
}

// ErrNoVersion marks a repository that exists, and has no tag which could answer a request.
var ErrNoVersion = errors.New("has no version that fits")

// versionsHeld reads what the manifests under some tags claim. That only orders the candidates, and Accept checks it.
func versionsHeld(ctx context.Context, source remote.Source, tags []string) (map[string]string, error) {
	tags = tags[:min(len(tags), maxPassedOver)]
	manifests, errs := parallel.Map(ctx, parallel.Blobs, tags, func(tag string) (*artifact.Manifest, error) {
		return remote.Lookup(ctx, source, tag)
	})
	held := map[string]string{}
	for i, m := range manifests {
		if m != nil {
			held[tags[i]] = m.Annotations[oci.AnnotationVersion]
		}
	}
	return held, parallel.First(errs)
}
