package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/verify"
)

// A Status says what became of one plugin.
type Status string

// The statuses.
const (
	Published  Status = "published" // a manifest or a tag was written
	Signed     Status = "signed"    // it was there, and gained a signature
	Unchanged  Status = "unchanged"
	Conflicted Status = "conflict" // its version is there with other content
	Failed     Status = "failed"
	Added      Status = "added"   // it is new to the project, or to this checkout
	Updated    Status = "updated" // the project now locks another release of it
)

func failure(err error) Status {
	if errors.Is(err, fault.Conflict) {
		return Conflicted
	}
	return Failed
}

// Pushed is the result of publishing one plugin.
type Pushed struct {
	Name      string        `json:"name"`
	Version   string        `json:"version"`
	Reference string        `json:"reference"` // REPO@DIGEST
	Digest    digest.Digest `json:"digest"`
	Tags      []string      `json:"tags"`
	Status    Status        `json:"status"`
	Signature digest.Digest `json:"signature,omitempty"` // the manifest that holds the signer's signature
	Uploaded  int64         `json:"uploaded_bytes"`

	ReplacedExistingPlugin bool `json:"replaced_existing_plugin"`
	// RemovedSignatures are the digests of the signature manifests that no longer cover a tag. The old digest keeps them.
	RemovedSignatures []string `json:"removed_signatures"`

	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"` // only from [Client.PushAll]
}

// A publication writes one release in the safe order: blobs, manifest by digest, signature, tags.
type publication struct {
	*Client
	ref    remote.Reference
	repo   remote.Repository
	key    *verify.Key // nil for an unsigned release
	dryRun bool

	Pushed
	before   map[string]*artifact.Manifest // what each tag held, if anything
	uploaded atomic.Int64
}

func (c *Client) newPublication(session *remote.Session, ref remote.Reference, key *verify.Key) (*publication, error) {
	if ref.IsBundle() {
		return nil, fault.New(fault.Usage, "%s is a bundle, which only mirror writes; publish to a folder, then: plugship mirror oci:FOLDER --to FILE.tar", ref)
	}
	repo, err := c.open(session, ref)
	remote.WillWrite(repo)
	return &publication{Client: c, ref: ref, repo: repo, key: key, before: map[string]*artifact.Manifest{}}, err
}

// optional turns "not found" into nil.
func optional(m *artifact.Manifest, err error) (*artifact.Manifest, error) {
	if errors.Is(err, fault.NotFound) {
		return nil, nil
	}
	return m, err
}

// send uploads a blob that the other side lacks, once ready has returned nil.
func (p *publication) send(ctx context.Context, blob artifact.Blob, ready func() error) error {
	has, err := p.repo.Has(ctx, blob.Descriptor)
	if notReady := ready(); notReady != nil || has || err != nil {
		return cmp.Or(notReady, err)
	} else if p.uploaded.Add(blob.Size); p.dryRun {
		return nil
	}
	return p.repo.PutBlob(ctx, p.metered(blob))
}

func now() error { return nil }

func (p *publication) claim(d digest.Digest) verify.Claim {
	// A layout's path means nothing elsewhere, and is nobody's business.
	claim := verify.Claim{Digest: d, Repository: p.ref.Repository, Name: p.Name, Version: p.Version}
	if origin := p.ref.Origin(); origin.Layout == "" {
		claim.Repository = origin.Name()
	}
	return claim
}

// prepareSignature finds the key's signature on m, or else makes one and uploads its blobs. It gives the manifest that is still to be attached.
func (p *publication) prepareSignature(ctx context.Context, m *artifact.Manifest) (*artifact.Manifest, error) {
	claim := p.claim(m.Digest)
	var group errgroup.Group
	group.Go(func() error { return p.send(ctx, verify.EmptyConfig(), now) })
	referrer, err := func() (*artifact.Manifest, error) {
		existing := readReferrers(ctx, p.repo, m.Digest)
		if existing.err != nil {
			return nil, existing.err
		}
		own, err := p.key.Signed(ctx, verify.Check{Digest: m.Digest, Fits: func(stated verify.Claim) error {
			if path.Base(stated.Repository) != path.Base(claim.Repository) || stated.Version != claim.Version {
				return errors.New("it states something else")
			}
			return nil
		}}, existing.signatures())
		if own != nil {
			p.Signature = own.Manifest
		}
		if own != nil || err != nil || p.dryRun {
			return nil, err
		}
		bundle, err := p.key.Sign(ctx, claim)
		if err != nil {
			return nil, err
		}
		referrer, blob, err := verify.NewReferrer(m.Descriptor(), bundle)
		if err != nil {
			return nil, err
		}
		return referrer, p.repo.PutBlob(ctx, blob)
	}()
	return referrer, cmp.Or(err, group.Wait())
}

// How long a new signature is left before it is looked for again, where a rival writer could drop it.
const (
	settleFirst = 0 // nobody else is likely to know a digest that is still being published
	settleLater = 600 * time.Millisecond
)

// finish publishes m once its blobs are in place, which uploaded waits for. The signature is made meanwhile.
func (p *publication) finish(ctx context.Context, m *artifact.Manifest, stored bool, uploaded func() error) error {
	p.Digest, p.Reference, p.Status = m.Digest, p.ref.At(m.Digest).String(), Unchanged
	moved := slices.DeleteFunc(slices.Clone(p.Tags), func(tag string) bool { return p.before[tag] != nil && p.before[tag].Digest == m.Digest })
	var referrer *artifact.Manifest
	group, early := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if p.key != nil {
			referrer, err = p.prepareSignature(early, m)
		}
		return err
	})
	group.Go(func() error { return p.noteReplaced(early, moved) })
	group.Go(func() error {
		if err := uploaded(); err != nil || stored || p.dryRun || p.key == nil && len(moved) > 0 {
			return err
		}
		return p.repo.PutManifest(early, m, m.Digest.String())
	})
	err := group.Wait()
	if p.Uploaded = p.uploaded.Load(); len(moved) > 0 || !stored {
		p.Status = Published
	} else if p.key != nil && p.Signature == "" {
		p.Status = Signed
	}
	if err != nil || p.dryRun {
		return err
	}
	confirm, settle := remote.Confirmed, settleLater
	if referrer != nil {
		if confirm, err = p.repo.AddReferrers(ctx, m.Digest, []*artifact.Manifest{referrer}); err != nil {
			return err
		}
		p.Signature = referrer.Digest
	}
	// The first tag is the version. The others follow it, so none ever points to a release that lacks one.
	for _, tag := range moved {
		if err := p.repo.PutManifest(ctx, m, tag); err != nil {
			return err
		}
	}
	if !stored {
		settle = settleFirst
	}
	return confirm(ctx, settle)
}

// noteReplaced lists the signatures that the moved tags leave behind.
func (p *publication) noteReplaced(ctx context.Context, moved []string) error {
	for _, tag := range moved {
		if old := p.before[tag]; old != nil {
			if err := p.noteSignatures(ctx, old.Digest); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *publication) noteSignatures(ctx context.Context, old digest.Digest) error {
	found := newSearch(ctx, p.repo, old).all()
	if found.err != nil {
		return fmt.Errorf("cannot list the signatures of what would be replaced: %w", found.err)
	}
	for _, h := range found.holders {
		if d := h.manifest.Digest.String(); len(h.proper()) > 0 && !slices.Contains(p.RemovedSignatures, d) {
			p.RemovedSignatures = append(p.RemovedSignatures, d)
		}
	}
	return nil
}

// Sign adds a signature to what a reference holds now, unless the key has signed it already.
func (c *Client) Sign(ctx context.Context, reference string, key *verify.Key) (*Pushed, error) {
	ref, err := remote.ParseReference(reference)
	if err != nil {
		return nil, err
	} else if key == nil {
		return nil, fault.New(fault.Usage, "signing needs a key: give --key or --keyless")
	}
	session := c.registry.Session()
	defer session.Close()
	p, err := c.newPublication(session, ref, key)
	if err != nil {
		return nil, err
	}
	a, err := (&job{Client: c}).resolve(ctx, order{ref: ref, from: p.repo})
	if err != nil {
		return nil, about(ref, err)
	} else if !remote.Agrees(a.tag, a.content.Version) && a.tag != a.content.ImageTag && a.content.Origin != artifact.Foreign {
		return nil, fault.New(fault.Untrusted, "%s holds version %q, so the tag was moved; to sign that release, name it by digest", ref.Tagged(a.tag), a.content.Version)
	}
	p.Name, p.Version = a.content.Name, a.version()
	if err := p.finish(ctx, a.top, true, now); err != nil {
		return nil, about(ref, err)
	}
	return &p.Pushed, session.Commit(ctx)
}
