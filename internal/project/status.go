package project

import (
	"context"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/deploy"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/verify"
)

// A Status is what the clients have of one project.
type Status struct {
	Project string          `json:"project"`
	Global  bool            `json:"global"`
	Plugins []*PluginStatus `json:"plugins"`
	Notes   []string        `json:"notes"`
	// Drift is set if a sync is needed, or cannot succeed.
	Drift bool `json:"drift"`
	// Untrusted is set if policy no longer accepts something that is deployed.
	Untrusted bool `json:"untrusted"`
}

// A PluginStatus describes the locked release or, if the lock has none of that name, the one that is deployed.
type PluginStatus struct {
	Name    string                `json:"name"`
	Version string                `json:"version"`
	Digest  digest.Digest         `json:"digest"`
	Signers []verify.Identity     `json:"signers"`
	Link    string                `json:"link,omitempty"` // the working folder that stands in for it
	Clients []deploy.ClientStatus `json:"clients"`
	// Distrust says why policy does not accept it.
	Distrust string `json:"distrust,omitempty"`
}

// StatusOf is for the enclosing project, or the user's list.
func StatusOf(ctx context.Context, m release.Machine, global bool) ([]*Status, error) {
	w, err := OpenWorkspace(ctx, m, Options{Global: global}, false)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	status, err := w.status(ctx)
	return []*Status{status}, err
}

// StatusOfAll is for every known checkout and the user's list. What is wrong with one is said in its own status.
func StatusOfAll(ctx context.Context, m release.Machine) ([]*Status, error) {
	var all []*Status
	for _, p := range knownPlaces(ctx, m.Settings) {
		status, err := statusAt(ctx, m, p)
		if err != nil {
			return nil, err
		}
		all = append(all, status)
	}
	return all, nil
}

func statusAt(ctx context.Context, m release.Machine, p place) (*Status, error) {
	problem := "the project is gone"
	if p.hasProject() {
		w, err := openAt(ctx, m, p.dir, Options{Global: p.global}, false)
		if err == nil {
			defer w.Close()
			return w.status(ctx)
		}
		problem = err.Error()
	}
	// Nothing is known to be wanted, and what is deployed is still shown.
	job, err := beginIn(ctx, m, p.checkout())
	if job == nil {
		return nil, err
	}
	defer job.Close()
	status := &Status{Project: p.dir, Global: p.global, Drift: true, Notes: []string{problem}}
	return status, status.add(ctx, job, nil)
}

// A want is what a project asks of one plugin.
type want struct {
	PluginStatus
	clients []string
}

func (w *Workspace) status(ctx context.Context) (*Status, error) {
	status := &Status{Project: w.project.Dir, Global: w.opts.Global}
	if reason := w.whyUnsynced(); reason != "" {
		status.Drift = true
		status.Notes = append(status.Notes, "it needs a sync, since "+reason)
	}
	wants := map[string]want{}
	for _, m := range w.members {
		p := PluginStatus{Name: m.presumedName()}
		if m.Locked != nil {
			p.Version, p.Digest, p.Signers = m.Locked.Version, m.Locked.Digest, m.Locked.Signers
		}
		if w.lockedIsBarred(m) {
			p.Distrust = "policy denies or rejects the locked release"
			status.Drift = true
		}
		wants[p.Name] = want{PluginStatus: p, clients: w.clientsOf(m)}
	}
	for name, root := range w.approval.Links {
		linked, err := w.linked(ctx, name)
		if err != nil {
			status.Drift = true
			status.Notes = append(status.Notes, fault.FirstLine(err))
		}
		p := PluginStatus{Name: name, Version: linked.Release.Version, Digest: linked.Release.Digest, Link: root}
		wants[name] = want{PluginStatus: p, clients: w.clientsOf(w.memberNamed(name))}
	}
	return status, status.add(ctx, w.job, wants)
}

// add holds what the clients have against what is wanted, and against policy.
func (s *Status) add(ctx context.Context, job *release.Job, wants map[string]want) error {
	found, err := deploy.Inspect(ctx, siteOf(job.Settings, job.Approval.Dir))
	if err != nil {
		return err
	}
	s.Notes = append(s.Notes, found.Notes...)
	names := slices.Concat(slices.Collect(maps.Keys(wants)), found.Names())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		wanted, isWanted := wants[name]
		p := wanted.PluginStatus
		p.Name = name
		isCurrent := false
		if deployed := found.Plugins[name]; deployed != nil {
			if !isWanted {
				p.Version, p.Digest = deployed.Release.Version, deployed.Release.Digest
				p.Signers, p.Link = deployed.Release.Signers, deployed.Link
			}
			isCurrent = deployed.Release.Digest == p.Digest
			if err := distrust(ctx, job, name, deployed.Origin); err != nil {
				p.Distrust = fault.FirstLine(err)
				s.Untrusted = true
			}
		}
		p.Clients = found.Of(name, wanted.clients, isCurrent)
		hasDrift := slices.ContainsFunc(p.Clients, func(c deploy.ClientStatus) bool { return c.State.IsDrift() })
		s.Drift = s.Drift || hasDrift
		s.Plugins = append(s.Plugins, &p)
	}
	return nil
}
