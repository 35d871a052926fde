package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// Prune drops the releases that are not current, not locked by any project, not in use, and older than keep.
func Prune(ctx context.Context, m release.Machine, keep time.Duration, dryRun bool) (*cache.Evicted, error) {
	// The projects are read once writers are shut out, so a sync that ends meanwhile is counted.
	pruner, err := m.Cache.BeginPruning(ctx)
	if err != nil {
		return nil, err
	}
	defer pruner.Close()
	projects, unreadable := knownProjects(m, pruner.Checkouts)
	unreadable = errors.Join(unreadable, pruner.Unreadable)

	var dropped []cache.Entry
	var notes []string
	if unreadable == nil {
		isInUse := func(entry cache.Entry) bool { return m.Cache.InUse(entry.TreeKey()) }
		dropped, notes = choosePruned(pruner.Entries(), projects, time.Now().Add(-keep), isInUse)
	} else {
		notes = []string{fmt.Sprintf("no release is pruned, since a record that cannot be read may need any: %s",
			fault.OneLine(unreadable))}
	}
	evicted, err := pruner.Evict(ctx, dropped, cache.EvictOptions{DryRun: dryRun})
	if err != nil {
		return nil, err
	}
	evicted.Notes = notes
	return evicted, nil
}

// A knownProject is a checkout, of any user of the cache, with the releases that it needs.
type knownProject struct {
	dir    string
	locked []digest.Digest
	isGone bool
}

// knownProjects counts what was last synced, which is what the clients have, and what the lock says now.
// A folder that is gone may only be renamed, or on a disk that is not mounted, so it still counts.
func knownProjects(m release.Machine, checkouts []*cache.Checkout) ([]knownProject, error) {
	var projects []knownProject
	for _, checkout := range checkouts {
		projects = append(projects, knownProject{dir: checkout.Dir, locked: checkout.Locked})
	}
	approvals, err := m.Settings.Approvals()
	for _, approval := range approvals {
		projects = append(projects, knownProject{dir: approval.Dir, locked: approval.Digests})
	}
	for i, p := range projects {
		_, err := os.Stat(p.dir)
		projects[i].isGone = errors.Is(err, fs.ErrNotExist)
		if lock, err := readLock(p.dir); err == nil {
			projects[i].locked = slices.Concat(p.locked, lock.Digests())
		}
	}
	return projects, err
}

// choosePruned gives the releases to drop, and notes on those that stay for a reason which is easy to miss.
func choosePruned(entries []cache.Entry, projects []knownProject, before time.Time, isInUse func(cache.Entry) bool) (
	dropped []cache.Entry, notes []string,
) {
	lockedBy := map[digest.Digest]knownProject{}
	for _, p := range projects {
		for _, d := range p.locked {
			if other, isLocked := lockedBy[d]; !isLocked || other.isGone {
				lockedBy[d] = p
			}
		}
	}
	for _, entry := range entries {
		project, isLocked := lockedBy[entry.Digest]
		switch {
		case entry.Pulled.After(before):
		case isLocked && project.isGone:
			notes = append(notes, fmt.Sprintf(
				"%s stays for the project that was at %s; if that is deleted: plugship cache remove %s",
				describe(entry), project.dir, text.Word(entry.Repository+"@"+entry.Digest.String())))
		case isLocked, entry.Current:
		case isInUse(entry):
			notes = append(notes, describe(entry)+" stays, since a server is running from it")
		default:
			dropped = append(dropped, entry)
		}
	}
	return dropped, notes
}

func describe(entry cache.Entry) string { return strings.TrimSpace(entry.Name + " " + entry.Version) }

// Evict removes every release that one of the queries covers, for the machine and for every checkout.
func Evict(ctx context.Context, m release.Machine, queries []ref.Query, dryRun bool) (*cache.Evicted, error) {
	pruner, err := m.Cache.BeginPruning(ctx)
	if err != nil {
		return nil, err
	}
	defer pruner.Close()
	entries := pruner.Entries()
	for _, q := range queries {
		if !slices.ContainsFunc(entries, func(entry cache.Entry) bool { return entry.Matches(q) }) {
			return nil, fault.New(fault.NotFound, "%s is not in the cache; see what is: plugship list", q)
		}
	}
	isSpared := func(entry cache.Entry) bool { return !slices.ContainsFunc(queries, entry.Matches) }
	dropped := slices.DeleteFunc(entries, isSpared)
	for _, entry := range dropped {
		if m.Cache.InUse(entry.TreeKey()) {
			return nil, fmt.Errorf("a server is running from %s, so nothing is removed; stop it first", describe(entry))
		}
	}
	evicted, err := pruner.Evict(ctx, dropped, cache.EvictOptions{Forget: true, DryRun: dryRun})
	if err != nil {
		return nil, err
	}
	for _, checkout := range pruner.Checkouts {
		for _, entry := range dropped {
			if slices.Contains(checkout.Locked, entry.Digest) {
				evicted.Notes = append(evicted.Notes,
					fmt.Sprintf("%s locks %s, and needs a sync to get it back", checkout.Dir, describe(entry)))
			}
		}
	}
	if pruner.Unreadable != nil {
		evicted.Notes = append(evicted.Notes,
			"the files stay, since a record that cannot be read may need them: "+fault.OneLine(pruner.Unreadable))
	}
	return evicted, nil
}
