// Package release obtains releases: it resolves a reference, gathers the evidence, accepts or
// refuses, and unpacks. Pull, verify, inspect, sync and mirror all come through here, so all check alike.
//
// Start with [Job.Obtain]. Every decision is in [Accept], which is pure.
package release

import (
	"cmp"
	"context"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// A Machine is what lasts from one job to the next.
type Machine struct {
	Settings *settings.Settings
	Cache    *cache.Cache
	Remote   *remote.Client
	Limits   plan.Limits
}

// A Job is what the steps of one call share. It is safe for concurrent use.
type Job struct {
	Machine
	settings.Trust
	Names   *cache.View
	Session *remote.Session
	// CleanCopies makes [Job.Recall] hand out a copy of a tree's own files, and not the tree.
	CleanCopies bool

	root      verify.RootOptions
	trustRoot verify.RootSource
}

// Begin reads the policy and the names that count in a checkout or, if that is empty,
// outside any. Close the job when done.
func (m Machine) Begin(ctx context.Context, checkout string) (*Job, error) {
	trust, err := m.Settings.Trust(ctx, checkout)
	if err != nil {
		return nil, err
	}
	root, err := m.Settings.Root()
	if err != nil {
		return nil, err
	}
	names, err := m.Cache.View(checkout)
	if err != nil {
		return nil, err
	}
	return &Job{
		Machine:   m,
		Trust:     trust,
		Names:     names,
		Session:   m.Remote.Session(),
		root:      root,
		trustRoot: root.Source(),
	}, nil
}

// Close drops what the job has not committed.
func (j *Job) Close() { j.Session.Close() }

// Options say what a caller demands, on top of the trust policy. With the zero value
// only the policy can admit a release.
type Options struct {
	Signers       []verify.Signer // any one suffices
	AllowUnsigned bool
	// Name is the plugin that is expected, where the repository is named otherwise.
	Name string
	// AllowDowngrade lets a range or a moving tag give an older version than it did before.
	AllowDowngrade bool
}

// Rule is the options' own level of policy.
func (o Options) Rule() (verify.Rule, error) {
	rule, err := verify.Rule{Signers: o.Signers, AllowUnsigned: o.AllowUnsigned}.Load("")
	if err != nil {
		return rule, fault.New(fault.Usage, "the request's trust: %w", err)
	}
	return rule, nil
}

// ThisRequest is how messages name the rule that a caller gave.
const ThisRequest = "this request"

// A Request is one plugin to obtain.
type Request struct {
	// Ref is as it was asked for, before any mirror.
	Ref    ref.Reference
	Demand verify.Demand
	// Name is the plugin that is expected, if the repository does not say.
	Name           string
	AllowDowngrade bool
	// History is what was pulled from the repository before. It may be nil.
	History *cache.Record
	// Locked is the release that a project has already. Staying there is never a step back.
	Locked digest.Digest

	// Source answers for the reference.
	Source remote.Source
	// Signatures are manifests that probably hold its signatures. They only save the search.
	Signatures []digest.Digest
	// Served is set if the repository is known to have given the digest before, whatever the cache's records say.
	Served bool
	// Fresh takes nothing from the cache that the source could have withdrawn.
	Fresh bool

	// ownDemand is the part of Demand that the user set, and not a checkout.
	ownDemand verify.Demand
}

func (r Request) history() *cache.Record { return cmp.Or(r.History, new(cache.Record)) }

// Request asks for a reference with the user's own options.
func (j *Job) Request(r ref.Reference, opts Options) (Request, error) {
	rule, err := opts.Rule()
	if err != nil {
		return Request{}, err
	}
	request, err := j.RequestUnder(r, j.Policy.With(rule, ThisRequest))
	request.Name = opts.Name
	request.AllowDowngrade = opts.AllowDowngrade
	request.ownDemand = j.Policy.Without(verify.Project).With(rule, ThisRequest).For(r)
	return request, err
}

// RequestUnder asks for a reference under a policy that holds a checkout's rule for it.
// It is read from wherever the reference is served: a mirror, its own place or, offline, the cache.
func (j *Job) RequestUnder(r ref.Reference, policy verify.Policy) (Request, error) {
	history, err := j.Names.Record(r.Name())
	if err != nil {
		return Request{}, err
	}
	request := Request{
		Ref:       r,
		Demand:    policy.For(r),
		History:   history,
		ownDemand: j.Policy.Without(verify.Project).For(r),
	}
	location, err := j.Settings.Location(r)
	if err != nil {
		return request, err
	}
	if j.Session.Offline() && location.Layout == "" {
		request.Source = offline{job: j, request: request}
		return request, nil
	}
	request.Source, err = j.Session.Open(location)
	return request, err
}
