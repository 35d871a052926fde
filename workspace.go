package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	filelock "github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/project"
	"github.com/plugship/plugship/project/deploy"
	"github.com/plugship/plugship/verify"
)

// A workspace is a project that one verb has to itself.
type workspace struct {
	*job
	opts     ProjectOptions
	update   UpdateOptions
	project  *project.Project
	lock     *project.Lock
	members  []*member // one for each entry, in order
	approval approval
	changed  bool // plugship.toml has edits that are not saved yet
	unlock   func()
}

// A member is an entry of plugship.toml, with what the lock has for its repository.
type member struct {
	project.Entry
	ref       remote.Reference
	rule      verify.Rule
	locked    *project.Locked
	lockedRef remote.Reference
	refresh   bool // resolve it again, whatever the lock says
	added     bool // the user has just named it and its signer
}

// An approval records that the user has run add or sync on a lock. Until then, a checkout has no say in what a name means.
type approval struct {
	Dir     string          `json:"dir"`
	Lock    digest.Digest   `json:"lock"`
	Digests []digest.Digest `json:"digests"`
}

func (c *Client) approvals() shelf[approval] { return shelf[approval]{c.opts.DataDir, "projects"} }

func (c *Client) workspaceDir(global, create bool) (string, error) {
	if global && c.opts.ConfigDir == "" {
		return "", errHomeless
	} else if global {
		return portable.Resolve(c.opts.ConfigDir)
	}
	dir := c.projectDir()
	if dir == "" && !create {
		return "", fault.New(fault.NotFound, "there is no %s here or in a folder above; start one with plugship add REF, or use your own list with --global", project.SettingsFile)
	}
	dir, err := portable.Resolve(cmp.Or(dir, c.opts.Dir, "."))
	return dir, cmp.Or(err, project.Contain(dir, project.SettingsFile), project.Contain(dir, project.LockFile))
}

func (c *Client) openWorkspace(opts ProjectOptions, create bool) (*workspace, error) {
	dir, err := c.workspaceDir(opts.Global, create)
	if err != nil {
		return nil, err
	}
	w := &workspace{opts: opts}
	if w.job, err = c.begin(); err != nil {
		return nil, err
	} else if opts.Global {
		// The folder that the user happens to be in has no say in what is installed for everywhere.
		w.policy = slices.DeleteFunc(w.policy, func(l verify.Level) bool { return l.Scope == verify.Project })
	}
	if w.unlock, err = filelock.Folder(dir, "another plugship").Take(context.TODO()); err != nil {
		return nil, err
	} else if err := w.read(dir, create); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *workspace) close() {
	w.session.Close()
	w.unlock()
}

func (w *workspace) read(dir string, create bool) (err error) {
	if w.project, err = project.Open(dir); err != nil {
		return err
	} else if !w.project.Exists() && !create {
		return fault.New(fault.NotFound, "there is no %s; start one with: plugship add REF", w.project.Path())
	} else if w.lock, err = project.ReadLock(dir); err != nil {
		return err
	}
	if known, _ := w.approvals().get(dir); known != nil {
		w.approval = *known
	}
	return w.pair()
}

// pair checks the entries, and finds each one's place in the lock.
func (w *workspace) pair() (err error) {
	for _, client := range w.project.Clients {
		if err := deploy.CheckClient(client); err != nil {
			return fault.New(fault.Invalid, "%s: %w", w.project.Place(client), err)
		}
	}
	byRepository := map[string]*member{}
	w.members = nil
	for _, entry := range w.project.Plugins {
		m := &member{Entry: entry}
		if m.ref, err = remote.ParseReferenceIn(w.project.Dir, entry.Reference); err != nil {
			return fault.New(fault.Invalid, "%s: %s", w.project.Place(entry.Reference), err.Error())
		} else if byRepository[m.ref.Name()] != nil {
			return fault.New(fault.Invalid, "%s: %s is listed twice; keep one", w.project.Place(entry.Reference), m.ref.Name())
		} else if m.rule, err = entryRule(w.project, entry); err != nil {
			return err
		}
		byRepository[m.ref.Name()], w.members = m, append(w.members, m)
	}
	for i, locked := range w.lock.Plugins {
		ref, err := lockedReference(w.project.Dir, locked)
		if err != nil {
			return err
		} else if m := byRepository[ref.Name()]; m != nil {
			m.locked, m.lockedRef = &w.lock.Plugins[i], ref
		}
	}
	return nil
}

func entryRule(p *project.Project, entry project.Entry) (verify.Rule, error) {
	rule := verify.Rule{AllowUnsigned: entry.AllowUnsigned}
	for _, s := range entry.Signers {
		rule.Signers = append(rule.Signers, verify.Signer(s))
	}
	rule, err := rule.Load(p.Dir)
	if err != nil {
		return rule, fault.New(fault.Invalid, "%s: the entry for %s: %w", p.Place(entry.Reference), entry.Reference, err)
	}
	return rule, nil
}

func lockedReference(dir string, locked project.Locked) (remote.Reference, error) {
	ref, err := remote.ParseReferenceIn(dir, locked.Reference)
	if ref.Digest, ref.Range = locked.Digest, ""; err != nil {
		return ref, fault.New(fault.Invalid, "%s: %s", filepath.Join(dir, project.LockFile), err.Error())
	}
	return ref, nil
}

// portable writes a reference for a file that is committed: a layout's path is from the project.
func (w *workspace) portable(ref remote.Reference) string {
	if rel, err := filepath.Rel(w.project.Dir, resolved(ref).Layout); err == nil && !w.opts.Global {
		ref.Layout = filepath.ToSlash(rel)
	}
	return ref.String()
}

func (m *member) lockedIdentities() (ids []verify.Identity) {
	for _, id := range m.locked.Signers {
		ids = append(ids, verify.Identity(id))
	}
	return ids
}

// lockedSigners are those of the entry's signers that the lock names.
func (m *member) lockedSigners() []verify.Signer {
	return slices.DeleteFunc(slices.Clone(m.rule.Signers), func(s verify.Signer) bool { return !slices.ContainsFunc(m.lockedIdentities(), s.Matches) })
}

// disagreement says why the lock does not answer the entry, and is empty if it does.
func (m *member) disagreement() string {
	switch tag := m.lockedRef.Tag; {
	case m.locked == nil:
		return "is not locked"
	case m.locked.Requested != m.Reference:
		return "was locked as " + m.locked.Requested
	case m.ref.Tag != "" && tag != m.ref.Tag, m.ref.Digest != "" && m.ref.Digest != m.locked.Digest,
		m.ref.Range != "" && remote.Choose([]string{tag}, m.ref.Range) == "", m.Name != "" && m.Name != m.locked.Name:
		return "is locked to a release that it does not ask for"
	case len(m.rule.Signers) > 0 && len(m.lockedSigners()) == 0:
		return "is locked with a signer that it does not name"
	}
	return ""
}

func (m *member) pinned() bool { return !m.refresh && m.disagreement() == "" }

func (w *workspace) disagreements() (problems []string) {
	for _, m := range w.members {
		if problem := m.disagreement(); problem != "" {
			problems = append(problems, m.Reference+" "+problem)
		}
	}
	for i, locked := range w.lock.Plugins {
		if !slices.ContainsFunc(w.members, func(m *member) bool { return m.locked == &w.lock.Plugins[i] }) {
			problems = append(problems, locked.Requested+" is locked, but not listed")
		}
	}
	return problems
}

// find takes a plugin's name or its repository.
func (w *workspace) find(name string) (*member, error) {
	ref, notReference := remote.ParseReference(name)
	for _, m := range w.members {
		if m.locked != nil && m.locked.Name == name || m.Reference == name || notReference == nil && ref.Name() == m.ref.Name() ||
			m.locked == nil && filepath.Base(m.ref.Repository) == name {
			return m, nil
		}
	}
	return nil, fault.New(fault.NotFound, "%s lists no plugin %q", w.project.Path(), name)
}

// save writes the settings before the lock, so that the next sync can finish what an interruption left.
func (w *workspace) save(lock *project.Lock, whole bool) error {
	if w.opts.DryRun {
		return nil
	} else if w.changed {
		if err := w.project.Save(); err != nil {
			return err
		}
	}
	if lock.Sum() != w.lock.Sum() {
		if err := lock.Save(w.project.Dir); err != nil {
			return err
		}
	}
	next := approval{Dir: w.project.Dir, Lock: lock.Sum()}
	for _, locked := range lock.Plugins {
		next.Digests = append(next.Digests, locked.Digest)
	}
	if !whole || next.Lock == w.approval.Lock {
		return nil
	}
	return w.approvals().put(next.Dir, next)
}

// inProject gives nil if the name is not one that the enclosing project's approved lock decides.
func (l *lookup) inProject(name string) (*Located, error) {
	if l.projectDir == "" {
		return nil, nil
	}
	known, err := l.approvals().get(l.projectDir)
	if err != nil {
		return nil, err
	}
	var lock *project.Lock
	if err = project.Contain(l.projectDir, project.LockFile); err == nil {
		lock, err = project.ReadLock(l.projectDir)
	}
	if err != nil && known == nil {
		return nil, nil // a stranger's checkout can neither redirect a name nor break it
	} else if err != nil {
		return nil, err
	}
	locked, listed := lock.Named(name)
	if !listed {
		return nil, nil
	} else if known == nil || known.Lock != lock.Sum() {
		l.note = fmt.Sprintf("%s locks %s, but does not count until you run plugship sync there", filepath.Join(l.projectDir, project.LockFile), name)
		return nil, nil
	}
	ref, err := lockedReference(l.projectDir, locked)
	if err != nil {
		return nil, err
	}
	found, err := l.byReference(ref.String())
	if errors.Is(err, fault.NotFound) {
		return nil, fault.New(fault.NotFound, "%s is locked to %s, which is not in the cache\n  fetch it: plugship sync", name, ref)
	} else if err == nil {
		found.Source = FromProject
	}
	return found, err
}
