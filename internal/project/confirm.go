package project

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/notice"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
)

// Confirm answers whether an update may take the plugins, each of which adds or changes what runs.
type Confirm func(ctx context.Context, plugins []*SyncedPlugin) (bool, error)

// An UnconfirmedError is the refusal of an update that adds or changes what runs. Nothing was changed.
type UnconfirmedError struct {
	// Plugins are those that needed the confirmation, with the changes in their Activities.
	Plugins []*SyncedPlugin

	problem error
}

func (e *UnconfirmedError) Error() string { return fault.Message(e.problem) }

// HasSafeLines makes it [fault.Multiline].
func (e *UnconfirmedError) HasSafeLines() {}

// Unwrap gives the problem, which is a refusal by trust.
func (e *UnconfirmedError) Unwrap() error { return e.problem }

func declined(plugins []*SyncedPlugin) error {
	problem := fault.New(fault.Untrusted, "the update was declined, and nothing is changed")
	return &UnconfirmedError{Plugins: plugins, problem: problem}
}

func notConfirmed(plugins []*SyncedPlugin) error {
	var lines []string
	for _, p := range plugins {
		subject := text.Line(p.Name + " " + cmp.Or(p.Version, p.Digest.String()))
		for _, change := range p.Activities {
			lines = append(lines, subject+": "+change.String())
		}
	}
	problem := fault.New(fault.Untrusted,
		"the update adds or changes what runs, and nobody has confirmed that, so nothing is changed\n  %s",
		fault.Lines(lines))
	return fault.Advise(&UnconfirmedError{Plugins: plugins, problem: problem},
		"run it at a terminal, or add --yes to accept this, or --lock-only to deploy nothing")
}

// A confirmation is of one release, and of the changes that were shown for it.
type confirmation struct {
	release digest.Digest
	changes string
}

func confirmationOf(p *SyncedPlugin) confirmation {
	var changes []string
	for _, change := range p.Activities {
		changes = append(changes, change.String())
	}
	return confirmation{release: p.Digest, changes: strings.Join(changes, "\n")}
}

type confirmations map[confirmation]bool

func (c confirmations) add(plugins []*SyncedPlugin) {
	for _, p := range plugins {
		c[confirmationOf(p)] = true
	}
}

// lacking gives the plugins that add or change what runs, and are not confirmed.
func (c confirmations) lacking(plugins []*SyncedPlugin) []*SyncedPlugin {
	isNew := func(change plugin.ActivityChange) bool { return change.Change != plugin.Removed }
	var lacking []*SyncedPlugin
	for _, p := range plugins {
		if slices.ContainsFunc(p.Activities, isNew) && !c[confirmationOf(p)] {
			lacking = append(lacking, p)
		}
	}
	return lacking
}

// checkConfirmed runs while the releases are only nameless trees in the cache, so a refusal has nothing to undo.
func (s *syncing) checkConfirmed(ctx context.Context) error {
	if s.allow.confirmed == nil {
		return nil
	}
	lacking := s.allow.confirmed.lacking(s.result.Plugins)
	if len(lacking) == 0 {
		return nil
	}
	// This pass gives no result, and the next finds the trees whole, so neither would tell of a repair.
	for _, p := range s.result.Plugins {
		for _, path := range p.SetAside {
			notice.Send(ctx, "set aside: %s", path)
		}
	}
	return notConfirmed(lacking)
}
