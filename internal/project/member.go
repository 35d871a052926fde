package project

import (
	"slices"

	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Member is an entry of plugship.toml, with what the lock has for its repository.
type Member struct {
	Entry
	Ref ref.Reference
	// Rule is the entry's own or, if it has none, the one that plugship.toml states for its prefix.
	Rule verify.Rule
	// Locked is nil if the lock has nothing.
	Locked    *Locked
	LockedRef ref.Reference

	// Refresh resolves it again, whatever the lock says.
	Refresh bool
	// SignerNamed is set if the user has just named it and its signer.
	SignerNamed bool
	// NeedsRange is set if it has just been added as a bare reference, and is to be recorded with a range.
	NeedsRange bool
}

// Members checks a project's entries, and finds each one's place in the lock.
func Members(p *Project, lock *Lock) ([]*Member, error) {
	for _, client := range p.allClients() {
		if err := deploy.CheckClient(client); err != nil {
			return nil, fault.New(fault.Invalid, "%s: %w", p.Place(client), err)
		}
	}
	var members []*Member
	byRepository := map[string]*Member{}
	for _, entry := range p.Plugins {
		m, err := newMember(p, entry)
		if err != nil {
			return nil, err
		}
		repository := ref.Canonical(m.Ref.Name())
		if byRepository[repository] != nil {
			return nil, fault.New(fault.Invalid, "%s: %s is listed twice; keep one",
				p.Place(entry.Reference), m.Ref.Name())
		}
		byRepository[repository] = m
		members = append(members, m)
	}
	for i, locked := range lock.Plugins {
		lockedRef, err := locked.Ref(p.Dir)
		if err != nil {
			return nil, err
		}
		if m := byRepository[ref.Canonical(lockedRef.Name())]; m != nil {
			m.Locked = &lock.Plugins[i]
			m.LockedRef = lockedRef
		}
	}
	return members, nil
}

func newMember(p *Project, entry Entry) (*Member, error) {
	r, err := ref.ParseIn(p.Dir, entry.Reference)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s: %s", p.Place(entry.Reference), err)
	}
	rule, err := verify.Rule{AllowUnsigned: entry.AllowUnsigned, Signers: entry.Signers}.Load(p.Dir)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s: the entry for %s: %w", p.Place(entry.Reference), entry.Reference, err)
	}
	if rule.IsZero() {
		rule = p.ruleFor(r)
	}
	return &Member{Entry: entry, Ref: r, Rule: rule}, nil
}

// isPinned reports a member that is to stay at its locked release.
func (m *Member) isPinned() bool { return !m.Refresh && m.disagreement() == "" }

// disagreement says why the lock does not answer the entry, and is empty if it does.
func (m *Member) disagreement() string {
	switch {
	case m.Locked == nil:
		return "is not locked"
	case m.Locked.Requested != m.Reference:
		return "was locked as " + m.Locked.Requested
	case !m.asksForLocked():
		return "is locked to a release that it does not ask for"
	case m.Rule.WantsSignature() && !m.namesLockedSigner():
		return "is locked with a signer that it does not name"
	}
	return ""
}

func (m *Member) asksForLocked() bool {
	switch {
	case m.Ref.Name() != m.LockedRef.Name():
		return false
	case m.Ref.Tag != "" && m.Ref.Tag != m.LockedRef.Tag:
		return false
	case m.Ref.Digest != "" && m.Ref.Digest != m.Locked.Digest:
		return false
	case m.Name != "" && m.Name != m.Locked.Name:
		return false
	}
	return m.Ref.Range == "" || (ref.IsVersionTag(m.LockedRef.Tag) && ref.Within(m.lockedRank(), m.Ref.Range))
}

func (m *Member) lockedRank() string { return ref.Rank(m.LockedRef.Tag, m.Locked.Version) }

func (m *Member) namesLockedSigner() bool {
	return slices.ContainsFunc(m.Locked.Signers, m.Rule.Trusts)
}

// gainsSigner reports a signer that belongs in the lock, and is not there yet.
func (m *Member) gainsSigner(signers []verify.Identity) bool {
	return slices.ContainsFunc(signers, func(id verify.Identity) bool {
		isForLock := m.Rule.IsZero() || m.Rule.Trusts(id)
		return isForLock && !slices.Contains(m.Locked.Signers, id)
	})
}

// Disagreements lists the ways in which plugship.toml and its lock differ.
func Disagreements(members []*Member, lock *Lock) []string {
	var problems []string
	isListed := map[*Locked]bool{}
	for _, m := range members {
		isListed[m.Locked] = true
		if problem := m.disagreement(); problem != "" {
			problems = append(problems, m.Reference+" "+problem)
		}
	}
	for i, locked := range lock.Plugins {
		if !isListed[&lock.Plugins[i]] {
			problems = append(problems, locked.Requested+" is locked, but not listed")
		}
	}
	return problems
}

// matches reports whether a query means this member. One that is not locked yet goes by its entry.
func (m *Member) matches(q ref.Query) bool {
	if q.Text == m.Reference || (q.Kind == ref.ByReference && ref.Same(q.Reference.Name(), m.Ref.Name())) {
		return true
	}
	if m.Locked == nil {
		return q.IsBareName() && q.Name == m.presumedName()
	}
	return q.Matches(m.Ref.Name(), m.Locked.Name, m.Locked.Version, m.Locked.Digest)
}

// presumedName is the plugin's name, as far as the two files tell.
func (m *Member) presumedName() string {
	switch {
	case m.Locked != nil:
		return m.Locked.Name
	case m.Name != "":
		return m.Name
	}
	return m.Ref.Base()
}
