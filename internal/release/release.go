package release

import (
	"cmp"
	"errors"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Release is one that was accepted. Tree is nil if it was only checked.
type Release struct {
	Request Request
	*Resolved
	Accepted
	Tree  *cache.Installed
	Notes []string

	labels Labels
	found  gathered
	// isCheckoutsChoice is set if a better release was denied, and only by the checkout.
	isCheckoutsChoice bool
}

// Name is the plugin's own, else the one that was expected, else that of its repository.
func (r *Release) Name() string { return cmp.Or(r.labels.Name, r.Request.Name, r.Request.Ref.Base()) }

// Version is the plugin's own with its revision, else that of its tag, else the one that it was signed as.
func (r *Release) Version() string { return r.labels.VersionUnder(r.Tag, r.SignedAs) }

// Versions are all that a lock may give for the release. For a revision, and for a plugin that
// states no version, what a lock says depends on the tag and the signatures that it was found with.
func (r *Release) Versions() []string {
	versions := []string{r.labels.Version, r.Version()}
	for _, s := range r.Verdict.Accepted {
		if r.labels.Version == "" || ref.IsRevised(s.Claim.Version, r.labels.Version) {
			versions = append(versions, s.Claim.Version)
		}
	}
	return slices.Compact(versions)
}

// upstream is where a trusted signer says that this version came from, or nil.
func (r *Release) upstream() *verify.Upstream {
	for _, s := range r.Verdict.Accepted {
		isOtherRevision := ref.FullVersion(s.Claim.Version) != ref.FullVersion(r.Version())
		if s.Claim.Upstream.Commit != "" && !isOtherRevision {
			return &s.Claim.Upstream
		}
	}
	return nil
}

// Evidence is all that was found on who signed it.
func (r *Release) Evidence() verify.Evidence { return r.found.Evidence }

func (r *Release) record() cache.Release {
	record := cache.Release{
		Digest:   r.Top.Digest,
		Name:     r.Name(),
		Version:  r.Version(),
		Upstream: r.upstream(),
		Root:     r.found.root,
		Searched: r.found.searched,

		PossibleKeys: r.found.PossibleKeys(),
	}
	record.Signers = append(record.Signers, r.Signers()...)
	record.Stated = append(record.Stated, r.found.Stated()...)
	if r.Image != r.Top {
		record.Child = r.Image.Digest
		record.Tree = r.Image.Digest
	}
	for _, h := range r.found.holders {
		record.Signatures = append(record.Signatures, h.manifest.Digest)
	}
	return record
}

// Pull is what the cache is to remember of the release, which becomes its repository's current one.
func (r *Release) Pull() cache.Pull {
	asked := r.Request.Ref
	pull := cache.Pull{Repository: asked.Name(), Release: r.record(), Current: true}

	// A tag beside a digest was not looked up, so it says nothing of where a moving tag is now.
	wasLookedUp := asked.Digest == ""
	isNewVersion := ref.TagVersion(r.Tag) != "" && r.Request.history().Tags[r.Tag].Digest == ""
	if r.Tag != "" && (wasLookedUp || isNewVersion) {
		pull.Tags = map[string]cache.Tag{r.Tag: {Digest: r.Top.Digest, Version: r.Rank}}
	}
	if r.Request.AllowDowngrade && wasLookedUp {
		pull.ForgetSalvaged = true
		for _, earlier := range precedents(r.Request, r.Rank) {
			if ref.Older(r.Rank, rankOf(earlier)) {
				pull.Forget = append(pull.Forget, earlier)
			}
		}
	}
	return pull
}

// A Status says what became of one plugin.
type Status string

// The statuses.
const (
	Published  Status = "published" // a manifest or a tag was written
	Signed     Status = "signed"    // it was there, and gained a signature
	Unchanged  Status = "unchanged"
	Skipped    Status = "skipped"  // it is denied, and was left out
	Conflicted Status = "conflict" // its version is there with other content
	Failed     Status = "failed"
	Added      Status = "added"   // it is new to the project, or to this checkout
	Updated    Status = "updated" // the project now locks another release of it
)

// StatusOf gives the status of a plugin that failed.
func StatusOf(err error) Status {
	if errors.Is(err, fault.Conflict) {
		return Conflicted
	}
	return Failed
}
