package ref

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/plugship/plugship/internal/lazy"
)

var (
	fullTag  = lazy.Regexp(`^v?\d+\.\d+\.\d+([-_+].+)?$`)
	minorTag = lazy.Regexp(`^v?\d+\.\d+$`)
)

// VersionTag is the tag for a version: a + becomes _, which tags allow.
func VersionTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// plain is how a version and a tag are compared as text.
func plain(versionOrTag string) string { return strings.TrimPrefix(VersionTag(versionOrTag), "v") }

// parseVersion is nil for text that is no version. It takes 2025.01.05 too, which strict SemVer does not.
func parseVersion(s string) *semver.Version {
	version, _ := semver.NewVersion(strings.Replace(s, "_", "+", 1))
	return version
}

// parseTag reads a version tag, where 1.2 counts as 1.2.0. It is nil for any other.
func parseTag(tag string) *semver.Version {
	if !fullTag().MatchString(tag) && !minorTag().MatchString(tag) {
		return nil
	}
	return parseVersion(tag)
}

// IsVersion reports text that can be ordered among versions.
func IsVersion(s string) bool { return parseVersion(s) != nil }

// IsVersionTag reports a tag that a range can choose, such as 1.2.3, v1.2.3-rc.1 or 1.2.
func IsVersionTag(tag string) bool { return parseTag(tag) != nil }

// IsRange reports a range of versions, such as ^1.2, or a single one.
func IsRange(s string) bool {
	_, err := semver.NewConstraint(s)
	return s != "" && err == nil
}

// TagVersion is the version that a full version tag stands for. For any other tag, 1.2 too, it is empty.
func TagVersion(tag string) string {
	if !fullTag().MatchString(tag) || !IsVersion(tag) {
		return ""
	}
	return strings.Replace(strings.TrimPrefix(tag, "v"), "_", "+", 1)
}

// SameVersion reports two spellings of one version, such as 1.2.3+b and the tag v1.2.3_b.
func SameVersion(a, b string) bool { return a != "" && plain(a) == plain(b) }

// IsFixed reports a tag that may never move from a release of one version to a release of another
// or the same. That is a full version, or all of a version that is written otherwise, such as 1.0.
func IsFixed(tag, from, to string) bool {
	return TagVersion(tag) != "" || (from == to && SameVersion(to, tag))
}

// IsPrerelease reports a version such as 2.0.0-rc.1.
func IsPrerelease(version string) bool {
	parsed := parseVersion(version)
	return parsed != nil && parsed.Prerelease() != ""
}

// Agrees reports whether a release of that version may carry the tag. Any may carry
// a tag that is no version, and one without a version may carry any.
func Agrees(tag, version string) bool {
	wanted, has := plain(tag), plain(version)
	switch {
	case version == "" || wanted == has:
		return true
	case minorTag().MatchString(tag):
		return strings.HasPrefix(has, wanted+".")
	case TagVersion(tag) != "":
		// 1.2.3 may stand for 1.2.3+build, and 1.2.0 for 1.2.
		return strings.HasPrefix(has, wanted+"_") || wanted == has+".0" || wanted == has+".0.0"
	}
	return true
}

// Older reports whether version a precedes b. Text that is no version precedes nothing.
func Older(a, b string) bool {
	first, second := parseVersion(a), parseVersion(b)
	return first != nil && second != nil && compareVersions(first, second) < 0
}

// Highest gives the highest of the versions, or "" if none is one.
func Highest(versions ...string) string {
	var highest string
	for _, version := range versions {
		isFirst := highest == "" && IsVersion(version)
		if isFirst || Older(highest, version) {
			highest = version
		}
	}
	return highest
}

// Within reports whether a version is in a range. An empty range holds everything.
// Any other holds a prerelease only if it mentions one.
func Within(version, within string) bool { return check(version, within, false) }

// Covers is [Within] that takes prereleases like any other version, as a denial has to.
func Covers(version, within string) bool { return check(version, within, true) }

func check(version, within string, prereleases bool) bool {
	if within == "" {
		return true
	}
	constraint, err := parseRange(within)
	parsed := parseVersion(version)
	if err != nil || parsed == nil {
		return false
	}
	constraint.IncludePrerelease = prereleases
	return constraint.holds(parsed)
}

// IsMinorTag reports a tag such as 1.2, which may hold any version that starts that way.
func IsMinorTag(tag string) bool { return minorTag().MatchString(tag) }

// Undecided gives the tags such as 1.2 that may hold a better answer to a range than any full version tag does.
func Undecided(tags []string, within string) []string {
	minor := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !IsMinorTag(tag) })
	if len(minor) == 0 {
		return nil
	}
	var best string
	if full := Candidates(slices.DeleteFunc(slices.Clone(tags), IsMinorTag), within, nil); len(full) > 0 {
		best = full[0]
	}
	return slices.DeleteFunc(Versions(minor, ""), func(tag string) bool {
		lowest, highest := tag+".0", tag+".999999999"
		// A range that takes neither end takes something between them only if one of its bounds lies there.
		mayBeWithin := Within(lowest, within) || Within(highest, within) || strings.Contains(within, plain(tag)+".")
		isBeaten := Older(highest, best) && !IsPrerelease(best)
		return !mayBeWithin || isBeaten
	})
}

// Versions gives the version tags within a range, highest first. An empty range holds all.
func Versions(tags []string, within string) []string { return versions(tags, within, nil) }

func versions(tags []string, within string, held map[string]string) []string {
	constraint, err := parseRange(within)
	if within != "" && err != nil {
		return nil
	}
	isWithin := func(version *semver.Version) bool {
		return version != nil && (within == "" || constraint.holds(version))
	}
	type candidate struct {
		tag     string
		version *semver.Version
	}
	var found []candidate
	for _, tag := range tags {
		if holds, isKnown := held[tag]; isKnown && isWithin(parseVersion(Rank(tag, holds))) {
			found = append(found, candidate{tag, parseVersion(Rank(tag, holds))})
		} else if version := parseTag(tag); isWithin(version) {
			found = append(found, candidate{tag, version})
		}
	}
	// Of equal versions the longer tag comes first, since 1.2.0 is fixed and 1.2 may move.
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(compareVersions(b.version, a.version), len(b.tag)-len(a.tag), cmp.Compare(a.tag, b.tag))
	})
	sorted := make([]string, len(found))
	for i, f := range found {
		sorted[i] = f.tag
	}
	return sorted
}

// Candidates gives the tags that could answer a range, best first. With no range those are the stable versions from
// the highest down, then latest, then the prereleases. Held has the versions that the [Undecided] tags hold, if known.
func Candidates(tags []string, within string, held map[string]string) []string {
	ordered := versions(tags, within, held)
	if within != "" {
		return ordered
	}
	var stable, prereleases []string
	for _, tag := range ordered {
		if IsPrerelease(tag) {
			prereleases = append(prereleases, tag)
		} else {
			stable = append(stable, tag)
		}
	}
	if slices.Contains(tags, Latest) {
		stable = append(stable, Latest)
	}
	return append(stable, prereleases...)
}

// Rank is the version by which ranges and the downgrade check place a release that was accepted under
// a tag. It is the release's own, since a tag such as 1.2 or latest can be put on any. The tag
// decides only the revision, which a signature has to bear out, or if the release states no
// version, or if it is an image, whose tags are not its plugin's versions.
func Rank(tag, version string) string {
	if IsRevised(tag, version) {
		return TagVersion(tag)
	}
	if IsVersion(version) && Agrees(tag, version) {
		return version
	}
	if IsVersionTag(tag) {
		return strings.TrimPrefix(tag, "v")
	}
	return ""
}
