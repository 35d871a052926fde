package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
)

// A place is a known checkout, or the user's list.
type place struct {
	dir    string
	global bool
}

// checkout is empty for the user's list.
func (p place) checkout() string {
	if p.global {
		return ""
	}
	return p.dir
}

func (p place) hasProject() bool {
	// A folder that cannot be read may still have one.
	_, err := os.Stat(filepath.Join(p.dir, settings.ProjectFile))
	return !errors.Is(err, os.ErrNotExist)
}

// knownPlaces lists the checkouts that were synced and still hold a project, those that have
// something deployed, and last the user's list if there is one.
func knownPlaces(ctx context.Context, s *settings.Settings) []place {
	config, _ := portable.Resolve(s.Config)
	dirs := deploy.Projects(s.Data)
	// An approval that cannot be read approves nothing, and its checkout is still known if anything is deployed.
	approvals, _ := s.Approvals()
	for _, approval := range approvals {
		if approval.Dir != config && (place{dir: approval.Dir}).hasProject() {
			dirs = append(dirs, approval.Dir)
		}
	}
	slices.Sort(dirs)
	var places []place
	for _, dir := range slices.Compact(dirs) {
		places = append(places, place{dir: dir})
	}
	user := place{dir: config, global: true}
	deployed, _ := deploy.Plugins(ctx, siteOf(s, ""))
	if s.Config != "" && (user.hasProject() || len(deployed) > 0) {
		places = append(places, user)
	}
	return places
}

// SyncAll syncs every known checkout and the user's list. One that fails does not stop the rest.
func SyncAll(ctx context.Context, m release.Machine, opts Options) ([]*Synced, error) {
	var all []*Synced
	var errs []error
	for _, p := range knownPlaces(ctx, m.Settings) {
		synced, err := syncAgain(ctx, m, p, opts)
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		if synced != nil {
			all = append(all, synced)
		}
		if err != nil {
			errs = append(errs, fault.Errorf("%s: %w", p.dir, err))
		}
	}
	return all, errors.Join(errs...)
}

// syncAgain syncs a project that is as the user last synced it. It clears one that is gone, and in any
// other it only withdraws.
func syncAgain(ctx context.Context, m release.Machine, p place, opts Options) (*Synced, error) {
	synced := &Synced{Project: p.dir}
	if !p.hasProject() {
		var err error
		synced.Report, err = deploy.Clear(ctx, siteOf(m.Settings, p.checkout()), opts.DryRun)
		return synced, err
	}
	opts.Global = p.global
	var reason string
	w, openErr := openAt(ctx, m, p.dir, opts, false)
	if openErr == nil {
		defer w.Close()
		if reason = w.whyUnsynced(); reason == "" {
			return w.Sync(ctx, false)
		}
	}
	_, report, err := withdraw(ctx, m, p.checkout(), opts.DryRun)
	synced.Report = report
	if openErr == nil {
		synced.Notes = append(synced.Notes, "passed over, since "+reason+"; run plugship sync there")
	}
	return synced, errors.Join(openErr, err)
}

// whyUnsynced is empty if the project's files are those that the user last vouched for.
func (w *Workspace) whyUnsynced() string {
	switch {
	case len(Disagreements(w.members, w.lock)) > 0:
		return settings.ProjectFile + " and its lock disagree"
	case !w.lockWasSynced:
		return "its lock has changed since you last synced it"
	case w.job.Approved().Approval.Trust != w.job.Approval.Trust:
		return "its rules have changed since you last synced it"
	}
	return ""
}
