package cache

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/ref"
)

// A Checkout holds the names of what one project's own rules admitted. Anyone may have written
// those rules, so the names count only inside that project. Trees and blobs are shared as ever.
type Checkout struct {
	Dir string `json:"dir"`
	// Locked is what its lock pinned when it was last synced. Pruning spares that, whoever's project it is.
	Locked  []digest.Digest `json:"locked"`
	Records []*Record       `json:"records"`
}

func (c *Cache) checkoutPath(key string) string { return c.path("checkouts", key+".json") }

func (c *Cache) readCheckout(key string) (*Checkout, error) {
	checkout, err := jsonfile.Read[Checkout](c.checkoutPath(key))
	if errors.Is(err, fs.ErrNotExist) {
		return new(Checkout), nil
	}
	if err != nil {
		return new(Checkout), asDamage(err, "run plugship sync in its project, or delete that file")
	}
	return checkout.clone(), nil
}

// checkout takes a damaged record for an empty one. The project's lock has all that is needed to fill it again.
func (c *Cache) checkout(dir string) (*Checkout, error) {
	checkout, err := c.readCheckout(jsonfile.Key(dir))
	if errors.Is(err, jsonfile.ErrDamaged) {
		return checkout, nil
	}
	return checkout, err
}

func (c *Checkout) clone() *Checkout {
	clone := &Checkout{Dir: c.Dir, Locked: c.Locked}
	for _, r := range c.Records {
		if r != nil {
			clone.Records = append(clone.Records, r.clone())
		}
	}
	return clone
}

func (c *Checkout) byRepository() map[string]*Record {
	records := map[string]*Record{}
	for _, r := range c.Records {
		records[ref.Canonical(r.Repository)] = r
	}
	return records
}

// A CheckoutUpdate is what one job adds to a [Checkout].
type CheckoutUpdate struct {
	Dir   string
	Pulls []Pull
	// Locked replaces the checkout's, if SetsLocked is set.
	Locked     []digest.Digest
	SetsLocked bool
}

// RememberIn is [Writer.Remember] for names that count only in one checkout.
func (w *Writer) RememberIn(ctx context.Context, update CheckoutUpdate) error {
	if len(update.Pulls) == 0 && !update.SetsLocked {
		return nil
	}
	return w.exclusively(ctx, func() error {
		before, err := w.checkout(update.Dir)
		if err != nil {
			return err
		}
		after := before.with(update, time.Now().UTC())
		if reflect.DeepEqual(before, after) {
			return nil
		}
		return w.saveCheckout(after)
	})
}

func (c *Checkout) with(update CheckoutUpdate, now time.Time) *Checkout {
	next := c.clone()
	next.Dir = update.Dir
	if update.SetsLocked {
		next.Locked = slices.Sorted(slices.Values(update.Locked))
	}
	records := next.byRepository()
	for _, pull := range update.Pulls {
		repository := ref.Canonical(pull.Repository)
		if records[repository] == nil {
			records[repository] = &Record{Repository: pull.Repository, Tags: map[string]Tag{}}
			next.Records = append(next.Records, records[repository])
		}
		records[repository].apply(pull, now)
	}
	// What has left the project is no longer current there, and so can be pruned in time.
	for _, r := range next.Records {
		if _, isLocked := slices.BinarySearch(next.Locked, r.Current); update.SetsLocked && !isLocked {
			r.Current = ""
		}
	}
	return next
}

func (w *Writer) saveCheckout(checkout *Checkout) error {
	path := w.checkoutPath(jsonfile.Key(checkout.Dir))
	return jsonfile.Write(path, checkout, atomicfile.Options{StageIn: w.path("tmp")})
}

// Contents is every name in a cache, the machine's and those of all checkouts.
type Contents struct {
	Records   []*Record
	Checkouts []*Checkout
	// Unreadable names the records that are left out.
	Unreadable error
}

// Contents reads every record.
func (c *Cache) Contents() Contents {
	records, unreadRecords := c.recordsIn(c.path("repositories"))
	checkouts, unreadCheckouts := c.checkouts()
	return Contents{Records: records, Checkouts: checkouts, Unreadable: errors.Join(unreadRecords, unreadCheckouts)}
}

func (c *Cache) checkouts() ([]*Checkout, error) {
	keys, err := keysIn(c.path("checkouts"))
	errs := []error{err}
	var checkouts []*Checkout
	for _, key := range keys {
		checkout, err := c.readCheckout(key)
		errs = append(errs, err)
		if checkout.Dir != "" {
			checkouts = append(checkouts, checkout)
		}
	}
	return checkouts, errors.Join(errs...)
}

// Entries lists each release of each repository once, however many checkouts have it.
func (c Contents) Entries() []Entry {
	records := slices.Clone(c.Records)
	for _, checkout := range c.Checkouts {
		records = append(records, checkout.Records...)
	}
	var entries []Entry
	position := map[entryID]int{}
	for _, r := range records {
		for _, entry := range r.Entries() {
			at, seen := position[entry.id()]
			if !seen {
				position[entry.id()] = len(entries)
				entries = append(entries, entry)
				continue
			}
			entries[at].Release = merge(entries[at].Release, entry.Release)
			entries[at].Tags = union(entries[at].Tags, entry.Tags)
			entries[at].Current = entries[at].Current || entry.Current
		}
	}
	return entries
}

type entryID struct {
	repository string
	release    digest.Digest
}

func (e Entry) id() entryID { return entryID{ref.Canonical(e.Repository), e.Digest} }

// merge joins two records of one release.
func merge(a, b Release) Release {
	if a.Pulled.After(b.Pulled) {
		return a.with(b)
	}
	return b.with(a)
}
