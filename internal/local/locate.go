// Package local answers for the plugins that are on this machine: which one a query means, what
// a denial would cover, and what the cache can do without.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/project"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Locate finds the plugin that a query means, and holds it against today's policy. It never connects.
func Locate(ctx context.Context, job *release.Job, q ref.Query) (*release.Located, error) {
	found, err := locate(ctx, job, q)
	// A prune or a repair may have been under way; what is still wrong the second time is wrong.
	if errors.Is(err, fault.Tampered) {
		return locate(ctx, job, q)
	}
	return found, err
}

func locate(ctx context.Context, job *release.Job, q ref.Query) (*release.Located, error) {
	if q.Kind == ref.ByPath {
		return nil, fault.New(fault.Usage,
			"%s is a path, and locate takes a name, NAME@VERSION, a reference or a digest", q)
	}
	if !q.IsBareName() {
		return inCache(ctx, job, q)
	}
	if root := job.Approval.Links[q.Name]; root != "" {
		return loadLinked(q.Name, root)
	}
	locked, note, err := inLock(job, q.Name)
	if err != nil {
		return nil, err
	}
	if locked != nil {
		return lockedRelease(ctx, job, q.Name, *locked)
	}
	found, err := linked(job.Settings, q.Name)
	if found == nil && err == nil {
		found, err = inCache(ctx, job, q)
	}
	switch {
	case note == "":
	case err != nil:
		err = fault.Errorf("%w\n  %s", err, note)
	default:
		found.Notes = append(found.Notes, note)
	}
	return found, err
}

// inLock gives the release that the checkout's lock has for a name, if the user has synced that lock.
// If they have not, the note says so.
func inLock(job *release.Job, name string) (_ *ref.Reference, note string, _ error) {
	dir := job.Approval.Dir
	if dir == "" {
		return nil, "", nil
	}
	lock, err := readLock(dir)
	if err != nil && job.Approval.Lock == "" {
		return nil, "", nil // A stranger's checkout can neither redirect a name nor break it.
	}
	if err != nil {
		return nil, "", err
	}
	locked, isListed := lock.Named(name)
	if !isListed {
		return nil, "", nil
	}
	if job.Approval.Lock != lock.Sum() {
		path := filepath.Join(dir, settings.LockFile)
		return nil, fmt.Sprintf("%s locks %s, but does not count until you run plugship sync there", path, name), nil
	}
	r, err := locked.Ref(dir)
	return &r, "", err
}

func readLock(checkout string) (*project.Lock, error) {
	if err := settings.Contain(checkout, settings.LockFile); err != nil {
		return nil, err
	}
	return project.ReadLock(checkout)
}

func lockedRelease(ctx context.Context, job *release.Job, name string, locked ref.Reference) (*release.Located, error) {
	record, err := job.Names.Record(locked.Name())
	if err != nil {
		return nil, err
	}
	cached, isCached := record.Release(locked.Digest)
	if !isCached {
		return nil, fault.Advise(fault.New(fault.NotFound, "%s is locked to %s, which is not in the cache",
			name, locked),
			"fetch it: plugship sync")
	}
	found, _, err := job.RecallLocked(ctx, cache.Entry{Repository: record.Repository, Release: cached})
	return found, err
}

// inCache hands out the best release that the query covers. A range passes over one that is denied.
func inCache(ctx context.Context, job *release.Job, q ref.Query) (*release.Located, error) {
	entries, err := job.Names.Find(q)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, notCached(job, q)
	}
	if err := checkOneRepository(q, entries); err != nil {
		return nil, err
	}
	var notes []string
	var first error
	for _, entry := range bestFirst(q, entries) {
		found, _, err := job.Recall(ctx, entry)
		if err == nil {
			found.Notes = notes
			return found, nil
		}
		if first == nil {
			first = err
		}
		switch {
		case q.Kind == ref.ByDigest: // It is the same plugin, whichever repository's rule accepts it.
		case errors.Is(err, verify.ErrDenied) && isRange(q, entry):
			notes = append(notes, fmt.Sprintf("%s %s is denied, and was passed over", entry.Name, entry.Version))
		default:
			return nil, err
		}
	}
	return nil, first
}

func isRange(q ref.Query, entry cache.Entry) bool {
	within := cmp.Or(q.Version, q.Reference.Range)
	return within != "" && !ref.SameVersion(entry.Version, within)
}

func checkOneRepository(q ref.Query, entries []cache.Entry) error {
	var repositories []string
	for _, entry := range entries {
		if !slices.ContainsFunc(repositories, func(known string) bool { return ref.Same(known, entry.Repository) }) {
			repositories = append(repositories, entry.Repository)
		}
	}
	if len(repositories) == 1 || q.Kind == ref.ByDigest {
		return nil
	}
	return fault.Errorf("%q has been pulled from %d repositories; name the one you mean\n  %s",
		q.Name, len(repositories), fault.Lines(repositories))
}

// bestFirst takes entries with the latest last. A version that was named exactly comes
// first, then for a range the highest, then the current release, then the latest.
func bestFirst(q ref.Query, entries []cache.Entry) []cache.Entry {
	within := cmp.Or(q.Version, q.Reference.Range)
	prefer := func(a, b bool) int {
		switch {
		case a && !b:
			return -1
		case b && !a:
			return 1
		}
		return 0
	}
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b cache.Entry) int {
		if within == "" {
			return prefer(a.Current, b.Current)
		}
		rankA, rankB := rankOf(q, a), rankOf(q, b)
		return cmp.Or(
			prefer(ref.SameVersion(rankA, within), ref.SameVersion(rankB, within)),
			prefer(ref.Older(rankB, rankA), ref.Older(rankA, rankB)),
			prefer(a.Current, b.Current))
	})
	return entries
}

// rankOf goes by the plugin's version for a name, and by the repository's tags for a
// reference. They differ for an image.
func rankOf(q ref.Query, entry cache.Entry) string {
	if q.Kind == ref.ByName {
		return entry.Version
	}
	var ranks []string
	for _, tag := range entry.Tags {
		ranks = append(ranks, ref.Rank(tag, entry.Version))
	}
	return ref.Highest(ranks...)
}

func notCached(job *release.Job, q ref.Query) error {
	switch q.Kind {
	case ref.ByReference:
		return fault.Advise(fault.New(fault.NotFound, "%s is not in the cache", q.Reference),
			"fetch it: plugship pull %s", text.Word(q.Reference.String()))
	case ref.ByDigest:
		return fault.New(fault.NotFound, "%s is not in the cache; see what is: plugship list", q.Digest)
	}
	if others, _ := job.Names.Find(ref.Query{Name: q.Name}); len(others) > 0 {
		return fault.New(fault.NotFound, "no version %q of %q is in the cache; see those that are: plugship list",
			cmp.Or(q.Version, q.Digest.String()), q.Name)
	}
	return fault.New(fault.NotFound, "no plugin named %q has been pulled or linked; see those that have: plugship list",
		q.Name)
}

// Refer gives the reference that a query means, for a command that goes to the source.
// A name or a digest stands for the repository that it was pulled from.
func Refer(job *release.Job, query string) (ref.Reference, error) {
	q, err := ref.ParseQuery(query)
	if err != nil || q.Kind == ref.ByReference {
		return q.Reference, err
	}
	if q.Kind == ref.ByPath {
		return ref.Parse(query)
	}
	if q.Kind == ref.ByName {
		if locked, _, _ := inLock(job, q.Name); locked != nil {
			return q.In(*locked), nil
		}
	}
	anyVersion := ref.Query{Kind: q.Kind, Name: q.Name, Digest: q.Digest}
	if q.Kind == ref.ByName {
		anyVersion.Digest = ""
	}
	entries, err := job.Names.Find(anyVersion)
	if err != nil {
		return ref.Reference{}, err
	}
	entries = slices.DeleteFunc(entries, func(e cache.Entry) bool { return e.Repository == "" })
	if len(entries) == 0 {
		return ref.Reference{}, fault.Advise(
			fault.New(fault.Usage, "%.300q is not a reference, and nothing that has been pulled goes by that", query),
			"write HOST/REPO[:TAG], HOST/REPO@DIGEST, HOST/REPO@^1.2 or oci:PATH[//REPO][:TAG]")
	}
	if err := checkOneRepository(q, entries); err != nil {
		return ref.Reference{}, err
	}
	repository, err := ref.Parse(entries[0].Repository)
	return q.In(repository), err
}

// List gives every link and every cached release that counts here, by name. It checks no tree, and sets no Plugin.
func List(ctx context.Context, job *release.Job) ([]*release.Located, error) {
	all, unreadLinks := links(job.Settings)
	records, unreadRecords := job.Names.Records()
	for _, r := range records {
		for _, cached := range slices.Backward(r.Releases) {
			found := release.InCache(r.Repository, cached, job.Cache.Root(cached.TreeKey()))
			// A signer who does not hold under today's trust root is left out, and the release is still listed.
			evidence, _ := job.Recorded(ctx, cached)
			found.Signers = evidence.Verified()
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b *release.Located) int { return cmp.Compare(a.Name, b.Name) })
	return all, errors.Join(unreadLinks, unreadRecords)
}
