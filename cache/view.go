package cache

import (
	"maps"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/ref"
)

// A View is the names that count in one place: the machine's, and those of the enclosing checkout.
// It is safe for concurrent use.
type View struct {
	cache *Cache
	own   map[string]*Record // the checkout's, by canonical repository
	// synced is what any checkout has, and is read only if it is needed.
	synced func() map[entryID]Release
}

// View reads a checkout's names. Outside any checkout, dir is empty.
func (c *Cache) View(dir string) (*View, error) {
	v := &View{cache: c, synced: sync.OnceValue(c.readSynced)}
	if dir == "" {
		return v, nil
	}
	checkout, err := c.checkout(dir)
	v.own = checkout.byRepository()
	return v, err
}

func (c *Cache) readSynced() map[entryID]Release {
	checkouts, _ := c.checkouts()
	releases := map[entryID]Release{}
	for _, entry := range (Contents{Checkouts: checkouts}).Entries() {
		releases[entry.id()] = entry.Release
	}
	return releases
}

// Record gives a repository's record, which is empty if there is none.
func (v *View) Record(repository string) (*Record, error) {
	r, err := v.cache.record(repository)
	if err != nil {
		return nil, err
	}
	return join(r, v.own[ref.Canonical(repository)]), nil
}

// MachineRecord is [View.Record] without the checkout's names.
func (v *View) MachineRecord(repository string) (*Record, error) { return v.cache.record(repository) }

// Served finds a release that the repository has given to any checkout. That says nothing of trust,
// and only spares asking the repository again whether it has that digest.
func (v *View) Served(repository string, d digest.Digest) (Release, bool) {
	release, served := v.synced()[entryID{ref.Canonical(repository), d}]
	return release, served
}

// Records gives every record, by repository. Damaged ones are left out, and named in the error.
func (v *View) Records() ([]*Record, error) {
	records, err := v.cache.recordsIn(v.cache.path("repositories"))
	return v.joinAll(records), err
}

// Find gives the releases that a query covers, by repository and then with the latest last.
// It reads only the records that can hold one.
func (v *View) Find(q ref.Query) ([]Entry, error) {
	var records []*Record
	var err error
	switch q.Kind {
	case ref.ByName:
		records, err = v.cache.recordsIn(v.cache.indexPath(q.Name))
	case ref.ByDigest:
		records, err = v.cache.recordsIn(v.cache.indexPath(q.Digest.String()))
	case ref.ByReference:
		var r *Record
		r, err = v.cache.readRecord(v.cache.recordKey(q.Reference.Name()))
		records = []*Record{r}
	}
	var found []Entry
	for _, r := range v.joinAll(records) {
		found = append(found, slices.DeleteFunc(r.Entries(), func(e Entry) bool { return !e.Matches(q) })...)
	}
	return found, err
}

// joinAll adds the checkout's names to some of the machine's records.
func (v *View) joinAll(machine []*Record) []*Record {
	var records []*Record
	unjoined := maps.Clone(v.own)
	for _, r := range machine {
		if r.isEmpty() {
			continue
		}
		repository := ref.Canonical(r.Repository)
		records = append(records, join(r, v.own[repository]))
		delete(unjoined, repository)
	}
	for _, own := range unjoined {
		records = append(records, join(&Record{Repository: own.Repository}, own))
	}
	sortRecords(records)
	return records
}

// join gives one record of the machine's and a checkout's, which may be nil.
func join(machine, own *Record) *Record {
	if own == nil {
		return machine
	}
	joined := machine.clone()
	for _, release := range own.Releases {
		if at := joined.index(release.Digest); at >= 0 {
			joined.Releases[at] = merge(joined.Releases[at], release)
			continue
		}
		release.InCheckout = true
		joined.Releases = append(joined.Releases, release)
	}
	slices.SortStableFunc(joined.Releases, func(a, b Release) int { return a.Pulled.Compare(b.Pulled) })

	machineCurrent, _ := machine.Release(machine.Current)
	if ownCurrent, has := own.Release(own.Current); has && ownCurrent.Pulled.After(machineCurrent.Pulled) {
		joined.Current = own.Current
	}
	joined.Former = append(joined.Former, own.Former...)
	// The higher version stays, so that a checkout never hides a step back from the machine's memory.
	for name, tag := range own.Tags {
		if !ref.Older(tag.Version, joined.Tags[name].Version) {
			joined.Retag(Pull{Tags: map[string]Tag{name: tag}})
		}
	}
	return joined
}
