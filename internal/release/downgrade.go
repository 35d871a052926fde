package release

import (
	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

// checkNotOlder refuses to let a range or a moving tag go back. Going back from a
// denied release is what the denial asks for.
func checkNotOlder(request Request, d digest.Digest, rank string) error {
	if request.AllowDowngrade || request.Ref.Digest != "" || d == request.Locked {
		return nil
	}
	var highest string
	for _, earlier := range precedents(request, rank) {
		isUnknown := earlier.Name == "" && earlier.Version == "" && earlier.Digest != d
		isNewer := ref.Older(rank, rankOf(earlier))
		if (!isUnknown && !isNewer) || wasDenied(request, earlier.Digest) {
			continue
		}
		if isUnknown {
			return fault.Advise(
				fault.New(fault.Untrusted,
					"the cache's record of what was pulled is damaged, so this may be a step back"),
				"to accept it, add --allow-downgrade")
		}
		highest = ref.Highest(highest, rankOf(earlier))
	}
	if highest == "" {
		return nil
	}
	return fault.Advise(
		fault.New(fault.Untrusted, "it is now version %s, which is older than %s, pulled before",
			text.Line(rank), text.Line(highest)),
		"if that release was withdrawn, add --allow-downgrade")
}

// precedents gives the earlier releases that the same request could have chosen.
// One that was salvaged from a damaged record has no tag.
func precedents(request Request, rank string) []cache.Held {
	history := request.history()
	asked := request.Ref.Tag
	var all []cache.Held
	for _, held := range history.Held() {
		isCandidate := asked == "" && (ref.IsVersionTag(held.Name) || held.Name == ref.Latest)
		if held.Name == asked || (isCandidate && couldChoose(request.Ref, rankOf(held), rank)) {
			all = append(all, held)
		}
	}
	if _, isKnown := history.Tags[asked]; isKnown || ref.TagVersion(asked) != "" {
		return all
	}
	for _, salvaged := range history.Salvaged {
		if salvaged.Version == "" || couldChoose(request.Ref, salvaged.Version, rank) {
			all = append(all, cache.Held{Tag: salvaged})
		}
	}
	return all
}

func rankOf(held cache.Held) string { return ref.Rank(held.Name, held.Version) }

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
	return request.Demand.Withdraws(release.Evidence())
}
