package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Add lists plugins and clients, and syncs. A repository that is listed already is replaced.
func (w *Workspace) Add(
	ctx context.Context, references []string, clients ClientChoice, opts release.Options,
) (*Synced, error) {
	rule, err := opts.Rule()
	if err != nil {
		return nil, err
	}
	w.edited = true
	added, notes, err := w.addEntries(references, rule, opts.Name)
	if err != nil {
		return nil, err
	}
	if err := w.addClients(clients, added); err != nil {
		return nil, err
	}
	earlier := w.members
	if w.members, err = Members(w.project, w.lock); err != nil {
		return nil, err
	}
	for _, m := range w.members {
		m.Refresh = added[m.Reference]
		m.SignerNamed = m.Refresh && !rule.IsZero()
		m.NeedsRange = m.Refresh && w.needsRange(earlier, m.Ref)
		if m.SignerNamed {
			// The rule for its prefix may have more signers than the user has just asked for.
			m.Rule = rule
		}
	}
	synced, err := w.sync(ctx, Allow{Downgrade: opts.AllowDowngrade})
	if synced != nil {
		synced.Notes = append(notes, synced.Notes...)
	}
	return synced, err
}

// addEntries gives the references as they are written in the file.
func (w *Workspace) addEntries(
	references []string, rule verify.Rule, name string,
) (added map[string]bool, notes []string, _ error) {
	position := map[string]int{}
	for i, m := range w.members {
		position[w.repositoryOf(m.Ref)] = i
	}
	added = map[string]bool{}
	var entries []Entry
	for _, reference := range references {
		r, err := ref.Parse(reference)
		if err != nil {
			return nil, nil, err
		}
		r = w.keepingRange(r)
		entry := Entry{Reference: w.portable(r), Name: name, AllowUnsigned: rule.AllowUnsigned, Signers: rule.Signers}
		stated := w.project.ruleFor(r)
		if hasSigners(stated, rule.Signers) {
			entry.Signers = nil
		}
		added[entry.Reference] = true
		at, isListed := position[w.repositoryOf(r)]
		if !isListed {
			if rule.IsZero() && stated.IsZero() {
				entry.Signers = w.signersToCopy(r)
			}
			entries = append(entries, entry)
			continue
		}
		old := w.members[at]
		entry.Clients = old.Clients
		if rule.IsZero() {
			entry.Name = cmp.Or(name, old.Name)
			entry.AllowUnsigned = old.AllowUnsigned
			entry.Signers = old.Signers
		} else if now := ruleOf(entry, stated); !old.Rule.IsZero() && old.Rule.String() != now.String() {
			notes = append(notes, fmt.Sprintf("the trust for %s was %s, and is now %s", r.Name(), old.Rule, now))
		}
		if err := w.project.Replace(at, entry); err != nil {
			return nil, nil, err
		}
	}
	return added, notes, w.project.Append(entries...)
}

func (w *Workspace) repositoryOf(r ref.Reference) string { return ref.Canonical(w.portable(r.Bare())) }

// signersToCopy gives those of the user's policy, on which a colleague's sync must not depend.
// If the project has a rule for the repository, that is committed already.
func (w *Workspace) signersToCopy(r ref.Reference) []verify.Signer {
	var signers []verify.Signer
	for _, applied := range w.job.Policy.For(r).Rules {
		if applied.Scope == verify.Project || w.opts.Global {
			return nil
		}
		if applied.Rule.WantsSignature() {
			signers = applied.Rule.Signers
		}
	}
	return signers
}

// Remove takes the plugins that the queries mean out of the project and its clients. It opens no connection.
func (w *Workspace) Remove(ctx context.Context, queries []string) (*Synced, error) {
	result := &Synced{Project: w.project.Dir}
	lock := &Lock{Plugins: slices.Clone(w.lock.Plugins)}
	for _, query := range queries {
		m, err := w.find(query)
		if err != nil {
			return nil, err
		}
		at := slices.Index(w.members, m)
		if err := w.project.Remove(at); err != nil {
			return nil, err
		}
		w.edited = true
		w.members = slices.Delete(w.members, at, at+1)
		if m.Locked != nil {
			lock.Plugins = slices.DeleteFunc(lock.Plugins, func(p Locked) bool { return p.Name == m.Locked.Name })
		}
		result.Removed = append(result.Removed, m.presumedName())
	}

	// Taking a plugin out vouches for nothing, so the new lock is approved only if the old one was.
	approval := w.approval
	if w.lockWasSynced {
		approval = approving(approval, lock)
	}
	approval.Links = maps.Clone(approval.Links)
	maps.DeleteFunc(approval.Links, func(name, _ string) bool { return slices.Contains(result.Removed, name) })
	if err := w.save(lock, approval); err != nil {
		return nil, err
	}
	w.approval = approval
	if err := w.unpin(ctx, lock); err != nil {
		return nil, err
	}

	var err error
	result.Report, err = w.redeploy(ctx)
	return result, err
}

// unpin lets pruning have what was removed. Where the lock was not synced, the clients
// may still hold what the last one pinned.
func (w *Workspace) unpin(ctx context.Context, lock *Lock) error {
	if !w.lockWasSynced || w.opts.DryRun {
		return nil
	}
	writer, err := w.job.Cache.Begin(ctx)
	if err != nil {
		// A cache that cannot be written is not pruned either, so only an interrupt is a reason to stop.
		return ctx.Err()
	}
	defer writer.Close()
	return w.remember(ctx, writer, nil, nil, lock)
}
