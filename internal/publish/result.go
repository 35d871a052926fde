package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
)

// Pushed is the result of publishing one plugin.
type Pushed struct {
	Name      string         `json:"name"`
	Version   string         `json:"version"`
	Reference string         `json:"reference"` // REPO@DIGEST
	Digest    digest.Digest  `json:"digest"`
	Tags      []string       `json:"tags"`
	Status    release.Status `json:"status"`
	Signature digest.Digest  `json:"signature,omitempty"` // the manifest that holds the signer's signature
	Uploaded  int64          `json:"uploaded_bytes"`

	ReplacedExistingPlugin bool `json:"replaced_existing_plugin"`
	// RemovedSignatures are the digests of the signature manifests that no longer cover a
	// tag. The old digest keeps them.
	RemovedSignatures []string `json:"removed_signatures"`

	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"` // only where several plugins are pushed
}

// newAuthorsWriter is for push, sign and attach.
func newAuthorsWriter(session *remote.Session, to ref.Reference, dryRun bool) (*Writer, error) {
	if err := CheckDestination(to); err != nil {
		return nil, err
	}
	return NewWriter(session, to, dryRun)
}

// CheckDestination refuses a place that an author cannot publish to.
func CheckDestination(to ref.Reference) error {
	if to.IsBundle() {
		return fault.New(fault.Usage, "%s is a bundle, which only mirror writes; "+
			"publish to a folder, then: plugship mirror oci:FOLDER --to FILE.tar", to)
	}
	return nil
}

// publish writes a release as the plugin that the result names, and completes the result.
// The replaced digests are those that the release takes the place of.
func (w *Writer) publish(ctx context.Context, r Release, replaced []digest.Digest, result *Pushed) error {
	result.Digest = r.Graph.Manifest.Digest
	result.Reference = w.to.At(result.Digest).String()
	upstream := r.Claim.Upstream
	r.Claim = claimFor(w.to, result.Digest, result.Name, result.Version)
	r.Claim.Upstream = upstream

	// What is left behind is listed beside the uploads. No tag moves unless that has worked.
	var listing errgroup.Group
	var removed []string
	listing.Go(func() (err error) {
		removed, err = w.signaturesOf(ctx, replaced)
		return err
	})
	blobs := r.Blobs
	r.Blobs = func() error {
		if err := listing.Wait(); err != nil || blobs == nil {
			return err
		}
		return blobs()
	}
	written, err := w.Write(ctx, r)
	if err != nil {
		return err
	}

	result.RemovedSignatures = append(result.RemovedSignatures, removed...)
	result.Signature = written.Signature
	result.Uploaded = w.uploaded.Load()
	switch {
	case len(r.Names) > 0:
		result.Status = release.Published
	case written.Attached:
		result.Status = release.Signed
	default:
		result.Status = release.Unchanged
	}
	return nil
}

// signaturesOf lists the manifests that hold signatures of those digests.
func (w *Writer) signaturesOf(ctx context.Context, subjects []digest.Digest) ([]string, error) {
	var manifests []string
	for _, subject := range subjects {
		evidence := release.Stated(ctx, w.Repo, subject)
		if evidence.Incomplete != nil {
			return nil, fmt.Errorf("cannot list the signatures of what would be replaced: %w", evidence.Incomplete)
		}
		for _, s := range evidence.Signatures() {
			if !slices.Contains(manifests, s.Manifest.String()) {
				manifests = append(manifests, s.Manifest.String())
			}
		}
	}
	return manifests, nil
}
