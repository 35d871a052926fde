package release

import (
	"context"
	"errors"
	"slices"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/verify"
)

// OwnSigners reports whether the user's own rules admit the release, whatever a
// checkout's say, and by whose signatures.
func (r *Release) OwnSigners() (signers []verify.Identity, admitted bool) {
	own, admitted := r.onOwnTerms(nil)
	return own.Signers(), admitted
}

// onOwnTerms decides again as if there were no checkout: by the user's own rules, signers and memory of versions.
func (r *Release) onOwnTerms(history *cache.Record) (own *Release, admitted bool) {
	own = new(*r)
	own.Request.Demand = r.Request.ownDemand
	own.Request.History = history
	evidence := r.found.Evidence
	evidence.Statements = slices.Clone(evidence.Statements)
	ownSigners := verify.Rule{Signers: own.Request.Demand.Signers()}
	for i, s := range evidence.Statements {
		evidence.Statements[i].Verified = s.Verified && ownSigners.Trusts(s.Signer)
	}
	var err error
	own.Accepted, err = Accept(own.Request, r.Tag, r.labels, evidence)
	return own, err == nil
}

// forMachine gives the release as it counts outside the checkout, if it does.
func (j *Job) forMachine(r *Release) (own *Release, counts bool, err error) {
	// By denying the better releases, a checkout could choose the version for the whole machine.
	if r.isCheckoutsChoice {
		return nil, false, nil
	}
	history, err := j.Names.MachineRecord(r.Request.Ref.Name())
	if err != nil {
		return nil, false, err
	}
	own, counts = r.onOwnTerms(history)
	return own, counts, nil
}

// Withdrawals is what the machine is to forget, now that the user has let a project go back to the release.
// Otherwise the next update would be refused again. A release that counts only in the checkout withdraws nothing.
func (j *Job) Withdrawals(r *Release) ([]cache.Pull, error) {
	if !r.Request.AllowDowngrade {
		return nil, nil
	}
	own, counts, err := j.forMachine(r)
	if !counts {
		return nil, err
	}
	return own.Pull().OnlyForgetting(), nil
}

// remember makes each release the current one of its repository. What the user's own rules
// admit counts on the whole machine. What only a checkout's rules admit stays in that checkout.
func (j *Job) remember(ctx context.Context, w *cache.Writer, releases []*Release) ([]*Located, error) {
	var onMachine []cache.Pull
	inCheckout := cache.CheckoutUpdate{Dir: j.Approval.Dir}
	hasCheckoutPolicy := slices.ContainsFunc(j.Policy, func(l verify.Level) bool { return l.Scope == verify.Project })
	var pulled []*Located
	for _, release := range releases {
		own, counts := release, true
		if hasCheckoutPolicy {
			var err error
			if own, counts, err = j.forMachine(release); err != nil {
				return nil, err
			}
		}
		found := release.Located()
		if counts {
			onMachine = append(onMachine, own.Pull())
			if inCheckout.Dir != "" {
				inCheckout.Pulls = append(inCheckout.Pulls, release.Pull().OnlyForgetting()...)
			}
		} else {
			found.DataKey = j.dataKeyInCheckout(found.Repository, found.Signers)
			inCheckout.Pulls = append(inCheckout.Pulls, release.Pull())
		}
		pulled = append(pulled, found)
	}
	if err := errors.Join(w.Remember(ctx, onMachine...), w.RememberIn(ctx, inCheckout)); err != nil {
		return nil, err
	}
	return pulled, nil
}
