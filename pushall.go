package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/plugin"
)

// PlanAll plans every plugin in or under dir, and fails if any is not fit to ship. It also gives the folders that it skipped.
// An exclude pattern is a glob from dir, and leaves out every plugin at or under a match.
func PlanAll(ctx context.Context, dir string, exclude []string, opts plan.Options) ([]*plan.Plan, []plugin.Skipped, error) {
	found, err := plugin.Discover(dir)
	if err != nil {
		return nil, nil, err
	}
	var roots []string
	for _, root := range found.Roots {
		if at := slices.IndexFunc(exclude, func(pattern string) bool { return excludes(pattern, dir, root) }); at >= 0 {
			found.Skipped = append(found.Skipped, plugin.Skipped{Path: root, Reason: "excluded by " + exclude[at]})
		} else {
			roots = append(roots, root)
		}
	}
	for _, pattern := range exclude {
		// A mistyped pattern would publish what was meant to stay private.
		if !slices.ContainsFunc(found.Skipped, func(s plugin.Skipped) bool { return excludes(pattern, dir, s.Path) }) {
			return nil, nil, fault.New(fault.Usage, "--exclude %q matches no plugin in %s; write a path or a glob from there", pattern, dir)
		}
	}
	if len(roots) == 0 {
		return nil, found.Skipped, fault.New(fault.NotFound, "there is no plugin in %s", dir)
	}
	plans := make([]*plan.Plan, len(roots))
	return plans, found.Skipped, errors.Join(each(ctx, len(roots), 2*runtime.GOMAXPROCS(0), func(i int) (err error) {
		plans[i], err = plan.Build(roots[i], opts)
		return err
	})...)
}

// excludes matches a folder or any of its parents, written from dir or as it was found. As in an ignore file, a lone name matches at any depth.
func excludes(pattern, dir, root string) bool {
	rel, _ := filepath.Rel(dir, root)
	if pattern = filepath.ToSlash(filepath.Clean(pattern)); !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	return doublestar.MatchUnvalidated(pattern+"/**", filepath.ToSlash(rel)) ||
		!strings.HasPrefix(pattern, "**") && doublestar.MatchUnvalidated(pattern+"/**", filepath.ToSlash(filepath.Clean(root)))
}

// PushAll publishes each plan to PREFIX/NAME, several at once. Two plugins of one name stop it
// before any upload. After that one failure does not stop the rest: every plan has a
// result, and the error joins those that failed. Running it again finishes the job.
func (c *Client) PushAll(ctx context.Context, plans []*plan.Plan, prefix string, opts PushOptions) ([]*Pushed, error) {
	to, err := remote.ParsePrefix(prefix)
	if err != nil {
		return nil, err
	}
	session := c.registry.Session()
	defer session.Close()
	pushes, roots := make([]*push, len(plans)), map[string]string{}
	for i, p := range plans {
		name, _ := p.Plugin.Name()
		ref, unfit := to.Join(strings.ToLower(name))
		own := opts
		if m, _ := p.Plugin.Manifest(); m != nil && m.Version != "" {
			own.Version = ""
		}
		if other := roots[ref.Name()]; other != "" {
			unfit = fmt.Errorf("%s has the same name, %q; leave one out with --exclude", other, name)
		} else if unfit == nil {
			pushes[i], unfit = c.newPush(session, p, ref, own)
		}
		if roots[ref.Name()] = cmp.Or(roots[ref.Name()], p.Root); unfit != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", p.Root, unfit))
		}
	}
	if err != nil {
		return nil, err
	}
	// A wrong password is one error, not one for each plugin.
	if opts.Signer != nil && !opts.DryRun {
		if _, err := opts.Signer.Signer(ctx); err != nil {
			return nil, err
		}
	}
	results := make([]*Pushed, len(plans))
	errs := each(ctx, len(plans), 2*parallelBlobs, func(i int) error { return about(pushes[i].ref, pushes[i].run(ctx)) })
	for i, p := range pushes {
		results[i] = &p.Pushed
		if p.Name, _ = p.plan.Plugin.Name(); errs[i] != nil {
			results[i] = &Pushed{Name: p.Name, Version: p.Version, Reference: p.ref.Name(), Tags: p.Tags, Status: failure(errs[i]), Error: errs[i].Error()}
		}
	}
	if err := session.Commit(ctx); err != nil {
		return nil, err
	}
	return results, errors.Join(errs...)
}
