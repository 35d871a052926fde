package publish

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/ref"
)

// PlanAll plans every plugin in or under dir that is not excluded. It also gives the folders that it skipped.
func PlanAll(
	ctx context.Context, dir string, exclude []string, opts plan.Options,
) ([]*plan.Plan, []plugin.Skipped, error) {
	listings, skipped, err := discover(ctx, dir, exclude)
	if err != nil {
		return nil, skipped, err
	}
	plans, errs := plan.DraftListed(ctx, listings, opts)
	for i, p := range plans {
		if errs[i] != nil {
			continue
		}
		if err := p.Findings.Err(opts.Strict); err != nil {
			plans[i] = nil
			errs[i] = fmt.Errorf("%s: %w", listings[i].Dir, err)
		}
	}
	return plans, skipped, errors.Join(errs...)
}

// discover gives the plugins in or under dir that are not excluded, and the folders that it skipped.
func discover(ctx context.Context, dir string, exclude []string) ([]plugin.Listing, []plugin.Skipped, error) {
	found, err := plugin.Discover(dir)
	if err != nil {
		return nil, nil, err
	}
	unfetched, err := plan.Unfetched(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	for _, submodule := range unfetched {
		// The plan of a plugin that holds one says whether it matters.
		holdsIt := func(l plugin.Listing) bool { return portable.Inside(l.Dir, submodule) }
		if !slices.ContainsFunc(found.Plugins, holdsIt) {
			const reason = "a submodule that was not fetched; if it holds plugins, run git submodule update --init"
			found.Skipped = append(found.Skipped, plugin.Skipped{Path: submodule, Reason: reason})
		}
	}
	var listings []plugin.Listing
	var used []string
	for _, l := range found.Plugins {
		// Entries may share a folder, so each can also be left out by its name.
		isExcluded := func(pattern string) bool { return excludes(pattern, dir, l.Dir) || pattern == l.Name }
		at := slices.IndexFunc(exclude, isExcluded)
		if at < 0 {
			listings = append(listings, l)
			continue
		}
		used = append(used, l.Name)
		found.Skipped = append(found.Skipped, plugin.Skipped{Path: l.Dir, Reason: "excluded by " + exclude[at]})
	}
	for _, pattern := range exclude {
		// A mistyped pattern would publish what was meant to stay private.
		isMatch := func(s plugin.Skipped) bool { return excludes(pattern, dir, s.Path) }
		if !slices.Contains(used, pattern) && !slices.ContainsFunc(found.Skipped, isMatch) {
			return nil, nil, fault.New(fault.Usage,
				"--exclude %q matches no plugin in %s; write a path or a glob from there", pattern, dir)
		}
	}
	if len(listings) == 0 {
		return nil, found.Skipped, fault.New(fault.NotFound, "there is no plugin in %s", dir)
	}
	return listings, found.Skipped, nil
}

// excludes matches a folder or any of its parents, written from dir or as it was found.
func excludes(pattern, dir, root string) bool {
	// As in an ignore file, a lone name matches at any depth.
	isLoneName := !strings.Contains(strings.TrimRight(filepath.ToSlash(pattern), "/"), "/")
	pattern = filepath.ToSlash(filepath.Clean(pattern))
	if isLoneName {
		pattern = "**/" + pattern
	}
	matches := func(path string) bool { return doublestar.MatchUnvalidated(pattern+"/**", filepath.ToSlash(path)) }
	fromDir, _ := filepath.Rel(dir, root)
	if matches(fromDir) {
		return true
	}
	// A pattern that starts at any depth would also match the folders above dir.
	return !strings.HasPrefix(pattern, "**") && matches(filepath.Clean(root))
}

// PushAll publishes each plan under a prefix, several at once.
func PushAll(
	ctx context.Context, m release.Machine, plans []*plan.Plan, prefix ref.Reference, opts PushOptions,
) ([]*Pushed, error) {
	session := m.Remote.Session()
	defer session.Close()
	pushes, err := newPushes(m, session, plans, prefix, opts)
	if err != nil {
		return nil, err
	}
	// A wrong password is one error, not one for each plugin.
	if opts.Signer != nil && !opts.DryRun {
		if _, err := opts.Signer.Signer(ctx); err != nil {
			return nil, err
		}
	}
	results, errs := parallel.Map(ctx, 2*parallel.Blobs, pushes, func(p *push) (*Pushed, error) {
		return p.result, fault.About(p.writer.to, p.run(ctx))
	})
	for i, p := range pushes {
		if errs[i] != nil {
			results[i] = p.failure(errs[i])
		}
		results[i].Name, _ = p.plan.Plugin.Name()
	}
	if err := session.Commit(ctx); err != nil {
		return nil, err
	}
	return results, errors.Join(errs...)
}

// newPushes names every plugin that cannot be pushed, and not only the first.
func newPushes(
	m release.Machine, session *remote.Session, plans []*plan.Plan, prefix ref.Reference, opts PushOptions,
) ([]*push, error) {
	names := namer{prefix: prefix}
	prepare := func(p *plan.Plan) (*push, error) {
		to, err := names.claim(p)
		if err != nil {
			return nil, fmt.Errorf("%w; %s", err, nameRemedy)
		}
		own := opts
		// The stamp is only for those that have no version.
		if manifest, _ := p.Plugin.Manifest(); manifest != nil && manifest.Version != "" {
			own.Version = ""
		}
		return newPush(m, session, p, to, own)
	}
	var pushes []*push
	var errs []error
	for _, p := range plans {
		push, err := prepare(p)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", p.Root, err))
		}
		pushes = append(pushes, push)
	}
	return pushes, errors.Join(errs...)
}

func (p *push) failure(err error) *Pushed {
	return &Pushed{
		Version:   p.result.Version,
		Reference: p.writer.to.Name(),
		Tags:      p.result.Tags,
		Status:    release.StatusOf(err),
		Error:     err.Error(),
	}
}
