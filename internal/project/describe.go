package project

import (
	"context"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/verify"
)

// A SyncedPlugin is one plugin of a project.
type SyncedPlugin struct {
	*release.Located
	Status   release.Status `json:"status"`
	Previous string         `json:"previous_version,omitempty"`
	// PreviousSigners are those that the lock had, if the plugin is updated.
	PreviousSigners []verify.Identity `json:"previous_signers,omitempty"`
	// Activities is what it will run or connect to: all of it if it is added, and the changes if it is updated.
	Activities []plugin.ActivityChange `json:"activities"`
	// Components are the skills, commands and agents that an update adds, removes or changes.
	Components []plugin.ComponentChange `json:"components"`
}

// describe says what is new about a plugin to this checkout or, if only the lock is to change, to the lock.
func (s *syncing) describe(ctx context.Context, writer *cache.Writer, m *Member, r opened) *SyncedPlugin {
	synced := &SyncedPlugin{Located: r.located, Status: release.Updated}
	synced.Source = release.FromProject
	isApproved := func(pulled cache.Release) bool { return slices.Contains(s.approval.Digests, pulled.Digest) }
	lastSynced := slices.IndexFunc(r.Request.History.Releases, isApproved)
	// What a lock pins has not run here until it is synced, so until then it hides no change from the user.
	startsFromLock := m.Locked != nil && (s.allow.LockOnly || slices.Contains(s.approval.Digests, m.Locked.Digest))
	moves := m.Locked != nil && m.Locked.Digest != synced.Digest

	var before *plugin.Plugin
	switch {
	case startsFromLock && moves:
		synced.Previous = m.Locked.Version
		synced.PreviousSigners = m.Locked.Signers
		before = s.lockedPlugin(ctx, writer, m)
	case startsFromLock && s.changesSigners(m, synced):
		synced.Previous = m.Locked.Version
		synced.PreviousSigners = m.Locked.Signers
		return synced
	case startsFromLock:
		synced.Status = release.Unchanged
		return synced
	case lastSynced >= 0 && !s.allow.LockOnly:
		// The lock itself has changed, as after a git pull or a rollback.
		last := r.Request.History.Releases[lastSynced]
		synced.Previous = last.Version
		if tree, err := s.job.Cache.Tree(last.TreeKey()); err == nil {
			before = tree.Plugin()
		}
	case moves:
		synced.Previous = m.Locked.Version
	default:
		synced.Status = release.Added
	}
	synced.Activities = release.ActivityChanges(before, synced.Plugin)
	if before != nil {
		synced.Components, _ = plugin.DiffComponents(before, synced.Plugin)
	}
	return synced
}

// changesSigners reports a release that stays, and is now locked under other signers than it was.
func (s *syncing) changesSigners(m *Member, synced *SyncedPlugin) bool {
	if m.isPinned() || (len(m.Locked.Signers) == 0 && len(synced.Signers) == 0) {
		return false
	}
	if s.allow.SignerChange && m.gainsSigner(synced.Signers) {
		return true
	}
	stillSigns := func(id verify.Identity) bool { return slices.Contains(synced.Signers, id) }
	return !slices.ContainsFunc(m.Locked.Signers, stillSigns)
}

// lockedPlugin gives the release that an update leaves behind, or nil if it can no longer be had.
func (s *syncing) lockedPlugin(ctx context.Context, writer *cache.Writer, m *Member) *plugin.Plugin {
	request, err := s.lockedRequest(m)
	if err != nil {
		return nil
	}
	old, err := s.job.Obtain(ctx, writer, request)
	if err != nil {
		return nil
	}
	return old.Tree.Plugin()
}
