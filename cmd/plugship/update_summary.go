package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plugship/plugship"
	"github.com/plugship/plugship/internal/escape"
	"github.com/plugship/plugship/internal/secret"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/verify"
)

const (
	// maxSummary leaves room below the 65,536 characters that GitHub takes for a pull request.
	maxSummary = 60_000
	// maxQuoted keeps one long command from crowding out the rest.
	maxQuoted = 1000
	// maxBackticks keeps a code span's fence shorter than the 80 past which GitHub's parser sees none.
	maxBackticks = 16
)

// showSummary prints the result of update --lock-only. If no plugin changed, stdout stays empty.
func (a *app) showSummary(synced *plugship.Synced, dryRun bool) error {
	for _, p := range synced.Plugins {
		a.noteAbout(p.Located)
	}
	err := result(a, synced, func() {
		if !hasChanges(synced) {
			a.noteUnchanged(synced)
			return
		}
		// It is redacted already. A second pass over whole lines could take the end of a code span with it.
		fmt.Fprint(a.stdout, escape.Log(summary(synced)))
	})
	a.showNotes(synced.Notes)
	if hasChanges(synced) && !dryRun {
		a.notef("note: nothing is deployed, and the new lock counts once you run plugship sync")
	}
	return err
}

// summary is Markdown for a pull request. Whatever a plugin, a registry or a checkout chose is in a code span.
func summary(synced *plugship.Synced) string {
	lines := []string{"## Plugin updates", ""}
	var details []string
	for _, p := range synced.Plugins {
		if p.Status == plugship.Unchanged {
			continue
		}
		lines = append(lines, "- "+headline(p))
		details = append(details, detailsOf(p)...)
	}
	for _, name := range synced.Removed {
		lines = append(lines, "- "+quoted(name)+": removed")
	}
	// The headlines come first, so that they are the last to be left out.
	lines = append(lines, details...)

	var out strings.Builder
	for i, line := range lines {
		if out.Len()+len(line) > maxSummary {
			fmt.Fprintf(&out, "\n**This is cut short by %s.** `plugship diff` shows every change.\n",
				text.Count(len(lines)-i, "line"))
			break
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

func headline(p *plugship.SyncedPlugin) string {
	current := quoted(cmp.Or(p.Version, p.Digest.String()))
	line := quoted(p.Name) + ": "
	switch {
	case p.Status == plugship.Added:
		line += "added at " + current
	case p.Previous == "":
		line += "updated to " + current
	default:
		line += quoted(p.Previous) + " to " + current
	}
	if hasNewSigner(p) {
		line += ", **its signers change**"
	}
	if len(p.Activities) > 0 {
		line += ", **what it runs changes**"
	}
	return line
}

// hasNewSigner goes by publishers, since a workflow's identity changes with each tag that it runs on.
func hasNewSigner(p *plugship.SyncedPlugin) bool {
	if p.Status == plugship.Added {
		return false
	}
	isNew := func(id verify.Identity) bool { return !verify.SharePublisher([]verify.Identity{id}, p.PreviousSigners) }
	losesSignature := len(p.Signers) == 0 && len(p.PreviousSigners) > 0
	return losesSignature || slices.ContainsFunc(p.Signers, isNew)
}

func detailsOf(p *plugship.SyncedPlugin) []string {
	lines := []string{"", "### " + quoted(p.Name), "", "- Release: " + quoted(p.Reference)}
	if len(p.Signers) == 0 {
		lines = append(lines, "- **Not verified**")
	}
	for _, id := range p.Signers {
		lines = append(lines, "- Signed by "+quoted(p.SignerNames.Label(id)))
	}
	if hasNewSigner(p) {
		for _, id := range p.PreviousSigners {
			lines = append(lines, "- Was signed by "+quoted(id.String()))
		}
	}
	lines = append(lines, listOf("What runs or connects", p.Activities)...)
	return append(lines, listOf("Skills, commands and agents", p.Components)...)
}

func listOf[T fmt.Stringer](title string, changes []T) []string {
	if len(changes) == 0 {
		return nil
	}
	lines := []string{"- " + title + ":"}
	for _, change := range changes {
		lines = append(lines, "  - "+quoted(change.String()))
	}
	return lines
}

func quoted(s string) string {
	characters := []rune(escape.Line(secret.Redact(s)))
	shown := string(characters[:min(len(characters), maxQuoted)])
	shown = strings.ReplaceAll(shown, strings.Repeat("`", maxBackticks), strings.Repeat(`\x60`, maxBackticks))
	if len(characters) > maxQuoted {
		return escape.Code(shown) + " **(cut short)**"
	}
	return escape.Code(shown)
}
