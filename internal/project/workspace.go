package project

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/plugship/plugship/internal/atomicfile"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/ref"
)

// Options are what every project verb takes.
type Options struct {
	Global bool // the user's own files, in place of the enclosing project's
	DryRun bool // only say what would change
	// Launcher is the plugship program that clients run to start MCP servers; by default the one on their PATH.
	Launcher string
}

// A Workspace is a project that one verb has to itself.
type Workspace struct {
	job    *release.Job
	opts   Options
	unlock func()

	project  *Project
	personal *Personal
	lock     *Lock
	members  []*Member // one for each entry, in order
	approval settings.Approval
	// lockWasSynced is set if the approval is of the lock as it is now.
	lockWasSynced bool
	edited        bool // plugship.toml has edits that are not saved yet
}

// OpenWorkspace waits its turn at the enclosing project. With create, it starts one in
// the working folder if there is none.
func OpenWorkspace(ctx context.Context, m release.Machine, opts Options, create bool) (*Workspace, error) {
	dir, err := findDir(m.Settings, opts.Global, create)
	if err != nil {
		return nil, err
	}
	return openAt(ctx, m, dir, opts, create)
}

func openAt(ctx context.Context, m release.Machine, dir string, opts Options, create bool) (_ *Workspace, err error) {
	w := &Workspace{opts: opts}
	if w.unlock, err = settings.FolderLock(dir).Take(ctx); err != nil {
		return nil, err
	}
	// The folder that the user happens to be in has no say in what is installed for everywhere.
	checkout := dir
	if opts.Global {
		checkout = ""
	}
	if w.job, err = m.Begin(ctx, checkout); err != nil {
		w.unlock()
		return nil, err
	}
	if err := w.read(dir, create); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func findDir(s *settings.Settings, global, create bool) (string, error) {
	if global {
		if s.Config == "" {
			return "", settings.ErrNoHome
		}
		return portable.Resolve(s.Config)
	}
	if checkout := s.Checkout(); checkout != "" {
		return checkout, nil
	}
	if !create {
		return "", fault.New(fault.NotFound, "there is no %s here or in a folder above; "+
			"start one with plugship add REF, or use your own list with --global", settings.ProjectFile)
	}
	return portable.Resolve(s.Dir)
}

// Close lets the next verb in.
func (w *Workspace) Close() {
	w.job.Close()
	w.unlock()
}

func (w *Workspace) read(dir string, create bool) (err error) {
	// The user's own files may be links, as into a repository of dotfiles. A checkout's may not lead out of it.
	if !w.opts.Global {
		if err := Contain(dir); err != nil {
			return err
		}
	}
	if w.project, err = Open(dir); err != nil {
		return err
	}
	if w.personal, err = readPersonal(dir); err != nil {
		return err
	}
	if w.lock, err = ReadLock(dir); err != nil {
		return err
	}
	// A project may be only its rules, which a sync then approves.
	isOnlyRules := w.job.Approved().Approval.Trust != "" && len(w.lock.Plugins) == 0
	if !w.project.Exists() && !create && !isOnlyRules {
		return fault.New(fault.NotFound, "there is no %s; start one with: plugship add REF", w.project.Path())
	}
	if w.approval, err = w.job.Settings.Approval(dir); err != nil {
		return err
	}
	w.lockWasSynced = w.approval.Lock == w.lock.Sum()
	w.members, err = Members(w.project, w.lock)
	return err
}

// projectFiles are those that a verb may write.
var projectFiles = []string{settings.ProjectFile, settings.LockFile, settings.PersonalFile}

// Contain refuses a checkout whose project file or lock leads out of it.
func Contain(dir string) error {
	for _, name := range projectFiles {
		if err := settings.Contain(dir, name); err != nil {
			return err
		}
	}
	return nil
}

// portable writes a reference for a file that is committed: a layout's path is from the project.
func (w *Workspace) portable(r ref.Reference) string {
	if r.Layout == "" || w.opts.Global {
		return r.String()
	}
	if fromProject, err := filepath.Rel(w.project.Dir, r.Resolved().Layout); err == nil {
		r.Layout = filepath.ToSlash(fromProject)
	}
	return r.String()
}

// find gives the member that a query means.
func (w *Workspace) find(query string) (*Member, error) {
	q, err := ref.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	for _, m := range w.members {
		if m.matches(q) {
			return m, nil
		}
	}
	return nil, fault.New(fault.NotFound, "%s lists no plugin %q", w.project.Path(), query)
}

// save writes the settings before the lock, so that the next sync can finish what an interruption left.
// The approval comes last, since it is of the lock that is then on the disk.
func (w *Workspace) save(lock *Lock, approval settings.Approval) error {
	if w.opts.DryRun {
		return nil
	}
	for _, name := range projectFiles {
		atomicfile.DiscardStaged(filepath.Join(w.project.Dir, name))
	}
	if w.edited {
		if err := w.project.Save(); err != nil {
			return err
		}
	}
	if err := w.personal.save(); err != nil {
		return err
	}
	if lock.Sum() != w.lock.Sum() {
		if err := lock.Save(w.project.Dir); err != nil {
			return err
		}
	}
	if reflect.DeepEqual(approval, w.approval) {
		return nil
	}
	if err := w.job.Settings.Approve(approval); err != nil {
		return fmt.Errorf("cannot record that %s is synced: %w", w.project.Dir, err)
	}
	return nil
}

// approving gives an approval that also covers the lock.
func approving(approval settings.Approval, lock *Lock) settings.Approval {
	approval.Lock = lock.Sum()
	approval.Digests = lock.Digests()
	return approval
}
