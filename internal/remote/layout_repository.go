package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// Repository gives one repository of the layout. A layout that other tools made has only the one with no name.
func (l *Layout) Repository(name string) Repository { return layoutRepository{l, name} }

// A layoutRepository is one repository in a layout. All the repositories of a layout share its blobs.
type layoutRepository struct {
	*Layout
	name string
}

func (r layoutRepository) reference() ref.Reference {
	return ref.Reference{Layout: r.path, Repository: r.name}
}

func (r layoutRepository) Manifest(_ context.Context, tagOrDigest string) (*artifact.Manifest, error) {
	wanted := r.reference().WithTarget(tagOrDigest)
	r.mu.Lock()
	entry, named := r.index.named[r.name][tagOrDigest]
	_, unnamed := r.index.unnamed[wanted.Digest]
	err := r.checkExists()
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	d := cmp.Or(wanted.Digest, entry.Digest)
	m, err := r.manifest(d)
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	if named || unnamed {
		return nil, r.missing(d)
	}
	return nil, fault.New(fault.NotFound, "%s is not in the layout", wanted)
}

func (r layoutRepository) Open(_ context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	file, err := r.files.open(blobPath(blob.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, r.missing(blob.Digest)
	}
	return file, err
}

func (r layoutRepository) Tags(context.Context) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkExists(); err != nil {
		return nil, err
	}
	releases := r.index.named[r.name]
	if len(releases) == 0 {
		return nil, fault.New(fault.NotFound,
			"%s names no repository of that layout; write oci:PATH//REPO, as listed by: plugship inspect %s",
			r.reference(), text.Word(r.path))
	}
	names := slices.Sorted(maps.Keys(releases))
	return slices.DeleteFunc(names, func(name string) bool { return ref.CheckTag(name) != nil }), nil
}

// Referrers are the entries without a name that have the subject, which is how ORAS keeps them.
func (r layoutRepository) Referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	tagged, err := fallbackReferrers(ctx, r, subject)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.referrers == nil {
		r.referrers = r.readReferrers()
	}
	listed := r.referrers[subject]
	return slices.Concat(listed, missing(tagged, listed)), nil
}

// readReferrers groups the entries without a name by their subject. The caller holds the lock.
func (r layoutRepository) readReferrers() map[digest.Digest][]oci.Descriptor {
	referrers := map[digest.Digest][]oci.Descriptor{}
	for _, d := range slices.Sorted(maps.Keys(r.index.unnamed)) {
		entry := r.index.unnamed[d]
		// An entry that names its subject stays listed even if its manifest is damaged, so the damage is reported.
		if subject := digest.Digest(entry.Annotations[annotationSubject]); subject != "" {
			referrers[subject] = append(referrers[subject], entry)
			continue
		}
		m, err := r.manifest(d)
		if err == nil && m.Subject != nil {
			referrers[m.Subject.Digest] = append(referrers[m.Subject.Digest], m.Listing())
		}
	}
	return referrers
}

// Unlisted finds nothing, since a layout's index is changed atomically.
func (layoutRepository) Unlisted(context.Context, digest.Digest, []oci.Descriptor) ([]string, error) {
	return nil, nil
}

func (r layoutRepository) Has(_ context.Context, blob oci.Descriptor) (bool, error) {
	return r.carries(blob), nil
}

func (r layoutRepository) PutBlob(_ context.Context, blob artifact.Blob) error {
	return r.files.put(blob)
}

func (r layoutRepository) PutManifest(_ context.Context, m *artifact.Manifest, name string) error {
	if !r.carries(m.Descriptor()) {
		if err := r.files.put(m.Blob()); err != nil {
			return err
		}
	}
	if name != "" {
		r.record(edit{repository: r.name, name: name, target: m.Descriptor()})
	}
	return nil
}

func (r layoutRepository) MoveTag(ctx context.Context, m *artifact.Manifest, tag string, from digest.Digest) error {
	if err := r.PutManifest(ctx, m, ""); err != nil {
		return err
	}
	r.record(edit{repository: r.name, name: tag, target: m.Descriptor(), guarded: true, before: from})
	return nil
}

func (r layoutRepository) AddReferrers(
	ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest,
) (Confirm, error) {
	for _, m := range referrers {
		if err := r.PutManifest(ctx, m, ""); err != nil {
			return nil, err
		}
		entry := m.Listing()
		entry.Annotations = map[string]string{annotationSubject: subject.String()}
		r.record(edit{target: entry})
		r.noteReferrer(subject, entry)
	}
	return Confirmed, nil
}

// noteReferrer adds a recorded entry to the referrers, if they have been read. Another goroutine
// may have read them since the entry was recorded, so it is added only if it is not there yet.
func (r layoutRepository) noteReferrer(subject digest.Digest, entry oci.Descriptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.referrers == nil {
		return
	}
	listed := r.referrers[subject]
	r.referrers[subject] = append(listed, missing([]oci.Descriptor{entry}, listed)...)
}
