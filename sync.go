package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/project"
	"github.com/plugship/plugship/project/deploy"
	"github.com/plugship/plugship/verify"
)

// ProjectOptions are what every project verb takes.
type ProjectOptions struct {
	Global bool // the user's own files, in place of the enclosing project's
	DryRun bool // only say what would change
	// Launcher is the plugship program that clients run to start MCP servers; by default the one on their PATH.
	Launcher string
}

// SyncOptions adjust [Client.Sync].
type SyncOptions struct {
	ProjectOptions
	Locked bool // fail if plugship.toml and plugship.lock disagree, in place of changing the lock
}

// UpdateOptions adjust [Client.Update].
type UpdateOptions struct {
	ProjectOptions
	AllowSignerChange bool
	AllowDowngrade    bool
}

// Synced is the state of a project after a verb.
type Synced struct {
	Project string          `json:"project"`
	Plugins []*SyncedPlugin `json:"plugins"`
	Removed []string        `json:"removed"`
	deploy.Report
}

// A SyncedPlugin is one plugin of a project.
type SyncedPlugin struct {
	*Located
	Status   Status `json:"status"`
	Previous string `json:"previous_version,omitempty"`
	// Activities is what it will run or connect to: all of it if it is added, and the changes if it is updated.
	Activities []plugin.ActivityChange `json:"activities"`
}

// Sync fetches what the lock pins, and deploys it to the project's clients. It locks
// entries that are new in plugship.toml. With nothing to do, it makes no request.
func (c *Client) Sync(ctx context.Context, opts SyncOptions) (*Synced, error) {
	w, err := c.openWorkspace(opts.ProjectOptions, false)
	if err != nil {
		return nil, err
	}
	defer w.close()
	if problems := w.disagreements(); opts.Locked && len(problems) > 0 {
		return nil, fmt.Errorf("%s and its lock disagree\n  %s\n  run plugship sync without --locked, and commit the lock", w.project.Path(), strings.Join(problems, "\n  "))
	}
	return w.reconcile(ctx)
}

// Update moves the named plugins, or all, within their ranges. If one fails, the lock stays as it was.
func (c *Client) Update(ctx context.Context, names []string, opts UpdateOptions) (*Synced, error) {
	w, err := c.openWorkspace(opts.ProjectOptions, false)
	if err != nil {
		return nil, err
	}
	defer w.close()
	w.update = opts
	for _, name := range names {
		m, err := w.find(name)
		if err != nil {
			return nil, err
		}
		m.refresh = true
	}
	for _, m := range w.members {
		m.refresh = m.refresh || len(names) == 0
	}
	return w.reconcile(ctx)
}

// order asks for the locked digest under the locked signers, or else for whatever the entry means now.
func (w *workspace) order(m *member) (order, error) {
	ref, opts := m.ref, PullOptions{Signers: m.rule.Signers, AllowUnsigned: m.rule.AllowUnsigned, Name: m.Name, AllowDowngrade: w.update.AllowDowngrade}
	if m.pinned() {
		ref, opts.Name = m.lockedRef, m.locked.Name
		if pinned := m.lockedSigners(); len(pinned) > 0 {
			opts.Signers = pinned
		}
	}
	o, err := w.newOrder(ref, opts, w.project.Place(m.Reference))
	if m.pinned() && m.locked.Signature != "" {
		o.signatures = append(o.signatures, m.locked.Signature)
	}
	return o, err
}

// reconcile obtains every plugin, and only if all succeed changes the project's files.
func (w *workspace) reconcile(ctx context.Context) (_ *Synced, err error) {
	orders := make([]order, len(w.members))
	for i, m := range w.members {
		if orders[i], err = w.order(m); err != nil {
			return nil, err
		}
	}
	writer, err := w.cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	answers, errs := w.obtainAll(ctx, writer, orders)
	lock := new(project.Lock)
	for i, m := range w.members {
		if errs[i] == nil {
			errs[i] = w.admit(lock, m, answers[i])
		}
	}
	result, failed := &Synced{Project: w.project.Dir}, errors.Join(errs...)
	if failed != nil {
		lock = w.lock
	}
	var deployed []deploy.Plugin
	var kept []string
	for i, m := range w.members {
		switch {
		case errs[i] == nil && (failed == nil || m.pinned()):
			synced := w.describe(ctx, writer, m, answers[i])
			data, err := w.DataDir(synced.Located)
			if err == nil && !w.opts.DryRun {
				err = answers[i].remember(writer, w.opts.Global)
			}
			if err != nil {
				return nil, err
			}
			result.Plugins = append(result.Plugins, synced)
			deployed = append(deployed, deploy.Plugin{Name: synced.Name, Digest: synced.Digest, Tree: answers[i].tree.Tree, DataDir: data})
		case m.locked != nil && !w.revoked(m, errs[i]):
			kept = append(kept, m.locked.Name)
		}
	}
	for _, old := range w.lock.Plugins {
		if _, stays := lock.Named(old.Name); !stays {
			result.Removed = append(result.Removed, old.Name)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if failed != nil && w.changed {
		return nil, failed
	} else if err := w.save(lock, failed == nil); err != nil {
		return nil, err
	}
	result.Report, err = w.deploy(ctx, deployed, kept)
	return result, errors.Join(failed, err)
}

// revoked reports a locked release that trust no longer allows, which has to leave the clients.
func (w *workspace) revoked(m *member, failure error) bool {
	return m.pinned() && errors.Is(failure, fault.Untrusted) || w.policy.Denials().Holds(m.lockedIdentities(), nil, m.locked.Digest) != nil
}

// admit adds an answer to the new lock, unless it is a step that has to be asked for.
func (w *workspace) admit(lock *project.Lock, m *member, a *answer) error {
	release := a.release()
	if other, taken := lock.Named(release.Name); taken {
		return fmt.Errorf("%s and %s are both named %q, and a project can have only one of them", other.Requested, m.Reference, release.Name)
	} else if m.pinned() {
		if release.Version != m.locked.Version {
			return fault.New(fault.Tampered, "%s: the lock says that it is version %q, and its digest is that of %q; restore the lock", m.Reference, m.locked.Version, release.Version)
		}
		lock.Plugins = append(lock.Plugins, *m.locked)
		return nil
	}
	locked := project.Locked{Name: release.Name, Requested: m.Reference, Reference: w.portable(a.ref.Tagged(a.tag)), Version: release.Version, Digest: release.Digest}
	// Signers that only this user's policy wants would make the lock differ from one colleague to the next.
	for _, s := range a.verdict.Accepted {
		if id := project.Identity(s.Signer); (len(m.rule.Signers) == 0 && !m.AllowUnsigned || m.rule.Trusts(s.Signer)) && !slices.Contains(locked.Signers, id) {
			locked.Signers, locked.Signature = append(locked.Signers, id), cmp.Or(locked.Signature, s.Manifest)
		}
	}
	stillSigned := m.locked != nil && (len(m.locked.Signers) == 0 || slices.ContainsFunc(locked.Signers, func(id project.Identity) bool { return slices.Contains(m.locked.Signers, id) }))
	if stillSigned && m.disagreement() == "" && m.locked.Digest == locked.Digest {
		locked = *m.locked
	} else if err := w.checkStep(m, locked); err != nil {
		return about(m.ref, err)
	}
	lock.Plugins = append(lock.Plugins, locked)
	return nil
}

// checkStep refuses a downgrade or a change of signer that nobody asked for.
func (w *workspace) checkStep(m *member, next project.Locked) error {
	switch {
	case m.locked == nil:
		return nil
	case m.locked.Requested == m.Reference && remote.Older(next.Version, m.locked.Version) && !w.update.AllowDowngrade:
		return fault.New(fault.Untrusted, "it is now version %s, which is older than the locked %s\n  if that is meant: plugship update --allow-downgrade %s",
			text.Line(next.Version), text.Line(m.locked.Version), text.Word(m.locked.Name))
	case m.added, len(m.lockedSigners()) == 0 && !m.rule.IsZero(), len(m.locked.Signers) == 0, w.update.AllowSignerChange:
		return nil
	}
	now := "no one"
	for _, id := range next.Signers {
		if now = verify.Identity(id).String(); slices.ContainsFunc(m.locked.Signers, func(old project.Identity) bool { return party(old) == party(id) }) {
			return nil
		}
	}
	return fault.New(fault.Untrusted, "its signer has changed\n  locked: %s\n  now: %s\n  if that is meant: plugship update --allow-signer-change %s",
		verify.Identity(m.locked.Signers[0]), now, text.Word(m.locked.Name))
}

// party is an identity without the git tag that a CI workflow ran on, which each release changes.
func party(id project.Identity) project.Identity {
	if workflow, _, onTag := strings.Cut(id.Subject, "@refs/tags/"); onTag {
		id.Subject = workflow
	}
	return id
}

// describe says what is new about a plugin to this checkout.
func (w *workspace) describe(ctx context.Context, writer *cache.Writer, m *member, a *answer) *SyncedPlugin {
	synced := &SyncedPlugin{Located: a.located(), Status: Updated}
	synced.Source = FromProject
	var before *plugin.Plugin
	switch last := slices.IndexFunc(a.record.Releases, func(r cache.Release) bool { return slices.Contains(w.approval.Digests, r.Digest) }); {
	case m.locked != nil && m.locked.Digest != synced.Digest:
		synced.Previous, before = m.locked.Version, w.lockedPlugin(ctx, writer, *m)
	case m.locked != nil && slices.Contains(w.approval.Digests, synced.Digest):
		if synced.Status = Unchanged; !m.pinned() && !slices.ContainsFunc(m.lockedIdentities(), func(id verify.Identity) bool { return slices.Contains(synced.Signers, id) }) &&
			len(m.locked.Signers)+len(synced.Signers) > 0 {
			synced.Status, synced.Previous = Updated, m.locked.Version
		}
		return synced
	case last >= 0: // The lock itself has changed, as after a pull or a rollback.
		synced.Previous = a.record.Releases[last].Version
		if tree, err := w.cache.Tree(a.record.Releases[last].Digest); err == nil {
			before = tree.Plugin()
		}
	default:
		synced.Status = Added
	}
	if before != nil {
		synced.Activities, _ = plugin.DiffActivities(before, synced.Plugin)
		return synced
	}
	activities, _ := synced.Plugin.Activities()
	for _, activity := range activities {
		synced.Activities = append(synced.Activities, plugin.ActivityChange{Activity: activity, Change: plugin.Added})
	}
	return synced
}

// lockedPlugin gives the release that an update leaves behind, or nil if it can no longer be had.
func (w *workspace) lockedPlugin(ctx context.Context, writer *cache.Writer, m member) *plugin.Plugin {
	m.refresh, m.Reference, m.ref = false, m.locked.Requested, m.ref.Bare()
	if o, err := w.order(&m); err == nil && m.pinned() {
		if old, errs := w.obtainAll(ctx, writer, []order{o}); errs[0] == nil {
			return old[0].tree.Plugin()
		}
	}
	return nil
}

func (w *workspace) deploy(ctx context.Context, plugins []deploy.Plugin, keep []string) (deploy.Report, error) {
	home, homeless := os.UserHomeDir()
	job := deploy.Job{Project: w.project.Dir, Home: home, DataDir: w.Client.opts.DataDir, Launcher: cmp.Or(w.opts.Launcher, "plugship"),
		Clients: w.project.Clients, Plugins: plugins, Keep: keep, DryRun: w.opts.DryRun}
	if w.opts.Global {
		job.Project = ""
	}
	if homeless != nil && len(job.Clients) > 0 {
		return deploy.Report{}, errHomeless
	}
	return deploy.Run(ctx, job)
}
