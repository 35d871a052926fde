package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Denied is a denial, with the releases that it is known to cover.
type Denied struct {
	verify.Denial
	// Covers names each of them, as NAME VERSION from REPOSITORY, or as a reference if it is not in the cache.
	Covers []string
}

// Denials turns what a person typed into denials that block something. Names and references
// become digests, and keys become fingerprints. What is none of those and no identity is an error.
func Denials(ctx context.Context, job *release.Job, what, issuer string) ([]Denied, error) {
	what = strings.TrimSpace(what)
	entries := job.Cache.Contents().Entries()
	denial, isSigner, err := signerDenial(ctx, what, issuer, entries)
	if err != nil {
		return nil, err
	}
	if isSigner {
		return []Denied{{Denial: denial, Covers: signedBy(denial, entries)}}, nil
	}
	q, err := ref.ParseQuery(what)
	if err != nil || q.Kind == ref.ByPath {
		return nil, nothingToDeny(what)
	}
	q.Prereleases = true
	denied := cachedDigests(q, entries)
	if d := cmp.Or(q.Digest, q.Reference.Digest); d != "" {
		denied.add(d, "")
		return denied, nil
	}
	if q.Kind == ref.ByReference {
		return denied.withSource(ctx, job, q.Reference)
	}
	if len(denied) == 0 {
		return nil, nothingToDeny(what)
	}
	return denied, nil
}

func nothingToDeny(what string) error {
	return fault.Advise(
		fault.New(fault.Usage, "%.300q is no plugin that has been pulled, and no reference, digest, key or identity, "+
			"so denying it would block nothing", what),
		"write NAME@VERSION or a reference; to see what has been pulled, with its signers: plugship list --json")
}

// signerDenial reads a key or an identity. For text that is neither, isSigner is false.
func signerDenial(
	ctx context.Context, what, issuer string, entries []cache.Entry,
) (_ verify.Denial, isSigner bool, err error) {
	denial := verify.Denial{Issuer: issuer}
	info, err := os.Stat(what)
	isFile := err == nil && !info.IsDir() && !strings.EqualFold(filepath.Ext(what), ".tar")
	isWebAddress := strings.HasPrefix(what, "https://") || strings.HasPrefix(what, "http://")
	switch {
	case verify.LooksLikeFingerprint(what):
		denial.Key = what
	case !isFile && verify.CanBeIdentity(what):
		denial.Identity = what
		// Any page's address has this form, so it has to come with some sign that it is meant as an identity.
		if isWebAddress && !strings.Contains(what, "@") && issuer == "" && len(signedBy(denial, entries)) == 0 {
			return denial, false, fault.Advise(nothingToDeny(what), "if it is a signer's identity, add its --issuer")
		}
	case isWebAddress:
		return denial, false, fault.Advise(
			fault.New(fault.Usage, "%.300q is no signer's identity, so denying it would block nothing", what),
			"an identity there is a workflow's file with its git ref, as plugship list --json shows it; "+
				"to stop trusting a whole repository: plugship trust remove PREFIX --github OWNER/REPO")
	case isFile, verify.IsKMS(what) && !strings.HasPrefix(what, "oci://"):
		signer, err := verify.PublicKey(ctx, what)
		if err != nil {
			return denial, false, fault.Advise(fault.New(fault.Usage, "cannot get a public key from %s: %s",
				what, err),
				"deny its public key's file, or its fingerprint")
		}
		denial.Key = signer.Fingerprint()
	case issuer != "":
		return denial, false, fault.New(fault.Usage, "--issuer goes with a signer's identity, and %.300q cannot be one",
			what)
	default:
		return denial, false, nil
	}
	if denial, err = denial.Load(); err != nil {
		return denial, false, fault.New(fault.Usage, "%w", err)
	}
	return denial, true, nil
}

func signedBy(denial verify.Denial, entries []cache.Entry) []string {
	var covered []string
	for _, entry := range entries {
		isByIt := slices.ContainsFunc(slices.Concat(entry.Signers, entry.Stated), denial.Blocks)
		if isByIt || slices.Contains(entry.PossibleKeys, denial.Key) {
			covered = append(covered, describeFrom(entry))
		}
	}
	return covered
}

func describeFrom(entry cache.Entry) string {
	if entry.Repository == "" {
		return describe(entry) + ", packed here"
	}
	return describe(entry) + " from " + entry.Repository
}

// digestDenials has one denial for each digest.
type digestDenials []Denied

func (all *digestDenials) add(d digest.Digest, covers string) {
	at := slices.IndexFunc(*all, func(denied Denied) bool { return denied.Digest == d })
	if at < 0 {
		at = len(*all)
		*all = append(*all, Denied{Denial: verify.Denial{Digest: d}})
	}
	if covers != "" {
		(*all)[at].Covers = append((*all)[at].Covers, covers)
	}
}

// cachedDigests looks in every checkout too. Their names are only hints, but a denial can only tighten.
func cachedDigests(q ref.Query, entries []cache.Entry) digestDenials {
	var denied digestDenials
	for _, entry := range entries {
		if entry.Matches(q) {
			denied.add(entry.Digest, describeFrom(entry))
		}
	}
	return denied
}

// withSource adds what the reference covers at its source now, which need not be what was pulled.
func (all digestDenials) withSource(ctx context.Context, job *release.Job, r ref.Reference) ([]Denied, error) {
	published, err := publishedDigests(ctx, job, r)
	if err == nil && len(published)+len(all) == 0 {
		err = fault.New(fault.NotFound, "%s has no version that fits", r)
	}
	if errors.Is(err, fault.NotFound) && r.IsBare() && len(all) == 0 {
		return nil, fault.Advise(job.About(r, err),
			"to keep out all that is under a prefix: plugship trust add %s --reject", text.Word(r.Name()))
	}
	if err != nil && len(all) == 0 {
		return nil, job.About(r, err)
	}
	if err != nil && !errors.Is(err, fault.NotFound) {
		notice.Send(ctx, "only what is in the cache is covered, since %s could not be read: %s",
			r.Name(), fault.OneLine(err))
	}
	cached := slices.Clone(all)
	for _, at := range published {
		if !slices.ContainsFunc(cached, func(denied Denied) bool { return denied.Digest == at.Digest }) {
			all.add(at.Digest, r.Tagged(at.Tag).String())
		}
	}
	return all, nil
}

// publishedDigests gives each tag that the reference covers, with its digest.
func publishedDigests(ctx context.Context, job *release.Job, r ref.Reference) ([]ref.Reference, error) {
	request, err := job.RequestUnder(r, nil)
	if err != nil {
		return nil, err
	}
	tags := []string{r.Tag}
	if r.Tag == "" {
		if tags, err = request.Source.Tags(ctx); err != nil {
			return nil, err
		}
		tags = slices.DeleteFunc(tags, ref.IsAttachmentTag)
	}
	if r.Range != "" {
		tags = slices.DeleteFunc(tags, func(tag string) bool {
			return !ref.IsMinorTag(tag) && !ref.Covers(ref.TagVersion(tag), r.Range)
		})
	}
	published, errs := parallel.Map(ctx, parallel.Blobs, tags, func(tag string) (ref.Reference, error) {
		m, err := request.Source.Manifest(ctx, tag)
		if err != nil {
			return ref.Reference{}, fmt.Errorf("tag %s: %w", tag, err)
		}
		at := r.Tagged(tag)
		// A tag such as 1.2 may hold a version that is outside the range.
		if content, _ := m.Content(job.Limits); ref.Covers(ref.Rank(tag, content.Version), r.Range) {
			at.Digest = m.Digest
		}
		return at, nil
	})
	return slices.DeleteFunc(published, func(at ref.Reference) bool { return at.Digest == "" }), parallel.First(errs)
}
