package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// A Layout is an OCI image layout, in a folder or in a .tar, which is then called
// a bundle. It may hold many repositories. It is safe for concurrent use.
type Layout struct {
	path  string
	files layoutFiles

	mu        sync.Mutex
	index     *index
	edits     []edit
	referrers map[digest.Digest][]oci.Descriptor // read on first use
}

// layoutFiles is where a layout is kept.
type layoutFiles interface {
	// open reads a slash-separated path of the layout.
	open(name string) (io.ReadSeekCloser, error)
	put(blob artifact.Blob) error
	// update replaces index.json, atomically, with what change makes of the present one.
	update(ctx context.Context, change func(*index) ([]byte, error)) error
	close()
}

// OpenLayout opens the layout or bundle at path, which need not exist yet. It writes nothing.
func OpenLayout(path string) (l *Layout, err error) {
	l = &Layout{path: path, files: newFolder(path)}
	if (ref.Reference{Layout: path}).IsBundle() {
		if l.files, err = openBundle(path); err != nil {
			return nil, err
		}
	}
	if l.index, err = readIndex(l.files); err != nil {
		l.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

// Close drops what is not committed.
func (l *Layout) Close() { l.files.close() }

// MarkPartial records that the layout lacks blobs on purpose, because an earlier one carries them.
func (l *Layout) MarkPartial() { l.index.partial = true }

// References lists every release in the layout, sorted. What is attached to them is not among them.
func (l *Layout) References() ([]ref.Reference, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var refs []ref.Reference
	for repository, releases := range l.index.named {
		for name := range releases {
			if !ref.IsAttachmentTag(name) {
				refs = append(refs, ref.Reference{Layout: l.path, Repository: repository}.WithTarget(name))
			}
		}
	}
	slices.SortFunc(refs, func(a, b ref.Reference) int {
		return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Digest, b.Digest))
	})
	return refs, l.checkExists()
}

func (l *Layout) checkExists() error {
	if !l.index.exists && len(l.edits) == 0 {
		return fault.New(fault.NotFound, "there is no OCI layout at %s", l.path)
	}
	return nil
}

func blobPath(d digest.Digest) string { return "blobs/sha256/" + d.Encoded() }

func (l *Layout) manifest(d digest.Digest) (*artifact.Manifest, error) {
	if artifact.CheckDigest(d) != nil {
		return nil, fs.ErrNotExist
	}
	file, err := l.files.open(blobPath(d))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, text.MaxDocument+1))
	if err != nil {
		return nil, err
	} else if got := digest.FromBytes(raw); got != d && len(raw) <= text.MaxDocument {
		return nil, fault.New(fault.Tampered, "blob %s in %s is altered: its content has digest %s", d, l.path, got)
	}
	return artifact.ParseManifest(raw)
}

func (l *Layout) missing(d digest.Digest) error {
	if l.index.partial {
		return fault.New(fault.Tampered, "blob %s is not in %s, which was made with --since; import the earlier bundle first", d, l.path)
	}
	return fault.New(fault.Tampered, "blob %s is missing from %s, which is incomplete", d, l.path)
}

func (l *Layout) carries(blob oci.Descriptor) bool {
	file, err := l.files.open(blobPath(blob.Digest))
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, artifact.Verified(file, blob))
	return err == nil
}

func (l *Layout) record(e edit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.edits = append(l.edits, e)
	l.index.apply(e)
}

func (l *Layout) commit(ctx context.Context) error {
	if len(l.edits) == 0 {
		return nil
	}
	return l.files.update(ctx, func(present *index) ([]byte, error) {
		for _, e := range l.edits {
			now := present.named[e.repository][e.name].Digest
			if e.guarded && now != e.before && now != e.target.Digest {
				return nil, changedMeanwhile(ref.Reference{Layout: l.path, Repository: e.repository, Tag: e.name})
			}
			present.apply(e)
		}
		present.partial = present.partial || l.index.partial
		return present.encode()
	})
}

// Repository gives one repository of the layout. A layout that other tools made has only the one with no name.
func (l *Layout) Repository(name string) Repository { return layoutRepository{l, name} }

type layoutRepository struct {
	*Layout
	name string
}

func (r layoutRepository) reference() ref.Reference {
	return ref.Reference{Layout: r.path, Repository: r.name}
}

func (r layoutRepository) Manifest(_ context.Context, tagOrDigest string) (*artifact.Manifest, error) {
	where := r.reference().WithTarget(tagOrDigest)
	r.mu.Lock()
	entry, named := r.index.named[r.name][tagOrDigest]
	_, unnamed := r.index.unnamed[where.Digest]
	err := r.checkExists()
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	m, err := r.manifest(cmp.Or(where.Digest, entry.Digest))
	if errors.Is(err, fs.ErrNotExist) && (named || unnamed) {
		return nil, r.missing(cmp.Or(where.Digest, entry.Digest))
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "%s is not in the layout", where)
	}
	return m, err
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
	} else if len(r.index.named[r.name]) == 0 {
		return nil, fault.New(fault.NotFound, "%s names no repository of that layout; write oci:PATH//REPO, as listed by: plugship inspect %s", r.reference(), text.Word(r.path))
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.index.named[r.name])), func(name string) bool { return ref.CheckTag(name) != nil }), nil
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
		r.referrers = map[digest.Digest][]oci.Descriptor{}
		for _, d := range slices.Sorted(maps.Keys(r.index.unnamed)) {
			entry := r.index.unnamed[d]
			// An entry that names its subject stays listed even if its manifest is damaged, so the damage is reported.
			if of := digest.Digest(entry.Annotations[annotationSubject]); of != "" {
				r.referrers[of] = append(r.referrers[of], entry)
			} else if m, err := r.manifest(d); err == nil && m.Subject != nil {
				r.referrers[m.Subject.Digest] = append(r.referrers[m.Subject.Digest], m.Listing())
			}
		}
	}
	return slices.Concat(r.referrers[subject], missing(tagged, r.referrers[subject])), nil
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

func (r layoutRepository) AddReferrers(ctx context.Context, subject digest.Digest, referrers []*artifact.Manifest) (Confirm, error) {
	for _, m := range referrers {
		if err := r.PutManifest(ctx, m, ""); err != nil {
			return nil, err
		}
		entry := m.Listing()
		entry.Annotations = map[string]string{annotationSubject: subject.String()}
		r.record(edit{target: entry})
		r.mu.Lock()
		if r.referrers != nil {
			r.referrers[subject] = append(r.referrers[subject], missing([]oci.Descriptor{entry}, r.referrers[subject])...)
		}
		r.mu.Unlock()
	}
	return Confirmed, nil
}
