package release

import "github.com/plugship/plugship/plugin"

// ActivityChanges counts every activity as added if there is nothing to compare with.
// A plugin that cannot be read may do anything, and so never passes for one that runs nothing.
func ActivityChanges(before, after *plugin.Plugin) []plugin.ActivityChange {
	if before != nil {
		if changes, err := plugin.DiffActivities(before, after); err == nil {
			return changes
		}
	}
	activities, err := after.Activities()
	if err != nil {
		activities = []plugin.Activity{{Kind: plugin.NotUnderstood, File: ".", Detail: err.Error()}}
	}
	var changes []plugin.ActivityChange
	for _, activity := range activities {
		changes = append(changes, plugin.ActivityChange{Activity: activity, Change: plugin.Added})
	}
	return changes
}
