package project

import (
	"slices"
	"strings"

	"github.com/plugship/plugship/ref"
)

// rangeFrom gives a range, such as ^1.2.0, that starts at a release. It is empty if no range could choose that
// release, as when it has no version or only the tag latest.
func rangeFrom(operator, tag, rank string) string {
	// The range is to take later revisions too.
	version, _, _ := strings.Cut(ref.VersionTag(rank), "_")
	within := operator + strings.TrimPrefix(version, "v")
	if !ref.IsVersionTag(tag) || !ref.IsRange(within) || !ref.Within(rank, within) {
		return ""
	}
	return within
}

// operatorOf keeps the style of a range: a tilde, a single version, or else a caret.
func operatorOf(within string) string {
	switch {
	case strings.HasPrefix(within, "~"):
		return "~"
	case ref.TagVersion(within) != "":
		return ""
	}
	return "^"
}

// followsTag reports an entry whose tag, such as latest or stable, is no version.
func followsTag(entry ref.Reference) bool { return entry.Tag != "" && !ref.IsVersionTag(entry.Tag) }

// beyondEntry gives what to ask for to find a release that the entry leaves out, if there can be one.
func beyondEntry(entry ref.Reference) (ref.Reference, bool) {
	if followsTag(entry) {
		return entry.Bare().Tagged(entry.Tag), entry.Digest != ""
	}
	return entry.Bare(), !entry.IsBare()
}

// movedEntry gives the entry that takes the newest release, in the form that it had: a range, a tag or a digest. It
// reports false if the entry is to stay. The floor is the highest version that the entry gives or has given.
func movedEntry(entry ref.Reference, floor string, newest Outcome) (ref.Reference, bool) {
	rank := ref.Rank(newest.Tag, newest.Version)
	isStepUp := floor == "" || ref.Older(floor, rank)
	leavesStable := ref.IsPrerelease(rank) && !ref.IsPrerelease(floor)
	mayMove := isStepUp && !leavesStable
	if followsTag(entry) {
		// A changed entry excuses a step back, so this is the only check that a tag which went back meets.
		mayMove = !ref.Older(rank, floor)
	}
	if !mayMove {
		return entry, false
	}

	moved := entry.Bare()
	switch {
	case entry.Digest != "":
		moved.Digest = newest.Digest
		if entry.Tag != "" {
			moved.Tag = newest.Tag
		}
	case entry.Range != "" && ref.Within(rank, entry.Range):
		return entry, false
	case entry.Range != "":
		moved.Range = rangeFrom(operatorOf(entry.Range), newest.Tag, rank)
	case ref.IsMinorTag(entry.Tag):
		// Such a tag follows one minor version, and so does a tilde.
		moved.Range = rangeFrom("~", newest.Tag, rank)
	case ref.IsVersionTag(newest.Tag):
		moved.Tag = newest.Tag
	}
	if moved.IsBare() {
		return entry, false
	}
	return moved, moved != entry
}

// setReference changes what a member asks for, in the project as it is to be saved.
func (w *Workspace) setReference(m *Member, r ref.Reference) error {
	m.Ref = r
	m.Reference = w.portable(r)
	w.edited = true
	return w.project.SetReference(slices.Index(w.members, m), m.Reference)
}

// recordRanges gives each bare reference that has just been added a caret range of the version that it locks.
func (w *Workspace) recordRanges(lock *Lock) error {
	for _, m := range w.members {
		if !m.NeedsRange {
			continue
		}
		at := slices.IndexFunc(lock.Plugins, func(l Locked) bool { return l.Requested == m.Reference })
		locked := &lock.Plugins[at]
		lockedRef, err := locked.Ref(w.project.Dir)
		if err != nil {
			return err
		}
		ranged := m.Ref
		ranged.Range = rangeFrom("^", lockedRef.Tag, ref.Rank(lockedRef.Tag, locked.Version))
		if err := w.setReference(m, ranged); err != nil {
			return err
		}
		locked.Requested = m.Reference
	}
	return nil
}

// listedAs gives the reference that the project has for a repository, if it has one.
func (w *Workspace) listedAs(members []*Member, r ref.Reference) (ref.Reference, bool) {
	for _, m := range members {
		if w.repositoryOf(m.Ref) == w.repositoryOf(r) {
			return m.Ref, true
		}
	}
	return ref.Reference{}, false
}

// keepingRange gives a bare reference the range that its repository is listed with.
// So adding a plugin again, as to name another signer, does not take its next major version.
func (w *Workspace) keepingRange(r ref.Reference) ref.Reference {
	if listed, isListed := w.listedAs(w.members, r); isListed && r.IsBare() {
		r.Range = listed.Range
	}
	return r
}

// needsRange reports a bare reference that was not among the earlier members as one.
func (w *Workspace) needsRange(earlier []*Member, r ref.Reference) bool {
	listed, isListed := w.listedAs(earlier, r)
	wasBare := isListed && listed.IsBare()
	return r.IsBare() && !wasBare
}
