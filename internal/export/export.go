// Package export writes verified plugins as a marketplace that is used without plugship.
//
// A run obtains every release, works out the files that are wanted, observes the folder, compares
// the two in a pure function, and only then writes. It changes no file that it did not write itself.
package export

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/verify"
)

// Options adjust an export.
type Options struct {
	// Trust is what a pull of each source would demand.
	Trust release.Options
	// Marketplace is its name. By default it keeps the one it has, and a new one is named after its plugins' owner.
	Marketplace string
	DryRun      bool
}

// Exported is a marketplace as it was written.
type Exported struct {
	Marketplace  string    `json:"marketplace"`
	Dir          string    `json:"dir"`
	Plugins      []*Plugin `json:"plugins"`
	Removed      []string  `json:"removed"` // the plugins that are no longer among the sources
	FilesWritten int       `json:"files_written"`
	FilesRemoved int       `json:"files_removed"`
	Notes        []string  `json:"notes,omitempty"`
}

// A Plugin is one plugin of a marketplace.
type Plugin struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Source      string            `json:"source"`
	Digest      digest.Digest     `json:"digest"`
	Status      release.Status    `json:"status"` // added, updated or unchanged
	Verified    bool              `json:"verified"`
	Signers     []verify.Identity `json:"signers"`
	SignerNames verify.Names      `json:"signer_names,omitempty"`
	// Generated and Rewritten are the paths in the plugin that do not hold what was signed.
	Generated []string `json:"generated"`
	Rewritten []string `json:"rewritten"`
	// Unloaded lists, by client, the parts that it will not load.
	Unloaded map[string][]string `json:"unloaded"`
}

// Run exports the sources to a folder.
func Run(ctx context.Context, job *release.Job, sources []string, dir string, opts Options) (*Exported, error) {
	if dir == "" {
		return nil, fault.New(fault.Usage, "a marketplace needs a folder")
	}
	if err := checkName(opts.Marketplace); err != nil {
		return nil, err
	}
	dir, err := portable.Resolve(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fault.New(fault.Usage, "%s is not a folder", dir)
	}
	// The cache is held until the files are copied, so that nothing prunes their trees.
	w, err := job.Cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	releases, pinned, err := obtain(ctx, job, w, sources, opts.Trust)
	if err != nil {
		return nil, err
	}
	if !opts.DryRun {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		unlock, err := lock.Folder(dir, "the marketplace in "+dir).Take(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	return write(ctx, dir, releases, pinned, opts)
}

func write(ctx context.Context, dir string, releases []*release.Release, pinned pins, opts Options) (*Exported, error) {
	before, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	if err := checkNotOlder(releases, pinned, before); err != nil {
		return nil, err
	}
	want, err := wantMarketplace(cmp.Or(opts.Marketplace, before.Marketplace, defaultName(releases)), releases)
	if err != nil {
		return nil, err
	}
	found, err := observe(dir, want.files, before)
	if err != nil {
		return nil, err
	}
	changes := compare(want.files, found, before)
	if len(changes.obstacles) > 0 {
		problem := fault.Errorf("nothing is exported, since files in %s are in the way:\n  %s",
			dir, fault.Lines(firstFew(changes.obstacles)))
		return nil, fault.Advise(problem, "move them away, or export to another folder")
	}
	if !opts.DryRun {
		if err := apply(ctx, dir, want, changes, before); err != nil {
			return nil, err
		}
	}
	return report(dir, want, changes, before), nil
}

func report(dir string, want *wanted, changes changes, before *record) *Exported {
	e := &Exported{
		Marketplace:  want.name,
		Dir:          dir,
		Plugins:      want.plugins,
		FilesWritten: len(changes.write),
		FilesRemoved: len(changes.remove),
		Notes:        want.notes,
	}
	changed := map[string]bool{}
	for _, path := range slices.Concat(changes.write, changes.remove) {
		changed[pluginOf(path)] = true
	}
	gone := maps.Clone(before.Plugins)
	for _, p := range e.Plugins {
		delete(gone, p.Name)
		earlier, wasThere := before.Plugins[p.Name]
		switch {
		case !wasThere:
			p.Status = release.Added
		case changed[p.Name]:
			p.Status = release.Updated
		default:
			p.Status = release.Unchanged
		}
		if earlier.Version == p.Version && earlier.Digest != p.Digest {
			e.Notes = append(e.Notes, fmt.Sprintf(
				"%s has other files and is still %s, so clients will not take it for an update", p.Name, p.Version))
		}
	}
	e.Removed = slices.Sorted(maps.Keys(gone))
	if len(changes.unsigned) > 0 {
		e.Notes = append(e.Notes, "these files are of no release, and clients will install them with a plugin: "+
			strings.Join(firstFew(changes.unsigned), ", "))
	}
	return e
}

func firstFew(items []string) []string {
	const most = 10
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}
