package cache

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
)

// A Record is what the cache knows of one repository. What was packed on this machine has the one with no name.
type Record struct {
	Repository string         `json:"repository"`
	Current    digest.Digest  `json:"current,omitempty"` // the release last pulled
	Releases   []Release      `json:"releases"`          // the latest last
	Tags       map[string]Tag `json:"tags"`              // these outlive pruning, so that a step back is still noticed
}

// A Tag is what a tag last stood for.
type Tag struct {
	Digest  digest.Digest `json:"digest"`
	Version string        `json:"version,omitempty"`
}

// A Release is one cached tree of a repository.
type Release struct {
	Digest     digest.Digest   `json:"digest"`
	Child      digest.Digest   `json:"child,omitempty"` // if Digest is an index, its manifest that holds the plugin
	Name       string          `json:"name"`
	Version    string          `json:"version,omitempty"`
	Signers    []Signer        `json:"signers,omitempty"`    // those that were verified
	Stated     []Signer        `json:"stated,omitempty"`     // those that its signatures name
	Signatures []digest.Digest `json:"signatures,omitempty"` // the stored manifests that hold those
	Searched   bool            `json:"searched,omitempty"`   // they are all that the repository listed at the time
	Pulled     time.Time       `json:"pulled"`
}

// A Signer is a key's fingerprint, or a certificate's subject and issuer.
type Signer struct {
	Key     string `json:"key,omitempty"`
	Subject string `json:"identity,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
	Source  string `json:"source,omitempty"`
}

// Release finds a release by digest.
func (r *Record) Release(d digest.Digest) (Release, bool) {
	if at := slices.IndexFunc(r.Releases, func(release Release) bool { return release.Digest == d }); at >= 0 {
		return r.Releases[at], true
	}
	return Release{}, false
}

// Add records a release. What was verified of the same digest before still counts.
func (r *Record) Add(release Release) {
	old, _ := r.Release(release.Digest)
	release.Signers, release.Signatures = union(old.Signers, release.Signers), union(old.Signatures, release.Signatures)
	release.Stated, release.Searched = union(old.Stated, release.Stated), old.Searched || release.Searched
	release.Version = cmp.Or(release.Version, old.Version)
	// A repeated pull changes nothing, and so needs no write.
	if release.Pulled = old.Pulled; time.Since(old.Pulled) < time.Minute && reflect.DeepEqual(old, release) {
		return
	}
	release.Pulled = time.Now().UTC()
	r.Releases = append(slices.DeleteFunc(r.Releases, func(other Release) bool { return other.Digest == release.Digest }), release)
}

func union[T comparable](all, more []T) []T {
	for _, item := range more {
		if !slices.Contains(all, item) {
			all = append(slices.Clip(all), item)
		}
	}
	return all
}

func (c *Cache) recordPath(key string) string { return c.path("repositories", key+".json") }

func (c *Cache) readRecord(key string) (*Record, error) {
	r, err := jsonfile.Read[Record](c.recordPath(key))
	if errors.Is(err, jsonfile.ErrDamaged) {
		return &Record{Tags: map[string]Tag{}}, fault.New(fault.Tampered, "%w\n  pull the plugin again, or run: plugship cache prune", err)
	} else if r.Tags == nil {
		r.Tags = map[string]Tag{}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return &r, err
}

// Record gives a repository's record, which is empty if there is none or if it is damaged.
func (c *Cache) Record(repository string) (*Record, error) {
	r, err := c.readRecord(jsonfile.Key(repository))
	if r.Repository = repository; errors.Is(err, jsonfile.ErrDamaged) {
		err = nil
	}
	return r, err
}

// Records gives every record, by repository. Damaged ones are left out, and named in the error.
func (c *Cache) Records() ([]*Record, error) { return c.recordsIn(c.path("repositories")) }

// Named gives the records that have a release of that name, however many others there are.
func (c *Cache) Named(name string) ([]*Record, error) { return c.indexed(name) }

// Holding gives the records that have a release of that digest.
func (c *Cache) Holding(d digest.Digest) ([]*Record, error) { return c.indexed(d.String()) }

func (c *Cache) indexed(term string) ([]*Record, error) {
	records, err := c.recordsIn(c.indexPath(term))
	return slices.DeleteFunc(records, func(r *Record) bool { return !slices.Contains(r.terms(), term) }), err
}

// indexPath is a folder with an empty file for each record that may mention the term.
func (c *Cache) indexPath(term string) string { return c.path("index", jsonfile.Key(term)) }

func (r *Record) terms() (terms []string) {
	for _, release := range r.Releases {
		if terms = append(terms, release.Digest.String()); r.Repository != "" {
			terms = append(terms, release.Name)
		}
	}
	return terms
}

func (c *Cache) recordsIn(dir string) (records []*Record, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if r, unread := c.readRecord(strings.TrimSuffix(entry.Name(), ".json")); unread != nil {
			err = errors.Join(err, unread)
		} else if len(r.Releases)+len(r.Tags) > 0 {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.Repository, b.Repository) })
	return records, err
}

// exclusively runs a short step that no other writer runs at the same time.
func (w *Writer) exclusively(step func() error) error {
	w.records.Lock()
	defer w.records.Unlock()
	lock := w.lock("records")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return step()
}

// Update changes a repository's record. Call it after the trees that it names are
// installed, so that a reader who finds a name always finds a whole tree.
func (w *Writer) Update(repository string, change func(*Record)) error {
	return w.exclusively(func() error {
		r, err := w.Record(repository)
		if err != nil {
			return err
		}
		before := r.clone()
		if change(r); reflect.DeepEqual(before, r) {
			return nil
		}
		key := jsonfile.Key(repository)
		for _, term := range r.terms() {
			if err := mark(filepath.Join(w.indexPath(term), key)); err != nil {
				return err
			}
		}
		return jsonfile.Write(w.recordPath(key), r, w.staged())
	})
}

func mark(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	} else if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o666)
}

func (r *Record) clone() *Record {
	return &Record{r.Repository, r.Current, slices.Clone(r.Releases), maps.Clone(r.Tags)}
}
