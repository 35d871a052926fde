package project

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// An Outcome is what came of obtaining one member.
type Outcome struct {
	Err error
	// LockedIsBarred is set if policy denies or rejects the release that the lock has.
	LockedIsBarred bool

	// The rest describes the release that was obtained.
	Name, Version string
	Versions      []string // all that a lock may give for it
	Tag           string
	Reference     string // with the tag, as a committed file writes it
	Digest        digest.Digest
	Accepted      []verify.Statement
}

// Allow says which steps the user has asked for.
type Allow struct {
	SignerChange bool
	Downgrade    bool
	// LockOnly changes the project's two files, and nothing else.
	LockOnly bool

	// confirmed has the changes to what runs that the user has agreed to. It is nil if none needs that.
	confirmed confirmations
}

// Changes are what a project is to become.
type Changes struct {
	// Lock is the new lock, or the old one if anything failed.
	Lock *Lock
	// Used says, for each member, whether the release that was obtained is to be deployed.
	Used []bool
	// Kept names the plugins that stay in the clients as they are, and Removed those that leave the lock.
	Kept, Removed []string
}

// Reconcile decides on the new lock, given an outcome for each member. The lock changes only if every
// member succeeds. If one fails, the error says why, and the changes still serve those that did not move.
func Reconcile(members []*Member, old *Lock, got []Outcome, allow Allow) (Changes, error) {
	lock := new(Lock)
	errs := make([]error, len(members))
	requested := map[string]string{} // by the plugin's name
	for i, m := range members {
		locked, err := lockFor(m, got[i], allow)
		if other, taken := requested[locked.Name]; taken && err == nil {
			err = fmt.Errorf("%s and %s are both named %q, and a project can have only one of them",
				other, m.Reference, locked.Name)
		}
		errs[i] = err
		if err == nil {
			requested[locked.Name] = m.Reference
			lock.Plugins = append(lock.Plugins, locked)
		}
	}
	failed := errors.Join(errs...)

	changes := Changes{Lock: lock, Used: make([]bool, len(members))}
	if failed != nil {
		changes.Lock = old
	}
	for i, m := range members {
		changes.Used[i] = errs[i] == nil && (failed == nil || m.isPinned())
		// A locked release that trust no longer allows has to leave the clients. One that is merely out of reach stays.
		isRevoked := got[i].LockedIsBarred || (m.isPinned() && errors.Is(errs[i], fault.Untrusted))
		if !changes.Used[i] && !isRevoked {
			changes.Kept = append(changes.Kept, m.presumedName())
		}
	}
	for _, locked := range old.Plugins {
		if _, stays := requested[locked.Name]; !stays && failed == nil {
			changes.Removed = append(changes.Removed, locked.Name)
		}
	}
	return changes, failed
}

// lockFor gives a member's entry in the new lock.
func lockFor(m *Member, got Outcome, allow Allow) (Locked, error) {
	if errors.Is(got.Err, verify.ErrDenied) && m.isPinned() {
		return Locked{}, fault.Advise(got.Err, "to move on from it: plugship update %s", text.Word(m.Locked.Name))
	}
	if got.Err != nil {
		return Locked{}, got.Err
	}
	if m.isPinned() {
		return *m.Locked, checkPinned(m, got)
	}
	next := Locked{
		Name:      got.Name,
		Requested: m.Reference,
		Reference: got.Reference,
		Version:   got.Version,
		Digest:    got.Digest,
	}
	for _, s := range got.Accepted {
		// Signers that only this user's policy wants would make the lock differ from one colleague to the next.
		isForLock := m.Rule.IsZero() || m.Rule.Trusts(s.Signer)
		if isForLock && !slices.Contains(next.Signers, s.Signer) {
			next.Signers = append(next.Signers, s.Signer)
			next.Signature = cmp.Or(next.Signature, s.Manifest)
		}
	}
	if m.Locked == nil {
		return next, nil
	}
	isSameRelease := m.disagreement() == "" && m.Locked.Digest == next.Digest
	// Locking a second signer lets the first be dropped later, with no further change to the lock.
	takesNewSigner := allow.SignerChange && m.gainsSigner(next.Signers)
	if isSameRelease && isStillSigned(*m.Locked, next) && !takesNewSigner {
		return *m.Locked, checkPinned(m, got)
	}
	if err := checkDowngrade(m, got, allow); err != nil {
		return next, fault.About(m.Ref, err)
	}
	return next, fault.About(m.Ref, checkSignerChange(m, next, allow))
}

func isStillSigned(old, next Locked) bool {
	signedOld := func(id verify.Identity) bool { return slices.Contains(old.Signers, id) }
	return len(old.Signers) == 0 || slices.ContainsFunc(next.Signers, signedOld)
}

// checkPinned holds what a lock says against its digest, since a reviewer reads the name and the version.
func checkPinned(m *Member, got Outcome) error {
	if got.Name != m.Locked.Name {
		return fault.New(fault.Untrusted, "%s: it holds the plugin %q, and %q is expected",
			m.Reference, got.Name, m.Locked.Name)
	}
	if !slices.Contains(got.Versions, m.Locked.Version) {
		return fault.New(fault.Tampered,
			"%s: the lock says that it is version %q, and its digest is that of %q; restore the lock",
			m.Reference, m.Locked.Version, got.Version)
	}
	return nil
}

// checkDowngrade allows going back if the entry was changed, or if the locked release is barred.
func checkDowngrade(m *Member, got Outcome, allow Allow) error {
	isAskedFor := allow.Downgrade || m.Locked.Requested != m.Reference || got.LockedIsBarred
	rank := ref.Rank(got.Tag, got.Version)
	if isAskedFor || !ref.Older(rank, m.lockedRank()) {
		return nil
	}
	return fault.Advise(
		fault.New(fault.Untrusted, "it is now version %s, which is older than the locked %s",
			text.Line(rank), text.Line(m.lockedRank())),
		"if that is meant: plugship update --allow-downgrade %s", text.Word(m.Locked.Name))
}

// checkSignerChange allows another signer if the entry no longer names the locked one.
func checkSignerChange(m *Member, next Locked, allow Allow) error {
	entryHasMovedOn := !m.Rule.IsZero() && !m.namesLockedSigner()
	isAskedFor := allow.SignerChange || m.SignerNamed || entryHasMovedOn
	if isAskedFor || len(m.Locked.Signers) == 0 || verify.SharePublisher(m.Locked.Signers, next.Signers) {
		return nil
	}
	now := "no one"
	if len(next.Signers) > 0 {
		now = next.Signers[0].String()
	}
	return fault.Advise(
		fault.New(fault.Untrusted, "its signer has changed\n  locked: %s\n  now: %s", m.Locked.Signers[0], now),
		"if that is meant: plugship update --allow-signer-change %s", text.Word(m.Locked.Name))
}

// A dataClaim is a release's claim to a data folder.
type dataClaim struct {
	repository string
	signers    []verify.Identity
	// vouched is set if the user has accepted such a release of the repository, and not only the checkout.
	vouched bool
	// trusted are the signers by whom the user has accepted it, and none if the user takes it unsigned.
	trusted []verify.Identity
	// asked is set if the user has just asked for those signers, in place of any earlier ones.
	asked bool
}

// grantData keeps a plugin's folder from one release to the next. A checkout that changes the signer by itself
// does not hand the old signer's data to the new one. Nor does it by having both sign one release in between.
func grantData(previous settings.DataGrant, claim dataClaim) settings.DataGrant {
	hasFolder := previous.Key != ""
	wasForAnyone := len(previous.Signers) == 0
	switch {
	case hasFolder && (claim.asked || wasForAnyone):
		return settings.DataGrant{Key: previous.Key, Signers: claim.signers}
	case previous.Covers(claim.signers):
		for _, id := range claim.trusted {
			if !previous.Covers([]verify.Identity{id}) {
				previous.Signers = append(slices.Clip(previous.Signers), id)
			}
		}
		return previous
	case claim.vouched:
		return settings.DataGrant{Key: claim.repository, Signers: claim.trusted}
	}
	first := claim.signers[:min(len(claim.signers), 1)]
	return settings.DataGrant{Key: settings.SignerDataKey(claim.repository, first), Signers: first}
}

// inheritGrant finds the folder that the very same release has in some checkout. So
// data follows a project that is renamed, and a second clone shares it with the first.
func inheritGrant(approvals []settings.Approval, d digest.Digest, claim dataClaim) settings.DataGrant {
	for _, approval := range approvals {
		grant := approval.Data[ref.Canonical(claim.repository)]
		// Any checkout can reach a folder that is for unsigned releases, so a signed one is not put there.
		isAsGuarded := len(grant.Signers) > 0 || len(claim.signers) == 0
		if slices.Contains(approval.Digests, d) && grant.Covers(claim.signers) && isAsGuarded {
			return grant
		}
	}
	return settings.DataGrant{}
}
