package deploy

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/clientfile"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/lock"
)

// editSettings takes the chosen steps, with one write to each file.
func (a *applying) editSettings(ctx context.Context, isChosen func(EntryStep) bool) {
	byFile := map[string][]EntryStep{}
	for _, step := range a.Entries {
		// A plugin is turned off in every file where that can be done.
		isBarred := a.failed[step.Plugin] && step.Value != nil
		if isChosen(step) && !isBarred {
			byFile[step.File] = append(byFile[step.File], step)
		}
	}
	// A plugin is said to be in or out of a client only if every file of that client was written.
	failedClients := map[string]bool{}
	for _, obstacle := range a.Obstacles {
		for _, client := range obstacle.Clients {
			failedClients[client] = failedClients[client] || obstacle.Err != nil
		}
	}
	var taken []EntryStep
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		steps := byFile[file]
		err := a.editFile(ctx, file, steps)
		if err == nil {
			taken = append(taken, steps...)
			continue
		}
		a.fail(fmt.Errorf("cannot change %s: %w", file, err))
		for _, step := range steps {
			a.failed[step.Plugin] = true
			failedClients[step.Clients[0]] = true
		}
	}
	for _, step := range taken {
		if !failedClients[step.Clients[0]] {
			a.reportEntry(step)
		}
	}
}

func (a *applying) reportEntry(step EntryStep) {
	client := step.Clients[0]
	what := step.Plugin
	switch {
	case step.Mode == Format:
		return
	case step.Mode == Server:
		what = fmt.Sprintf("server %s of %s", step.Member, step.Plugin)
	case step.Plugin == "":
		what = "marketplace " + a.market
	case projectMarket().MatchString(step.Member):
		what = "marketplace " + step.Member
	}
	wanted := a.wanted.plugins[step.Plugin]
	isStillThere := wanted != nil && slices.Contains(wanted.Clients, client)
	switch {
	case step.Value == nil && isStillThere && step.Mode != Server:
		a.donef("take %s out of %s", what, step.File)
	case step.Value == nil:
		a.donef("take %s out of %s", what, client)
	case step.Plugin == "":
		a.donef("add %s to %s", what, client)
	case a.isOff(step.Plugin, client):
		a.donef("update %s in %s, where it stays off", what, client)
	default:
		a.donef("enable %s in %s", what, client)
	}
}

func (a *applying) isOff(plugin, client string) bool { return a.turnedOff[use{plugin, client}] }

// editFile reads the file afresh within a turn, since every project shares the user's settings.
func (a *applying) editFile(ctx context.Context, file string, steps []EntryStep) error {
	if err := a.setAsideEdits(steps); err != nil || a.job.DryRun {
		return err
	}
	unlock, err := takeTurn(ctx, file)
	if err != nil {
		return err
	}
	isGone, err := edit(file, steps, a.tracked()[file])
	unlock()
	if isGone {
		a.removeEmptyParents(file)
	}
	return err
}

// edit deletes a file that is left with nothing of anyone's, and reports whether it has.
func edit(file string, steps []EntryStep, isTracked bool) (isGone bool, _ error) {
	doc, err := clientfile.Read(file)
	if err != nil {
		return false, err
	}
	changes := make([]clientfile.Change, len(steps))
	for i, step := range steps {
		changes[i] = clientfile.Change{Table: step.Name, Name: step.Member, Value: step.Value}
	}
	if err := doc.Apply(changes); err != nil {
		return false, err
	}
	// Qwen Code would restore its list of what is off from a copy of its own, if the file were gone.
	mustStay := isTracked || isLink(file) || filepath.Base(file) == "extension-enablement.json"
	isRemoval := steps[0].Value == nil
	if isRemoval && !mustStay && hasOnlyScaffolding(*doc, file) {
		return true, removeIfThere(file)
	}
	return false, doc.Save()
}

// hasOnlyScaffolding reports a file with nothing of the user's in it, not even a comment. OpenCode adds its schema
// to any file and Qwen Code its version, and Claude Code's list of plugins is not valid with only its version.
func hasOnlyScaffolding(doc clientfile.Document, file string) bool {
	scaffolding := []clientfile.Change{{Name: "$schema"}, {Name: "$version"}}
	if filepath.Base(file) == "installed_plugins.json" {
		scaffolding = append(scaffolding, clientfile.Change{Name: "version"})
	}
	if len(doc.Table("")) != 1 {
		return doc.IsEmpty()
	}
	if doc.IsEmpty() {
		return true
	}
	err := doc.Apply(scaffolding)
	return err == nil && doc.IsEmpty()
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (a *applying) setAsideEdits(steps []EntryStep) error {
	for _, step := range steps {
		if step.Edited == nil {
			continue
		}
		aside := a.asideFor("server.json")
		if !a.job.DryRun {
			// The user may have put a token in it.
			if err := atomicfile.WriteFile(aside, step.Edited, atomicfile.Options{Mode: 0o600}); err != nil {
				return err
			}
		}
		a.reportAside(fmt.Sprintf("the server %s of %s", step.Member, step.File), aside)
	}
	return nil
}

// takeTurn keeps other runs of plugship out of a settings file, and Claude Code out of the two that it locks.
func takeTurn(ctx context.Context, file string) (unlock func(), _ error) {
	dir := filepath.Dir(file)
	if err := atomicfile.MkdirAll(dir); err != nil {
		return nil, err
	}
	release, err := turnAt(file).Take(ctx)
	if err != nil || filepath.Base(dir) != "plugins" {
		return release, err
	}
	held := file + ".lock"
	awaitClaudesLock(ctx, held)
	return func() {
		os.Remove(held)
		release()
	}, nil
}

// turnAt is one turn for all the settings files of a folder.
func turnAt(file string) lock.Lock {
	return lock.TransientFile(filepath.Join(filepath.Dir(file), turnFile), "another plugship, which is changing "+file)
}

// stagedSettings matches what [atomicfile.Options.Guest] stages, and nothing that is staged outside a turn.
var stagedSettings = lazy.Regexp(`^` + regexp.QuoteMeta(atomicfile.Prefix) + `[0-9a-f]{8}-`)

// clearAbandonedEdit tidies the folder of a settings file after a run that was killed within its turn there.
// The turn's file outlives such a run. If the turn can be taken, then whatever is staged has no writer.
func clearAbandonedEdit(file string) {
	dir := filepath.Dir(file)
	if info, err := os.Lstat(filepath.Join(dir, turnFile)); err != nil || !info.Mode().IsRegular() {
		return
	}
	unlock, err := turnAt(file).Try()
	if err != nil {
		return
	}
	defer unlock()
	atomicfile.DiscardStaged(file)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if stagedSettings().MatchString(entry.Name()) {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// awaitClaudesLock makes the folder that is Claude Code's lock. That outlives a process
// that is killed, so Claude Code too goes ahead after a while.
func awaitClaudesLock(ctx context.Context, held string) {
	const patience, pause = 3 * time.Second, 10 * time.Millisecond
	for os.Mkdir(held, 0o777) != nil {
		info, err := os.Stat(held)
		if err != nil || time.Since(info.ModTime()).Abs() > patience || ctx.Err() != nil {
			return
		}
		time.Sleep(pause)
	}
}

const turnFile = ".plugship-turn"
