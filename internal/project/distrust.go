package project

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
)

// distrust says why today's policy no longer accepts a deployed plugin. It goes by what
// was deployed, and not by the lock, which a checkout can change at any time.
func distrust(ctx context.Context, job *release.Job, name string, origin deploy.Origin) error {
	if origin.Link != "" {
		return nil
	}
	entry := cache.Entry{Repository: origin.Repository, Release: origin.Release}
	if entry.Repository == "" {
		entry = presumedOrigin(job, name, entry)
	}
	if entry.Digest == "" {
		notice.Send(ctx, "cannot tell which release of %s is deployed in %s; run plugship sync there", name,
			cmp.Or(job.Approval.Dir, "your own list"))
		return nil
	}
	// The cache may have learnt of more signatures since.
	if record, err := job.Names.Record(entry.Repository); err == nil {
		if cached, isCached := record.Release(entry.Digest); isCached {
			entry.Release = cached
		}
	}
	_, _, err := job.Reconsider(ctx, entry)
	return err
}

// presumedOrigin is for a plugin whose record has at most a digest. The lock is all that says more.
func presumedOrigin(job *release.Job, name string, known cache.Entry) cache.Entry {
	dir := cmp.Or(job.Approval.Dir, job.Settings.Config)
	if settings.Contain(dir, settings.LockFile) != nil {
		return known
	}
	lock, err := ReadLock(dir)
	if err != nil {
		return known
	}
	locked, isLocked := lock.Named(name)
	r, err := locked.Ref(dir)
	if !isLocked || err != nil {
		return known
	}
	presumed := cache.Release{Digest: cmp.Or(known.Digest, locked.Digest), Signers: locked.Signers}
	return cache.Entry{Repository: r.Name(), Release: presumed}
}

// beginIn reads the policy of a checkout. If that checkout's own rules cannot be read, the user's
// and the system's must still hold, so the error comes with a job that has only those.
func beginIn(ctx context.Context, m release.Machine, checkout string) (*release.Job, error) {
	job, err := m.Begin(ctx, checkout)
	if err == nil || checkout == "" {
		return job, err
	}
	job, ownErr := m.Begin(ctx, "")
	if ownErr != nil {
		return nil, ownErr
	}
	job.Approval.Dir = checkout
	return job, err
}

// CheckLaunch refuses to start a server from a deployed copy that is no longer trusted, or no longer whole.
// Any other folder passes.
func CheckLaunch(ctx context.Context, m release.Machine, folder string) error {
	launch, err := deploy.FindLaunch(folder)
	if launch == nil {
		return err
	}
	// A client gives its servers few variables, so the user's policy may be elsewhere than they say.
	options := m.Settings.Options
	options.Config = cmp.Or(launch.ConfigDir, options.Config)
	if m.Settings, err = settings.New(options); err != nil {
		return err
	}
	job, err := m.Begin(ctx, launch.Project)
	if err != nil {
		return err
	}
	defer job.Close()
	if err := distrust(ctx, job, launch.Name, launch.Origin); err != nil {
		return err
	}
	return launch.CheckFiles()
}

// WithdrawEverywhere takes what policy no longer accepts out of the clients, for every checkout and for the user.
func WithdrawEverywhere(ctx context.Context, m release.Machine) error {
	var errs []error
	checkouts := append(deploy.Projects(m.Settings.Data), "")
	// A checkout that was renamed or copied has no record under its new name until it is synced.
	if here := m.Settings.Checkout(); !slices.Contains(checkouts, here) {
		checkouts = append(checkouts, here)
	}
	for _, checkout := range checkouts {
		where := cmp.Or(checkout, "your own list")
		names, report, err := withdraw(ctx, m, checkout, false)
		if err != nil {
			errs = append(errs, fault.Errorf("cannot take what is denied out of the clients of %s: %w", where, err))
			continue
		}
		format := "took %s out of the clients of %s"
		if _, err := os.Stat(checkout); checkout != "" && err != nil {
			format = "%s was deployed to %s, which is gone; if that was moved, run plugship sync in its new place"
		}
		for _, name := range names {
			notice.Send(ctx, format, name, where)
		}
		for _, line := range report.SetAside() {
			notice.Send(ctx, "%s", line)
		}
	}
	return errors.Join(errs...)
}

// withdraw needs none of the project's files, which may be broken, or absent on the branch that is checked out.
func withdraw(
	ctx context.Context, m release.Machine, checkout string, dryRun bool,
) (names []string, _ deploy.Report, _ error) {
	site := siteOf(m.Settings, checkout)
	job, err := beginIn(ctx, m, checkout)
	if job == nil {
		return nil, deploy.Report{}, err
	}
	defer job.Close()
	report, err := deploy.Withdraw(ctx, site, dryRun, func(deployed map[string]*deploy.Deployed) []string {
		for _, name := range slices.Sorted(maps.Keys(deployed)) {
			if errors.Is(distrust(ctx, job, name, deployed[name].Origin), fault.Untrusted) {
				names = append(names, name)
			}
		}
		return names
	})
	return names, report, err
}
