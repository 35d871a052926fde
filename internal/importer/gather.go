package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/git"
	"github.com/plugship/plugship/internal/market"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/secret"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// fetchesAtOnce suits a git host, which throttles sooner than a registry does.
const fetchesAtOnce = 12

// gather gives every plugin of the source, each with a plan or with its outcome.
// It lets go of the cache before anything is asked, so that a person who is away holds up no pruning.
func (r *run) gather(ctx context.Context, source string) ([]*item, error) {
	address, err := sourceAddress(source)
	if err != nil {
		return nil, err
	}
	if err := git.CheckRef(r.opts.Ref); err != nil {
		return nil, fault.New(fault.Usage, "--ref: %w", err)
	}
	w, err := r.job.Cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	store := r.store(w, address)
	store.MayPrompt = true
	commits, errs := store.Fetch(ctx, []git.Want{{Ref: r.opts.Ref}})
	if errs[0] != nil {
		return nil, errs[0]
	}
	main, err := r.extract(ctx, store, commits[0], []string{"."})
	if err != nil {
		return nil, err
	}
	m, err := market.Read(os.DirFS(main.top))
	if errors.Is(err, market.ErrNone) {
		return r.discover(ctx, main)
	}
	entries, err := chosen(m.Entries, r.opts.Plugins, func(e market.Entry) string { return e.Name })
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fault.New(fault.NotFound, "the marketplace of %s lists no plugin", main.shown)
	}
	return r.follow(ctx, w, main, entries)
}

// chosen keeps those that are named, or all. What has no name is a file that cannot be read, and may list any.
func chosen[T any](all []T, names []string, nameOf func(T) string) ([]T, error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		mayBeIt := func(one T) bool { return nameOf(one) == "" || strings.EqualFold(nameOf(one), name) }
		if !slices.ContainsFunc(all, mayBeIt) {
			return nil, fault.New(fault.NotFound, "it has no plugin named %q; --dry-run lists those that it has", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool {
		isNamed := func(name string) bool { return strings.EqualFold(nameOf(one), name) }
		return nameOf(one) != "" && !slices.ContainsFunc(names, isNamed)
	}), nil
}

// discover is for a repository with no marketplace at its top.
func (r *run) discover(ctx context.Context, c *checkout) ([]*item, error) {
	found, err := plugin.Discover(c.top)
	if err != nil {
		return nil, err
	}
	if len(found.Plugins) == 0 {
		return nil, fault.New(fault.NotFound, "there is no plugin in %s at commit %.12s", c.shown, c.commit)
	}
	var items []*item
	counts := map[string]int{}
	for _, listing := range found.Plugins {
		it := &item{Imported: new(Imported)}
		it.Name = nameOf(listing)
		it.place(c, listing)
		items = append(items, it)
		counts[strings.ToLower(it.Name)]++
	}
	for _, it := range items {
		if count := counts[strings.ToLower(it.Name)]; count > 1 {
			it.fail(fmt.Errorf("%s is one of %d plugins of that name, so none of them is taken", it.Path, count))
		}
	}
	for _, skipped := range found.Skipped {
		if skipped.IsEntry {
			it := &item{Imported: &Imported{Reason: "its marketplace is not at the top, so only its folders are taken"}}
			it.Name, it.Status = skipped.Path, release.Skipped
			items = append(items, it)
		}
	}
	if items, err = chosen(items, r.opts.Plugins, func(it *item) string { return it.Name }); err != nil {
		return nil, err
	}
	r.plan(ctx, items)
	return items, ctx.Err()
}

func nameOf(l plugin.Listing) string {
	if l.Name != "" {
		return l.Name
	}
	if p, err := plugin.Open(l.Dir); err == nil {
		if name, err := p.Name(); err == nil {
			return name
		}
	}
	return filepath.Base(l.Dir)
}

// A followed entry is one with its item.
type followed struct {
	market.Entry
	item *item
}

// follow plans the entries of the marketplace's own repository, while it fetches the other repositories, each once.
func (r *run) follow(ctx context.Context, w *cache.Writer, main *checkout, entries []market.Entry) ([]*item, error) {
	items := make([]*item, len(entries))
	// The marketplace's own repository has the empty key, which is sorted first.
	byRepository := map[string][]followed{}
	for i, e := range entries {
		it := &item{Imported: &Imported{Source: secret.PublicAddress(e.Source.URL), Path: e.Source.Path}}
		it.Name = e.Name
		items[i] = it
		switch {
		case e.Err != nil:
			it.fail(e.Err)
		case e.Source.Other != "":
			it.Status = release.Skipped
			it.Reason = fmt.Sprintf("its source is of the type %.50q, and only git is imported", e.Source.Other)
		default:
			key := repositoryKey(e.Source.URL)
			byRepository[key] = append(byRepository[key], followed{e, it})
		}
	}
	_ = parallel.Each(ctx, fetchesAtOnce, slices.Sorted(maps.Keys(byRepository)), func(key string) error {
		if key == "" {
			r.planEntries(ctx, main, byRepository[key])
			return nil
		}
		r.followRepository(ctx, w, byRepository[key])
		return nil
	})
	return items, ctx.Err()
}

func (r *run) followRepository(ctx context.Context, w *cache.Writer, entries []followed) {
	var wants []git.Want
	for _, e := range entries {
		if !slices.Contains(wants, wantOf(e.Entry)) {
			wants = append(wants, wantOf(e.Entry))
		}
	}
	store := r.store(w, entries[0].Source.URL)
	commits, errs := store.Fetch(ctx, wants)
	for i, want := range wants {
		wanting := slices.DeleteFunc(slices.Clone(entries), func(e followed) bool { return wantOf(e.Entry) != want })
		if errs[i] == nil {
			errs[i] = r.planCommit(ctx, store, commits[i], wanting)
		}
		for _, e := range wanting {
			if errs[i] != nil {
				e.item.fail(errs[i])
			}
		}
	}
}

func wantOf(e market.Entry) git.Want {
	if e.Source.Commit != "" {
		return git.Want{Commit: e.Source.Commit}
	}
	return git.Want{Ref: e.Source.Ref}
}

func (r *run) planCommit(ctx context.Context, store git.Store, commit string, entries []followed) error {
	var folders []string
	for _, e := range entries {
		folders = append(folders, e.Source.Path)
	}
	c, err := r.extract(ctx, store, commit, folders)
	if err != nil {
		return err
	}
	r.planEntries(ctx, c, entries)
	return nil
}

func (r *run) planEntries(ctx context.Context, c *checkout, entries []followed) {
	items := make([]*item, len(entries))
	for i, e := range entries {
		items[i] = e.item
		e.item.place(c, e.In(c.top, plugin.ManifestFiles()))
		if !e.Source.IsLocal() && e.Source.Commit == "" {
			const format = "the entry of %s pins no commit, so it is what %s holds now"
			e.item.Notes = append(e.item.Notes, fmt.Sprintf(format, e.Name, wantOf(e.Entry)))
		}
	}
	r.plan(ctx, items)
}

// place gives an item its folder in a checkout.
func (it *item) place(c *checkout, l plugin.Listing) {
	it.checkout, it.listing = c, l
	it.Source, it.Revision = c.shown, c.commit
	fromTop, _ := filepath.Rel(c.top, l.Dir)
	it.Path = filepath.ToSlash(fromTop)
	if l.Err != nil {
		it.fail(l.Err)
		return
	}
	// A Python project names its plugin's folder, which could be any on this machine.
	if root, err := plan.Folder(l.Dir); err == nil && !portable.Inside(c.top, root) {
		it.fail(errors.New("its pyproject.toml names a folder that leaves the repository"))
	}
}

// plan drafts those items of one checkout that are still open.
func (r *run) plan(ctx context.Context, items []*item) {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !it.isOpen() })
	listings := make([]plugin.Listing, len(items))
	for i, it := range items {
		listings[i] = it.listing
	}
	opts := r.opts.Plan
	opts.Limits = r.job.Limits
	opts.AllTracked = true
	plans, errs := plan.DraftListed(ctx, listings, opts)
	for i, it := range items {
		if errs[i] == nil {
			errs[i] = plans[i].Findings.Err(opts.Strict)
		}
		if errs[i] != nil {
			it.fail(errs[i])
			continue
		}
		it.plan = plans[i]
		it.Notes = append(it.Notes, it.listing.Notes...)
		it.Warnings = len(it.plan.Findings)
	}
}
