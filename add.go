package plugship

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/project"
	"github.com/plugship/plugship/project/deploy"
	"github.com/plugship/plugship/verify"
)

// AddOptions adjust [Client.Add].
type AddOptions struct {
	ProjectOptions
	// The signers are written into plugship.toml. With none, those of the entry
	// that is replaced are kept, or else those of the trust policy are copied.
	PullOptions
	Clients []string // to deploy to from now on
}

// Add lists plugins in the enclosing project, or starts one, and syncs it. A repository that is listed already is replaced.
func (c *Client) Add(ctx context.Context, references []string, opts AddOptions) (*Synced, error) {
	rule, err := opts.rule()
	if err != nil {
		return nil, err
	}
	w, err := c.openWorkspace(opts.ProjectOptions, true)
	if err != nil {
		return nil, err
	}
	defer w.close()
	w.changed, w.update.AllowDowngrade = true, opts.AllowDowngrade
	for _, client := range opts.Clients {
		if err := deploy.CheckClient(client); err != nil {
			return nil, fault.New(fault.Usage, "%w", err)
		} else if err := w.project.AddClient(client); err != nil {
			return nil, err
		}
	}
	var entries []project.Entry
	var added, notes []string
	for _, reference := range references {
		ref, err := remote.ParseReference(reference)
		if err != nil {
			return nil, err
		}
		entry := w.newEntry(ref, rule, opts.Name)
		if at := w.index(ref); at < 0 {
			entries = append(entries, entry)
		} else if err := w.project.Replace(at, entry); err != nil {
			return nil, err
		} else if old := w.members[at].rule; !rule.IsZero() && !old.IsZero() && old.String() != rule.String() {
			notes = append(notes, fmt.Sprintf("the trust for %s was %s, and is now %s", ref.Name(), old, rule))
		}
		added = append(added, entry.Reference)
	}
	if err := w.project.Append(entries...); err != nil {
		return nil, err
	} else if err := w.pair(); err != nil {
		return nil, err
	}
	for _, m := range w.members {
		m.refresh = slices.Contains(added, m.Reference)
		m.added = m.refresh && !rule.IsZero()
	}
	synced, err := w.reconcile(ctx)
	if synced != nil {
		synced.Notes = append(notes, synced.Notes...)
	}
	return synced, err
}

func (w *workspace) index(ref remote.Reference) int {
	return slices.IndexFunc(w.members, func(m *member) bool { return w.portable(m.ref.Bare()) == w.portable(ref.Bare()) })
}

func (w *workspace) newEntry(ref remote.Reference, rule verify.Rule, name string) project.Entry {
	entry := project.Entry{AllowUnsigned: rule.AllowUnsigned}
	if at := w.index(ref); at >= 0 && rule.IsZero() {
		entry = w.members[at].Entry
	} else if rule.IsZero() {
		// A colleague's sync must not depend on this user's own policy.
		for _, applied := range demandFor(w.policy, ref).Rules {
			if applied.Scope == verify.Project || w.opts.Global {
				rule.Signers = nil
			} else if len(applied.Rule.Signers) > 0 {
				rule.Signers = applied.Rule.Signers
			}
		}
	}
	for _, s := range rule.Signers {
		entry.Signers = append(entry.Signers, project.Signer(s))
	}
	if entry.Reference = w.portable(ref); name != "" {
		entry.Name = name
	}
	return entry
}

// Remove takes plugins, by name or repository, out of the project and its clients. It opens no connection.
func (c *Client) Remove(ctx context.Context, names []string, opts ProjectOptions) (*Synced, error) {
	w, err := c.openWorkspace(opts, false)
	if err != nil {
		return nil, err
	}
	defer w.close()
	result, lock := &Synced{Project: w.project.Dir}, &project.Lock{Plugins: slices.Clone(w.lock.Plugins)}
	for _, name := range names {
		m, err := w.find(name)
		if err != nil {
			return nil, err
		}
		at := slices.Index(w.members, m)
		if err := w.project.Remove(at); err != nil {
			return nil, err
		} else if m.locked != nil {
			name = m.locked.Name
			lock.Plugins = slices.DeleteFunc(lock.Plugins, func(p project.Locked) bool { return p.Name == name })
		}
		w.members, w.changed, result.Removed = slices.Delete(w.members, at, at+1), true, append(result.Removed, name)
	}
	approved := w.approval.Lock == w.lock.Sum()
	if err := w.save(lock, approved); err != nil {
		return nil, err
	}
	// What stays is deployed again where it can be, since a skill of its own may have been overridden.
	var plugins []deploy.Plugin
	var kept []string
	for _, m := range w.members {
		if m.locked == nil {
			continue
		} else if p, err := w.fromCache(m); err == nil && approved {
			plugins = append(plugins, p)
		} else {
			kept = append(kept, m.locked.Name)
		}
	}
	result.Report, err = w.deploy(ctx, plugins, kept)
	return result, err
}

func (w *workspace) fromCache(m *member) (deploy.Plugin, error) {
	found, err := (&lookup{Client: w.Client, policy: w.policy}).byReference(m.lockedRef.String())
	if err != nil {
		return deploy.Plugin{}, err
	}
	tree, damaged := w.cache.Tree(found.Digest)
	data, err := w.DataDir(found)
	return deploy.Plugin{Name: m.locked.Name, Digest: found.Digest, Tree: tree, DataDir: data}, cmp.Or(damaged, err)
}
