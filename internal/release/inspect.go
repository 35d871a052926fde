package release

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Verified is a plugin that passed every check of a pull.
type Verified struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Reference   string            `json:"reference"`
	Digest      digest.Digest     `json:"digest"`
	Signers     []verify.Identity `json:"signers"`
	SignerNames verify.Names      `json:"signer_names,omitempty"`
	Decisions   []verify.Decision `json:"decisions"` // for each rule, the signature that met it
	Notes       []string          `json:"notes,omitempty"`
}

// Verify makes every check of a pull, on what the source holds now, and keeps nothing.
func (j *Job) Verify(ctx context.Context, request Request) (Verified, error) {
	release, done, err := j.ObtainAside(ctx, request)
	if err != nil {
		return Verified{}, err
	}
	defer done()
	found := release.Located()
	return Verified{
		Name:        found.Name,
		Version:     found.Version,
		Reference:   found.Reference,
		Digest:      found.Digest,
		Signers:     found.Signers,
		SignerNames: found.SignerNames,
		Decisions:   release.Decisions,
		Notes:       found.Notes,
	}, nil
}

// VerifyLayout checks every release of a bundle or a layout, and every blob of each.
func (j *Job) VerifyLayout(ctx context.Context, path string, opts Options) ([]Verified, error) {
	releases, err := j.Session.Releases(path)
	if err != nil {
		return nil, err
	}
	verified, errs := parallel.Map(ctx, parallel.Blobs, releases, func(r ref.Reference) (Verified, error) {
		request, err := j.Request(r, opts)
		if err != nil {
			return Verified{}, err
		}
		// It is the layout that is checked, and not whether it is newer than the last pull.
		request.History = nil
		if err := readEveryBlob(ctx, request); err != nil {
			return Verified{}, fault.About(r, err)
		}
		return j.Verify(ctx, request)
	})
	return parallel.Succeeded(verified, errs), errors.Join(errs...)
}

func readEveryBlob(ctx context.Context, request Request) error {
	blobs, err := BlobsAt(ctx, request.Source, request.Ref)
	if err != nil {
		return err
	}
	for _, blob := range blobs {
		blob.Data = nil // so that the file is read, and not the copy in the manifest
		if _, err := remote.Fetch(ctx, request.Source, blob).WriteTo(io.Discard); err != nil {
			return err
		}
	}
	return nil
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
func (m Machine) Contents(ctx context.Context, path string) ([]Carried, error) {
	session := m.Remote.Session()
	defer session.Close()
	releases, err := session.Releases(path)
	if err != nil {
		return nil, err
	}
	contents, errs := parallel.Map(ctx, parallel.Blobs, releases, func(r ref.Reference) (Carried, error) {
		source, err := session.Open(r)
		if err != nil {
			return Carried{}, err
		}
		top, err := source.Manifest(ctx, r.Target())
		if err != nil {
			return Carried{}, err
		}
		content, _ := top.Content(m.Limits)
		carried := Carried{
			Reference: r.Origin().String(),
			Digest:    top.Digest,
			Name:      content.Name,
			Version:   content.Version,
		}
		carried.Stated = Stated(ctx, source, top.Digest).Stated()
		for _, layer := range top.Layers {
			carried.Size += layer.Size
		}
		return carried, nil
	})
	return contents, errors.Join(errs...)
}

// A Version is one tag of a repository.
type Version struct {
	Tag     string        `json:"tag"`
	Version string        `json:"version"`          // empty unless the tag is a full version
	Default bool          `json:"default"`          // what the reference resolves to
	Cached  digest.Digest `json:"cached,omitempty"` // what it stood for when it was pulled
}

// Versions lists a repository's version tags within the reference's range, highest
// first. With no range, its other tags follow.
func (j *Job) Versions(ctx context.Context, r ref.Reference) ([]Version, error) {
	request, err := j.RequestUnder(r, j.Policy)
	if err != nil {
		return nil, err
	}
	tags, err := request.Source.Tags(ctx)
	if err != nil {
		return nil, j.About(r, err)
	}
	listed := ref.Versions(tags, r.Range)
	if r.Range == "" {
		others := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
			return ref.IsAttachmentTag(tag) || ref.IsVersionTag(tag)
		})
		listed = append(listed, slices.Sorted(slices.Values(others))...)
	}
	chosen := j.defaultTag(ctx, request, tags)
	cached := request.History.CachedTags()
	var versions []Version
	for _, tag := range listed {
		versions = append(versions, Version{
			Tag:     tag,
			Version: ref.TagVersion(tag),
			Default: tag == chosen,
			Cached:  cached[tag],
		})
	}
	return versions, nil
}

// defaultTag is the one that a pull would take, or none. It looks at a release only if the tags alone cannot tell.
func (j *Job) defaultTag(ctx context.Context, request Request, tags []string) string {
	candidates := ref.Candidates(tags, request.Ref.Range, nil)
	if request.Ref.IsExact() || len(candidates) == 0 {
		return request.Ref.Tag
	}
	hasDenials := slices.ContainsFunc(j.Policy, func(level verify.Level) bool { return len(level.Denials) > 0 })
	if !hasDenials && len(ref.Undecided(tags, request.Ref.Range)) == 0 {
		return candidates[0]
	}
	request.Demand = request.Demand.OrUnsigned()
	release, err := j.Check(ctx, request)
	if release == nil || errors.Is(err, verify.ErrDenied) || errors.Is(err, errOtherVersion) {
		return ""
	}
	return release.Tag
}
