package project

import (
	"context"
	"errors"

	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
)

// An UpdatePlan says how far an update may go, and who agrees to it.
type UpdatePlan struct {
	Options
	Allow
	// Latest also changes the entries of plugship.toml that leave out the newest release.
	Latest bool
	// Confirm is asked about the plugins that add or change what runs. If it is nil, those are refused.
	Confirm Confirm
	// SkipConfirm takes them without asking.
	SkipConfirm bool
}

// maxQuestions bounds how often one update asks, since a registry could answer each pass with another release.
const maxQuestions = 3

// Update moves the plugins that the queries mean, or all.
//
// No lock is held while it waits for an answer, which may take any time. So the pass that found something to ask
// about is given up, and the answer starts a new one. That reads the files and the policy again, and takes only the
// very changes that were confirmed. Whatever has changed in the meantime is refused, or asked about in its turn.
func Update(ctx context.Context, m release.Machine, queries []string, plan UpdatePlan) (*Synced, error) {
	if !plan.SkipConfirm && !plan.DryRun {
		plan.confirmed = confirmations{}
	}
	for asked := 0; ; asked++ {
		synced, err := updateOnce(ctx, m, queries, plan)
		unconfirmed, needsAnswer := errors.AsType[*UnconfirmedError](err)
		if !needsAnswer || plan.Confirm == nil || asked == maxQuestions {
			return synced, err
		}
		agreed, err := plan.Confirm(ctx, unconfirmed.Plugins)
		if err != nil {
			return nil, err
		}
		if !agreed {
			return nil, declined(unconfirmed.Plugins)
		}
		plan.confirmed.add(unconfirmed.Plugins)
	}
}

func updateOnce(ctx context.Context, m release.Machine, queries []string, plan UpdatePlan) (*Synced, error) {
	w, err := OpenWorkspace(ctx, m, plan.Options, false)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := w.refresh(queries); err != nil {
		return nil, err
	}
	var notes []string
	if plan.Latest {
		if notes, err = w.moveEntries(ctx, plan.Allow); err != nil {
			return nil, err
		}
	}
	synced, err := w.sync(ctx, plan.Allow)
	if synced != nil {
		synced.Notes = append(notes, synced.Notes...)
	}
	return synced, err
}

// refresh marks the members that the queries mean, or all, to be resolved again.
func (w *Workspace) refresh(queries []string) error {
	for _, m := range w.members {
		m.Refresh = len(queries) == 0
	}
	for _, query := range queries {
		m, err := w.find(query)
		if err != nil {
			return err
		}
		m.Refresh = true
	}
	return nil
}

// moveEntries rewrites, in memory, the references that leave out their plugin's newest release.
func (w *Workspace) moveEntries(ctx context.Context, allow Allow) (notes []string, _ error) {
	s := w.looking(allow)
	outlooks, errs := parallel.Map(ctx, parallel.Plugins, w.members, func(m *Member) (outlook, error) {
		if !m.Refresh {
			return outlook{}, nil
		}
		found := s.look(ctx, m)
		return found, found.beyondErr
	})
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for i, m := range w.members {
		if outlooks[i].beyond == nil {
			continue
		}
		before := m.Reference
		if err := w.setReference(m, outlooks[i].moved); err != nil {
			return nil, err
		}
		notes = append(notes, before+" becomes "+m.Reference)
	}
	return notes, nil
}

// saveLockOnly leaves the approval as it is. So the new lock counts only once it is
// synced, and pruning goes on sparing the releases that the clients have.
func (s *syncing) saveLockOnly(changes Changes, failed error) (*Synced, error) {
	if failed != nil {
		return nil, failed
	}
	if err := s.save(changes.Lock, s.approval); err != nil {
		return nil, err
	}
	s.result.Removed = changes.Removed
	return s.result, nil
}
