package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/settings"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Recall hands out a cached release, if today's policy accepts it and its tree is whole. It never connects.
func (j *Job) Recall(ctx context.Context, entry cache.Entry) (*Located, *artifact.Tree, error) {
	verdict, demand, err := j.Reconsider(ctx, entry)
	if err != nil {
		return nil, nil, err
	}
	open := j.Cache.Tree
	if j.CleanCopies {
		open = j.Cache.CleanCopy
	}
	tree, err := open(entry.TreeKey())
	if errors.Is(err, fault.Tampered) {
		return nil, nil, fault.Advise(err,
			"to restore it and keep the changes aside, run plugship sync in its project, or: %s",
			restoreCommand(entry, demand))
	}
	if err != nil {
		return nil, nil, err
	}
	found := InCache(entry.Repository, entry.Release, tree.Dir)
	found.Signers = verdict.Signers()
	found.SignerNames = demand.Names(found.Signers...)
	found.Plugin = tree.Plugin()
	if entry.InCheckout {
		found.DataKey = j.dataKeyInCheckout(entry.Repository, found.Signers)
	}
	return found, tree, nil
}

// Reconsider holds a release that was once admitted against today's policy, and gives the demand that applies.
func (j *Job) Reconsider(ctx context.Context, entry cache.Entry) (verify.Verdict, verify.Demand, error) {
	subject := entry.Digest.String()
	demand := j.Policy.Denials()
	if entry.Repository != "" {
		repository, err := ref.Parse(entry.Repository)
		if err != nil {
			return verify.Verdict{}, demand, err
		}
		subject = repository.At(entry.Digest).String()
		demand = j.Policy.For(repository)
	}
	evidence, err := j.Recorded(ctx, entry.Release)
	if err != nil {
		return verify.Verdict{}, demand, fmt.Errorf("%s: %w", subject, err)
	}
	// It was admitted when it was pulled, perhaps by a flag, so it needs no rule now.
	verdict, err := demand.OrUnsigned().Decide(evidence)
	if err != nil {
		return verify.Verdict{}, demand, fmt.Errorf("%s: %w", subject, err)
	}
	return verdict, demand, nil
}

func restoreCommand(entry cache.Entry, demand verify.Demand) string {
	command := "plugship pull " + text.Word(entry.Repository+"@"+entry.Digest.String())
	switch {
	case entry.Repository == "":
		return "plugship pack"
	case demand.CanAdmit():
		return command
	case len(entry.Signers) > 0:
		return command + " " + entry.Signers[0].Flags()
	}
	return command + " --allow-unsigned"
}

// dataKeyInCheckout is for a release that only the checkout's rules have admitted.
func (j *Job) dataKeyInCheckout(repository string, signers []verify.Identity) string {
	if grant := j.Approval.Data[ref.Canonical(repository)]; grant.Covers(signers) {
		return grant.Key
	}
	return settings.SignerDataKey(repository, signers)
}

// Recorded gives the evidence on a cached release. That is what was found when it was pulled, unless
// that no longer answers today's questions. Then the stored signatures are examined again.
func (j *Job) Recorded(ctx context.Context, release cache.Release) (verify.Evidence, error) {
	hasKeyless := slices.ContainsFunc(release.Signers, verify.Identity.IsKeyless)
	rootChanged := hasKeyless && j.root.File != "" && j.root.Digest() != release.Root
	hasUnnamedKey := slices.Contains(release.Stated, verify.Identity{}) && len(release.PossibleKeys) == 0
	if !rootChanged && !hasUnnamedKey {
		return release.Evidence(), nil
	}

	var candidates []verify.Signer
	if rootChanged {
		candidates = verify.Signers(release.Signers)
	}
	stored := cacheFirst{nothing{}, j.Cache}
	s := &search{release.Digest, []step{knownStep(ctx, stored, release.Signatures)}}
	examined := s.examineAll(candidates, j.trustRoot)
	release.PossibleKeys = examined.PossibleKeys()
	if !rootChanged {
		return release.Evidence(), nil
	}

	release.Signers = slices.DeleteFunc(slices.Clone(release.Signers), func(id verify.Identity) bool {
		stillHolds := func(s verify.Statement) bool { return s.Verified && s.Signer == id }
		return id.IsKeyless() && !slices.ContainsFunc(examined.Signatures(), stillHolds)
	})
	if len(release.Signers) == 0 {
		return release.Evidence(), fault.Advise(
			fault.New(fault.Untrusted, "it was verified under another trust root, and does not hold under %s",
				j.root.File),
			"pull it again")
	}
	return release.Evidence(), nil
}

// RecallLocked is [Job.Recall] for a release that the checkout's approved lock pins.
func (j *Job) RecallLocked(ctx context.Context, entry cache.Entry) (*Located, *artifact.Tree, error) {
	found, tree, err := j.Recall(ctx, entry)
	if err != nil {
		return nil, nil, err
	}
	found.Source = FromProject
	if grant := j.Approval.Data[ref.Canonical(entry.Repository)]; grant.Covers(found.Signers) {
		found.DataKey = grant.Key
	}
	return found, tree, nil
}

// DataDir is the persistent folder of a plugin's MCP servers. It is not created.
func (m Machine) DataDir(found *Located) (string, error) {
	return m.Settings.DataDir(cmp.Or(found.DataKey, found.Repository, found.Root))
}
