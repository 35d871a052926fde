package project

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/parallel"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Synced is the state of a project after a verb.
type Synced struct {
	Project string          `json:"project"`
	Plugins []*SyncedPlugin `json:"plugins"`
	Removed []string        `json:"removed"`
	deploy.Report
}

// Sync fetches what the lock pins, and deploys it. It locks new entries, unless locked forbids any change.
func (w *Workspace) Sync(ctx context.Context, locked bool) (*Synced, error) {
	if problems := Disagreements(w.members, w.lock); locked && len(problems) > 0 {
		return nil, fault.Advise(
			fault.Errorf("%s and its lock disagree\n  %s", w.project.Path(), fault.Lines(problems)),
			"run plugship sync without --locked, and commit the lock")
	}
	synced, err := w.sync(ctx, Allow{})
	if locked && err == nil && len(synced.Undeployed) > 0 {
		err = fault.Errorf("not all of the lock is deployed: %s", strings.Join(synced.Undeployed, ", "))
	}
	return synced, err
}

// A syncing is one pass from the project's files to its clients.
type syncing struct {
	*Workspace
	allow  Allow
	result *Synced

	grants map[string]settings.DataGrant
	// approvals are those of every checkout, this one's first, and are read only if they are needed.
	approvals   func() []settings.Approval
	deployed    []deploy.Plugin
	pulls       []cache.Pull
	withdrawals []cache.Pull
}

// sync obtains every plugin, and only if all succeed changes the project's files.
func (w *Workspace) sync(ctx context.Context, allow Allow) (*Synced, error) {
	// Syncing a checkout is how the user vouches for its rules.
	w.job.Trust = w.job.Approved()
	s := &syncing{Workspace: w, allow: allow, result: &Synced{Project: w.project.Dir}}
	s.grants = map[string]settings.DataGrant{}
	maps.Copy(s.grants, w.approval.Data)
	s.approvals = sync.OnceValue(func() []settings.Approval {
		others, _ := w.job.Settings.Approvals()
		return append([]settings.Approval{w.approval}, others...)
	})

	changes, failed, err := s.fill(ctx)
	if err != nil {
		return nil, err
	}
	if allow.LockOnly {
		return s.saveLockOnly(changes, failed)
	}
	approval := w.approval
	if failed == nil {
		approval = approving(approval, changes.Lock)
		approval.Trust = w.job.Approval.Trust
		if len(s.grants) > 0 {
			approval.Data = s.grants
		}
	}
	if err := w.save(changes.Lock, approval); err != nil {
		return nil, err
	}
	notes := s.result.Notes
	s.result.Removed = changes.Removed
	s.result.Report, err = w.deploy(ctx, s.deployed, changes.Kept)
	s.result.Notes = append(notes, s.result.Notes...)
	return s.result, errors.Join(failed, err)
}

// fill brings the releases into the cache, and names them there. It lets go of the cache before
// the clients' turn, so that a wait there holds up no pruning, and with that nobody else's pull.
func (s *syncing) fill(ctx context.Context) (changes Changes, failed, err error) {
	requests := make([]release.Request, len(s.members))
	for i, m := range s.members {
		if requests[i], err = s.request(m); err != nil {
			return changes, nil, err
		}
	}
	writer, err := s.job.Cache.Begin(ctx)
	if err != nil {
		return changes, nil, err
	}
	defer writer.Close()
	releases, errs := parallel.Map(ctx, parallel.Plugins, requests, func(request release.Request) (opened, error) {
		return s.obtain(ctx, writer, request)
	})
	if err := ctx.Err(); err != nil {
		return changes, nil, err
	}

	outcomes := make([]Outcome, len(s.members))
	for i, m := range s.members {
		outcomes[i] = s.outcome(m, releases[i].Release, errs[i])
	}
	changes, failed = Reconcile(s.members, s.lock, outcomes, s.allow)
	if failed != nil && s.edited {
		return changes, nil, failed
	}
	if err := s.recordRanges(changes.Lock); err != nil {
		return changes, nil, err
	}
	for i, m := range s.members {
		if !changes.Used[i] {
			continue
		}
		if err := s.use(ctx, writer, m, releases[i]); err != nil {
			return changes, nil, err
		}
	}
	if s.allow.LockOnly {
		return changes, failed, nil
	}
	if err := s.checkConfirmed(ctx); err != nil {
		return changes, nil, errors.Join(failed, err)
	}
	return changes, failed, s.remember(ctx, writer, s.pulls, s.withdrawals, changes.Lock)
}

// opened is a release with the one view of its files, which keeps what was read through it.
type opened struct {
	*release.Release
	located *release.Located
}

// obtain also reads the plugin, so that this is done while the others still download.
func (s *syncing) obtain(ctx context.Context, writer *cache.Writer, request release.Request) (opened, error) {
	r, err := s.job.Obtain(ctx, writer, request)
	if err != nil {
		return opened{}, err
	}
	got := opened{Release: r, located: r.Located()}
	// Each error comes again to whoever needs that answer.
	if isNew := !slices.Contains(s.approval.Digests, r.Top.Digest); isNew {
		_, _ = got.located.Plugin.Activities()
	}
	if hasClients := len(s.project.allClients())+len(s.personal.Clients) > 0; hasClients {
		_, _ = got.located.Plugin.Components()
		_, _ = got.located.Plugin.Skills()
		_, _ = got.located.Plugin.MCP()
	}
	return got, nil
}

// request asks for the locked digest under the locked signers, or else for whatever the entry means now.
func (s *syncing) request(m *Member) (release.Request, error) {
	if m.isPinned() {
		return s.lockedRequest(m)
	}
	request, err := s.job.RequestUnder(m.Ref, s.policyFor(m))
	request.Name = m.Name
	request.AllowDowngrade = s.allow.Downgrade
	// A signature that was added since the last pull is found only by a new search.
	request.Fresh = s.allow.SignerChange && !s.job.Session.Offline()
	if m.Locked != nil {
		request.Locked = m.Locked.Digest
	}
	return request, err
}

func (s *syncing) lockedRequest(m *Member) (release.Request, error) {
	request, err := s.job.RequestUnder(m.LockedRef, s.policyFor(m))
	request.Demand = request.Demand.SignedBy(m.Locked.Signers, s.lockPath())
	request.Name = m.Locked.ExpectedName(m.LockedRef)
	if m.Name != "" {
		request.Name = m.Name
	}
	request.Served = s.lockWasSynced
	if m.Locked.Signature != "" {
		request.Signatures = []digest.Digest{m.Locked.Signature}
	}
	return request, err
}

func (w *Workspace) policyFor(m *Member) verify.Policy {
	return w.job.Policy.With(m.Rule, w.project.Place(m.Reference))
}

func (w *Workspace) lockPath() string { return filepath.Join(w.project.Dir, settings.LockFile) }

func (s *syncing) outcome(m *Member, r *release.Release, err error) Outcome {
	got := Outcome{Err: err, LockedIsBarred: s.lockedIsBarred(m)}
	if err != nil {
		return got
	}
	got.Name = r.Name()
	got.Version = r.Version()
	got.Versions = r.Versions()
	got.Tag = r.Tag
	got.Reference = s.portable(m.Ref.Tagged(r.Tag))
	got.Digest = r.Top.Digest
	got.Accepted = r.Verdict.Accepted
	return got
}

// lockedIsBarred goes by the lock and the cache, so it has an answer even where the registry has none.
func (w *Workspace) lockedIsBarred(m *Member) bool {
	if m.Locked == nil {
		return false
	}
	if w.job.Policy.For(m.LockedRef).Screen() != nil {
		return true
	}
	known := cache.Release{Digest: m.Locked.Digest, Signers: m.Locked.Signers}
	if cached, found := w.cached(m); found {
		known = cached.Release
		// It is the locked signer that a sync would need, whoever else has signed.
		if len(m.Locked.Signers) > 0 {
			known.Signers = m.Locked.Signers
		}
	}
	_, err := w.job.Policy.Denials().OrUnsigned().Decide(known.Evidence())
	return err != nil
}

func (w *Workspace) cached(m *Member) (cache.Entry, bool) {
	record, err := w.job.Names.Record(m.LockedRef.Name())
	if err != nil {
		return cache.Entry{}, false
	}
	cached, found := record.Release(m.Locked.Digest)
	return cache.Entry{Repository: record.Repository, Release: cached}, found
}

// use takes a release into the result, the clients and the cache's names.
func (s *syncing) use(ctx context.Context, writer *cache.Writer, m *Member, r opened) error {
	synced := s.describe(ctx, writer, m, r)
	var err error
	if synced.DataKey, err = s.dataKey(m, r.Release); err != nil {
		return err
	}
	dataDir, err := s.job.Settings.DataDir(synced.DataKey)
	if err != nil {
		return err
	}
	withdrawals, err := s.job.Withdrawals(r.Release)
	if err != nil {
		return err
	}
	s.withdrawals = append(s.withdrawals, withdrawals...)
	s.pulls = append(s.pulls, r.Pull())
	s.result.Plugins = append(s.result.Plugins, synced)
	s.deployed = append(s.deployed, s.toDeploy(m, synced.Located, r.Pull().Release, r.Tree.Tree, dataDir))
	return nil
}

// dataKey chooses the plugin's data folder, and adds that choice to what is approved.
func (s *syncing) dataKey(m *Member, r *release.Release) (string, error) {
	own, err := s.job.Names.MachineRecord(m.Ref.Name())
	if err != nil {
		return "", err
	}
	if s.opts.Global {
		return own.Repository, nil
	}
	claim := dataClaim{repository: own.Repository, asked: m.SignerNamed || s.allow.SignerChange}
	claim.signers = append(claim.signers, r.Signers()...)
	claim.trusted, claim.vouched = r.OwnSigners()
	for _, pulled := range own.Releases {
		// What the user pulled has the repository's folder already, and so have its signers.
		if !claim.vouched && (settings.DataGrant{Key: own.Repository, Signers: pulled.Signers}).Covers(claim.signers) {
			claim.trusted, claim.vouched = pulled.Signers, true
		}
	}
	repository := ref.Canonical(own.Repository)
	previous, isGranted := s.approval.Data[repository]
	switch {
	case isGranted || m.Locked == nil:
	case s.approval.Data == nil && s.lockWasSynced:
		// An approval with no grants gave each release of its lock the repository's folder.
		previous = settings.DataGrant{Key: own.Repository, Signers: m.Locked.Signers}
	default:
		previous = inheritGrant(s.approvals(), m.Locked.Digest, claim)
	}
	grant := grantData(previous, claim)
	if previous.Key != "" && grant.Key != previous.Key {
		old, _ := s.job.Settings.DataDir(previous.Key)
		s.result.Notes = append(s.result.Notes,
			fmt.Sprintf("%s has another signer, so it gets another data folder; what it had stays in %s",
				r.Name(), old))
	}
	s.grants[repository] = grant
	return grant.Key, nil
}

// remember names the releases for this checkout alone or, with --global, for the machine.
func (w *Workspace) remember(
	ctx context.Context, writer *cache.Writer, pulls, withdrawals []cache.Pull, lock *Lock,
) error {
	if w.opts.DryRun {
		return nil
	}
	update := cache.CheckoutUpdate{Dir: w.project.Dir, Pulls: pulls, Locked: lock.Digests(), SetsLocked: true}
	onMachine := withdrawals
	if w.opts.Global {
		onMachine, update.Pulls = pulls, nil
	}
	if err := writer.Remember(ctx, onMachine...); err != nil {
		return err
	}
	return writer.RememberIn(ctx, update)
}
