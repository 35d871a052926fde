package project

import (
	"context"
	"errors"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/ref"
)

// An outlook is what updates would do to one member. Both outdated and update --latest go by it, so they agree.
type outlook struct {
	// wanted is what the entry gives now.
	wanted Outcome
	// beyond is a newer release that the entry leaves out, and nil if there is none. Moved is the entry that takes it.
	beyond    *Outcome
	beyondErr error
	moved     ref.Reference
}

// looking starts a pass that changes nothing. It judges as an update would, by which the user vouches for the checkout.
func (w *Workspace) looking(allow Allow) *syncing {
	w.job.Trust = w.job.Approved()
	return &syncing{Workspace: w, allow: allow}
}

// look takes a member that is to be refreshed.
func (s *syncing) look(ctx context.Context, m *Member) outlook {
	found := outlook{wanted: s.check(ctx, m, m.Ref)}
	wider, mayHaveMore := beyondEntry(m.Ref)
	if !mayHaveMore {
		return found
	}
	newest := s.check(ctx, m, wider)
	// A repository need not have any version, if the entry names a digest.
	hasNoVersions := errors.Is(newest.Err, release.ErrNoVersion) && found.wanted.Err == nil
	if hasNoVersions {
		return found
	}
	if newest.Err != nil {
		found.beyondErr = newest.Err
		return found
	}
	floor := ref.Rank(found.wanted.Tag, found.wanted.Version)
	if m.Locked != nil {
		floor = ref.Highest(floor, m.lockedRank())
	}
	if moved, moves := movedEntry(m.Ref, floor, newest); moves {
		found.beyond = &newest
		found.moved = moved
	}
	return found
}

// check verifies what a reference to the member's repository gives, and keeps nothing.
func (s *syncing) check(ctx context.Context, m *Member, r ref.Reference) Outcome {
	asking := *m
	asking.Ref = r
	request, err := s.request(&asking)
	if err != nil {
		return s.outcome(m, nil, err)
	}
	checked, err := s.job.Check(ctx, request)
	if err != nil {
		return s.outcome(m, nil, s.job.About(r, err))
	}
	got := s.outcome(m, checked, nil)
	if checked.Labels().Known {
		return got
	}
	if m.Locked != nil && m.Locked.Digest == got.Digest {
		got.Version = m.Locked.Version
		return got
	}
	// Another tool's artifact states its version only in its files.
	unpacked, done, err := s.job.ObtainAside(ctx, request)
	if err != nil {
		return s.outcome(m, nil, fault.About(r, err))
	}
	defer done()
	return s.outcome(m, unpacked, nil)
}
