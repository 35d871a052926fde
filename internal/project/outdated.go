package project

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
)

// Outdated is a plugin that an update would move, or that could not be checked.
// A release that has no version is given by its digest.
type Outdated struct {
	Name string `json:"name"`
	// Locked is empty if the entry is not locked yet.
	Locked string `json:"locked"`
	// Wanted is what an update would take, and Latest what it would take beyond the range. Each is empty if unknown.
	Wanted string `json:"wanted"`
	Latest string `json:"latest"`
	// Withdrawn is false, since a publisher has no way to withdraw a release.
	Withdrawn bool `json:"withdrawn"`

	// The digests tell releases of one version apart, as when a tag has moved.
	LockedDigest digest.Digest `json:"locked_digest,omitempty"`
	WantedDigest digest.Digest `json:"wanted_digest,omitempty"`
	LatestDigest digest.Digest `json:"latest_digest,omitempty"`

	// Problem says why Wanted or Latest is unknown.
	Problem string   `json:"problem,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Outdated lists, by name, the plugins that are not known to be up to date. The error is of those with a Problem.
func (w *Workspace) Outdated(ctx context.Context) ([]Outdated, error) {
	if err := w.refresh(nil); err != nil {
		return nil, err
	}
	s := w.looking(Allow{})
	rows, errs := parallel.Map(ctx, parallel.Plugins, w.members, func(m *Member) (Outdated, error) {
		if err := w.checkReachable(m); err != nil {
			return compare(m, outlook{wanted: Outcome{Err: err}, beyondErr: err})
		}
		return compare(m, s.look(ctx, m))
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, Outdated.isCurrent)
	slices.SortStableFunc(rows, func(a, b Outdated) int { return cmp.Compare(a.Name, b.Name) })
	return rows, errors.Join(errs...)
}

// checkReachable refuses to let the cache answer for a registry, since it knows of nothing newer.
func (w *Workspace) checkReachable(m *Member) error {
	location, err := w.job.Settings.Location(m.Ref)
	if err != nil {
		return err
	}
	if w.job.Session.Offline() && location.Layout == "" {
		return fault.Errorf("%s: only its registry knows of newer releases, and this is offline", m.Ref)
	}
	return nil
}

func (o Outdated) isCurrent() bool {
	return o.Problem == "" && o.WantedDigest == o.LockedDigest && o.LatestDigest == o.LockedDigest
}

// compare holds what was found for a member against its lock.
func compare(m *Member, found outlook) (Outdated, error) {
	row := Outdated{Name: m.presumedName()}
	if m.Locked != nil {
		row.Locked = cmp.Or(m.Locked.Version, m.Locked.Digest.String())
		row.LockedDigest = m.Locked.Digest
	}
	wantedErr := row.weigh(m, found.wanted)
	if wantedErr == nil {
		row.Wanted = cmp.Or(found.wanted.Version, found.wanted.Digest.String())
		row.WantedDigest = found.wanted.Digest
	}
	latestErr := found.beyondErr
	switch {
	case latestErr != nil:
	case found.beyond == nil:
		row.Latest = row.Wanted
		row.LatestDigest = row.WantedDigest
	default:
		latestErr = row.weigh(m, *found.beyond)
		if latestErr == nil {
			row.Latest = cmp.Or(found.beyond.Version, found.beyond.Digest.String())
			row.LatestDigest = found.beyond.Digest
		}
	}
	err := cmp.Or(wantedErr, latestErr)
	if err != nil {
		row.Problem = fault.OneLine(err)
	}
	return row, err
}

// weigh gives the error with which an update would refuse a release.
// Another of the trusted signers is only noted, since that is how a key is rotated.
func (o *Outdated) weigh(m *Member, got Outcome) error {
	if got.Err != nil || got.Digest == o.LockedDigest {
		return got.Err
	}
	if _, err := lockFor(m, got, Allow{SignerChange: true}); err != nil {
		return err
	}
	if _, err := lockFor(m, got, Allow{}); err != nil {
		o.Notes = slices.Compact(append(o.Notes, fault.OneLine(err)))
	}
	return nil
}
