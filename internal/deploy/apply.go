package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/plugship/plugship/internal/fault"
)

// An applying takes the steps of one run.
type applying struct {
	*site
	job    Job
	before *record
	wanted *wanted
	Outcome
	owned     State
	turnedOff map[use]bool

	changes  []string
	setAside []string
	errs     []error
	// failed has the plugins of which a step has failed. Their later steps are not taken.
	failed map[string]bool
	// unplaced has those of them whose files are not all in place.
	unplaced map[string]bool
}

// apply is safe to interrupt anywhere. It first records all that it is about to write, so the next run takes none
// of that for someone else's. A plugin is then turned off before its files go, and on only once they are all there.
func (a *applying) apply(ctx context.Context) error {
	a.noteObstacles()
	hasSteps := len(a.Copies) > 0 || len(a.Entries) > 0
	if hasSteps {
		if err := a.record(ctx, merged(a.owned, a.Next), a.pluginsMeanwhile()); err != nil {
			return err
		}
	}
	a.editSettings(ctx, func(step EntryStep) bool { return step.Value == nil })
	a.placeCopies(ctx)
	a.editSettings(ctx, func(step EntryStep) bool { return step.Value != nil })
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(a.errs) > 0 {
		return errors.Join(errors.Join(a.errs...), a.recordUnfinished(ctx))
	}
	return a.finish(ctx)
}

func (a *applying) noteObstacles() {
	for _, obstacle := range a.Obstacles {
		deployed := a.wanted.plugins[obstacle.Plugin]
		if obstacle.Err != nil {
			a.wanted.fail(obstacle.Err)
			obstacle.Reason = fault.FirstLine(obstacle.Err)
		} else {
			a.wanted.notef("%s", obstacle.Reason)
		}
		if deployed == nil {
			// A plugin that cannot be turned off keeps its files, so that its client is not left with a half.
			a.failed[obstacle.Plugin] = true
			continue
		}
		a.wanted.undeployed = appendNew(a.wanted.undeployed, obstacle.Plugin)
		for _, client := range obstacle.Clients {
			deployed.addObstacle(client, obstacle.Reason)
		}
	}
	for _, key := range sortedKeys(a.wanted.Entries) {
		if a.wanted.Entries[key].Mode != Watched {
			a.wanted.fail(a.ignored[key.File])
		}
	}
}

// recordUnfinished still claims all that was, and lets the launcher start each plugin whose files are in place.
func (a *applying) recordUnfinished(ctx context.Context) error {
	plugins := a.pluginsMeanwhile()
	for name := range a.wanted.plugins {
		plugins[name].IsUnfinished = plugins[name].IsUnfinished && a.unplaced[name]
	}
	return a.record(ctx, merged(a.owned, a.Next), plugins)
}

// finish records what is plugship's now. Until then, the record still claims all that was.
func (a *applying) finish(ctx context.Context) error {
	plugins := maps.Clone(a.wanted.plugins)
	for name, old := range a.before.Plugins {
		if plugins[name] == nil && (slices.Contains(a.job.Keep, name) || a.failed[name]) {
			plugins[name] = old
		}
	}
	for dir, c := range a.owned.Copies {
		if a.failed[c.Plugin] && a.Next.Copies[dir] == nil {
			a.Next.Copies[dir] = c
		}
	}
	if err := a.record(ctx, a.Next, plugins); err != nil {
		return err
	}
	if len(a.Next.Copies) == 0 && !a.job.DryRun {
		// Remove fails for a folder that still holds something, and then that stays.
		_ = os.Remove(a.marketDir())
	}
	return nil
}

// pluginsMeanwhile has the old plugins and the new. One that is changing is marked as unfinished.
func (a *applying) pluginsMeanwhile() map[string]*Deployed {
	plugins := maps.Clone(a.before.Plugins)
	for name, next := range a.wanted.plugins {
		meanwhile := *next
		old := plugins[name]
		meanwhile.IsUnfinished = old == nil || old.IsUnfinished || old.Release.Digest != next.Release.Digest
		// What a review found has not been said until the run ends.
		meanwhile.Gaps = nil
		plugins[name] = &meanwhile
	}
	return plugins
}

// merged claims all that either state does.
func merged(old, next State) State {
	both := State{Copies: maps.Clone(old.Copies), Entries: maps.Clone(next.Entries)}
	for dir, c := range next.Copies {
		both.Copies[dir] = c
		if was := old.Copies[dir]; was != nil && !was.hasSameFiles(c) {
			both.Copies[dir] = union(was, c)
		}
	}
	// An entry is known by the value that it had, and the value that it is to have is recognised anyway.
	for key, e := range old.Entries {
		if e.Value != nil || both.Entries[key] == nil {
			both.Entries[key] = e
		}
	}
	return both
}

// record also keeps git from seeing what the state has in the checkout.
func (a *applying) record(ctx context.Context, state State, plugins map[string]*Deployed) error {
	if a.job.DryRun {
		return nil
	}
	r := &record{Project: a.Project, ConfigDir: a.ConfigDir, Plugins: plugins}
	r.setState(state)
	var err error
	if r.Exclude, err = a.exclude(ctx, state, a.before.Exclude); err != nil {
		return err
	}
	return a.saveRecord(r)
}

// donef reports a step. The report has each line once, however many entries gave it.
func (a *applying) donef(format string, args ...any) {
	a.changes = append(a.changes, fmt.Sprintf(format, args...))
}

func (a *applying) reportAside(what, as string) {
	line := fmt.Sprintf("set aside %s, which was edited or added, as %s", what, as)
	a.changes = append(a.changes, line)
	a.setAside = append(a.setAside, line)
}

func (a *applying) fail(err error, plugins ...string) {
	a.errs = append(a.errs, err)
	for _, name := range plugins {
		a.failed[name] = true
	}
}

func (a *applying) report() Report {
	r := Report{Changes: unique(a.changes), Notes: a.wanted.notes, Undeployed: a.wanted.undeployed}
	r.setAside = a.setAside
	if len(a.Entries) > 0 {
		r.Notes = append(r.Notes, a.caveats(a.Next)...)
	}
	r.Notes = append(r.Notes, a.trustNotes()...)
	return r
}

// trustNotes says what is left to the person when a project first turns something on in a client.
func (a *applying) trustNotes() (notes []string) {
	isNew := func(client string) bool {
		hasClient := func(e recordedEntry) bool { return slices.Contains(e.Clients, client) }
		return a.Project != "" && !slices.ContainsFunc(a.before.Entries, hasClient)
	}
	for _, step := range a.Entries {
		client := step.Clients[0]
		if step.Value != nil && client != "opencode" && isNew(client) {
			const format = "%s loads a project's plugins only once you trust the folder in it, or approve them; " +
				"plugship does not do that for you"
			notes = appendNew(notes, fmt.Sprintf(format, client))
		}
	}
	return notes
}

func unique(lines []string) []string {
	isSeen := map[string]bool{}
	return slices.DeleteFunc(lines, func(line string) bool {
		wasSeen := isSeen[line]
		isSeen[line] = true
		return wasSeen
	})
}
