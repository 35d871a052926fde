package release

import (
	"errors"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// checkNotOlder refuses to let a range or a moving tag go back. Going back from a denied release is what the denial asks for.
func checkNotOlder(request Request, d digest.Digest, rank string) error {
	if request.AllowDowngrade || request.Ref.Digest != "" || d == request.Locked {
		return nil
	}
	var highest string
	for _, earlier := range precedents(request, rank) {
		isUnknown := earlier.tag == "" && earlier.Version == "" && earlier.Digest != d
		isNewer := ref.Older(rank, earlier.Version)
		if (!isUnknown && !isNewer) || wasDenied(request, earlier.Digest) {
			continue
		}
		if isUnknown {
			return fault.Advise(
				fault.New(fault.Untrusted, "the cache's record of what was pulled is damaged, so this may be a step back"),
				"to accept it, add --allow-downgrade")
		}
		highest = ref.Highest(highest, earlier.Version)
	}
	if highest == "" {
		return nil
	}
	return fault.Advise(
		fault.New(fault.Untrusted, "it is now version %s, which is older than %s, pulled before", text.Line(rank), text.Line(highest)),
		"if that release was withdrawn, add --allow-downgrade")
}

// A precedent is a release that was pulled before, under a tag that is known unless the record was damaged.
type precedent struct {
	tag string
	cache.Tag
}

// precedents gives the earlier releases that the same request could have chosen.
func precedents(request Request, rank string) []precedent {
	history := request.history()
	asked := request.Ref.Tag
	if remembered, known := history.Tags[asked]; known || ref.TagVersion(asked) != "" {
		return []precedent{{asked, remembered}}
	}
	var all []precedent
	for _, salvaged := range history.Salvaged {
		if salvaged.Version == "" || couldChoose(request.Ref, salvaged.Version, rank) {
			all = append(all, precedent{"", salvaged})
		}
	}
	if asked != "" {
		return all
	}
	for tag, remembered := range history.Tags {
		remembered.Version = ref.Rank(tag, remembered.Version)
		isCandidate := ref.IsVersionTag(tag) || tag == ref.Latest
		if isCandidate && couldChoose(request.Ref, remembered.Version, rank) {
			all = append(all, precedent{tag, remembered})
		}
	}
	return all
}

// couldChoose reports whether a request that now gives rank would have preferred that version, were it higher.
func couldChoose(r ref.Reference, version, rank string) bool {
	// Having tried a prerelease does not block the stable release.
	prefersStable := r.IsBare() && ref.IsPrerelease(version) && !ref.IsPrerelease(rank)
	return ref.Within(version, r.Range) && !prefersStable
}

// wasDenied goes by what was recorded of a release, and never by what its source says now.
func wasDenied(request Request, d digest.Digest) bool {
	release, cached := request.history().Release(d)
	if !cached {
		release.Digest = d
	}
	_, err := request.Demand.OrUnsigned().Decide(release.Evidence())
	return errors.Is(err, verify.ErrDenied)
}
