package cache

import (
	"cmp"
	"context"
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

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
)

// This file keeps the records that hold for the whole machine: one file for each repository, and an
// index by which a name or a digest is found without reading the others.

func (c *Cache) recordPath(key string) string { return c.path("repositories", key+".json") }

// indexPath is a folder with an empty file for each record that may mention the term, a name or a digest.
func (c *Cache) indexPath(term string) string { return c.path("index", jsonfile.Key(term)) }

// recordKey gives all spellings of a repository one record, unless this spelling has one of its own already.
func (c *Cache) recordKey(repository string) string {
	if _, err := os.Stat(c.recordPath(jsonfile.Key(repository))); err == nil {
		return jsonfile.Key(repository)
	}
	return jsonfile.Key(ref.Canonical(repository))
}

// readRecord gives an empty record if there is none, and beside the error if it is damaged.
func (c *Cache) readRecord(key string) (*Record, error) {
	r, err := jsonfile.Read[Record](c.recordPath(key))
	if err != nil {
		r = Record{}
	}
	r.key = key
	if errors.Is(err, fs.ErrNotExist) {
		return r.clone(), nil
	}
	return r.clone(), asDamage(err, "pull its plugin again, or delete that file")
}

func asDamage(err error, remedy string) error {
	if errors.Is(err, jsonfile.ErrDamaged) {
		return fault.Advise(fault.New(fault.Tampered, "%w", err), "%s", remedy)
	}
	return err
}

// record gives a repository's record. One that is damaged has only what could be salvaged.
func (c *Cache) record(repository string) (*Record, error) {
	r, err := c.readRecord(c.recordKey(repository))
	r.Repository = cmp.Or(r.Repository, repository)
	if errors.Is(err, jsonfile.ErrDamaged) {
		r.Salvaged = c.salvage(r.key)
		r.WasDamaged = true
		return r, nil
	}
	return r, err
}

// salvage finds the releases that a damaged record had, so that a step back is still noticed.
// The index knows them by the names of its files, which have no content to lose.
func (c *Cache) salvage(key string) []Tag {
	var salvaged []Tag
	stored, _ := os.ReadDir(c.blobs.Folder())
	for _, blob := range stored {
		d := digest.NewDigestFromEncoded(digest.SHA256, blob.Name())
		if _, err := os.Stat(filepath.Join(c.indexPath(d.String()), key)); err == nil {
			salvaged = append(salvaged, Tag{Digest: d, Version: c.versionOf(d)})
		}
	}
	return salvaged
}

func (c *Cache) versionOf(d digest.Digest) string {
	if m, err := c.Manifest(d); err == nil {
		if content, _ := m.Content(plan.Limits{}); content.Origin == artifact.Native {
			return content.Version
		}
	}
	if inv, err := c.inventory(d); err == nil {
		return inv.Version
	}
	return ""
}

// recordsIn reads the records that a folder's files are named after, by repository.
// Those that cannot be read are left out, and named in the error.
func (c *Cache) recordsIn(dir string) ([]*Record, error) {
	keys, err := keysIn(dir)
	errs := []error{err}
	var records []*Record
	for _, key := range keys {
		r, err := c.readRecord(key)
		errs = append(errs, err)
		if !r.isEmpty() {
			records = append(records, r)
		}
	}
	sortRecords(records)
	return records, errors.Join(errs...)
}

func sortRecords(records []*Record) {
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.Repository, b.Repository) })
}

// keysIn passes over files that are not the cache's, such as a file manager's.
func keysIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var keys []string
	for _, entry := range entries {
		if key := strings.TrimSuffix(entry.Name(), ".json"); isKey(key) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

func isKey(name string) bool { return isHex(name, 32) }

func isHex(s string, length int) bool {
	return len(s) == length && strings.Trim(s, "0123456789abcdef") == ""
}

// Remember gives installed trees their names on the whole machine. It comes
// last, so that a reader who finds a name always finds a whole tree.
func (w *Writer) Remember(ctx context.Context, pulls ...Pull) error {
	if len(pulls) == 0 {
		return nil
	}
	byRepository := map[string][]Pull{}
	for _, pull := range pulls {
		repository := ref.Canonical(pull.Repository)
		byRepository[repository] = append(byRepository[repository], pull)
	}
	// Flushes that are made at once share their wait for the disk.
	return w.exclusively(ctx, func() error {
		return parallel.Each(ctx, parallel.Plugins, slices.Collect(maps.Values(byRepository)), w.remember)
	})
}

// remember takes the pulls of one repository.
func (w *Writer) remember(pulls []Pull) error {
	before, err := w.record(pulls[0].Repository)
	if err != nil {
		return err
	}
	after := before.clone()
	for _, pull := range pulls {
		after.apply(pull, time.Now().UTC())
		for _, term := range terms(pull.Repository, pull.Release) {
			if err := touch(filepath.Join(w.indexPath(term), after.key)); err != nil {
				return err
			}
		}
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return w.saveRecord(after)
}

func (w *Writer) saveRecord(r *Record) error {
	return jsonfile.Write(w.recordPath(r.key), r, atomicfile.Options{StageIn: w.path("tmp")})
}

// terms are what the index finds a release by.
func terms(repository string, release Release) []string {
	if release.Digest == "" {
		return nil
	}
	if repository == "" {
		return []string{release.Digest.String()}
	}
	return []string{release.Digest.String(), release.Name}
}

func touch(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o666)
}
