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
	// Activities is what it will run or connect to: all of it if it is added, and the changes if it is updated.
	Activities []plugin.ActivityChange `json:"activities"`
	// Components are the skills, commands and agents that an update adds, removes or changes.
	Components []plugin.ComponentChange `json:"components"`
}

// describe says what is new about a plugin to this checkout.
func (s *syncing) describe(ctx context.Context, writer *cache.Writer, m *Member, r *release.Release) *SyncedPlugin {
	synced := &SyncedPlugin{Located: r.Located(), Status: release.Updated}
	synced.Source = release.FromProject
	isApproved := func(pulled cache.Release) bool { return slices.Contains(s.approval.Digests, pulled.Digest) }
	lastSynced := slices.IndexFunc(r.Request.History.Releases, isApproved)

	var before *plugin.Plugin
	switch {
	case m.Locked != nil && m.Locked.Digest != synced.Digest:
		synced.Previous = m.Locked.Version
		before = s.lockedPlugin(ctx, writer, m)
	case m.Locked != nil && slices.Contains(s.approval.Digests, synced.Digest):
		synced.Status = release.Unchanged
		if hasOtherSigners(m, synced) {
			synced.Status = release.Updated
			synced.Previous = m.Locked.Version
		}
		return synced
	case lastSynced >= 0:
		// The lock itself has changed, as after a git pull or a rollback.
		last := r.Request.History.Releases[lastSynced]
		synced.Previous = last.Version
		if tree, err := s.job.Cache.Tree(last.TreeKey()); err == nil {
			before = tree.Plugin()
		}
	default:
		synced.Status = release.Added
	}
	synced.Activities = activityChanges(before, synced.Plugin)
	if before != nil {
		synced.Components, _ = plugin.DiffComponents(before, synced.Plugin)
	}
	return synced
}

// hasOtherSigners reports a release that stays, and is now locked under none of the signers that it was.
func hasOtherSigners(m *Member, synced *SyncedPlugin) bool {
	if m.isPinned() || (len(m.Locked.Signers) == 0 && len(synced.Signers) == 0) {
		return false
	}
	stillSigns := func(id verify.Identity) bool { return slices.Contains(synced.Signers, id) }
	return !slices.ContainsFunc(m.Locked.Signers, stillSigns)
}

// activityChanges counts every activity as added if there is nothing to compare with.
func activityChanges(before, after *plugin.Plugin) []plugin.ActivityChange {
	if before != nil {
		changes, _ := plugin.DiffActivities(before, after)
		return changes
	}
	var changes []plugin.ActivityChange
	activities, _ := after.Activities()
	for _, activity := range activities {
		changes = append(changes, plugin.ActivityChange{Activity: activity, Change: plugin.Added})
	}
	return changes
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
