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
	return first != nil && second != nil && first.LessThan(second)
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
func Within(version, within string) bool {
	if within == "" {
		return true
	}
	constraint, err := semver.NewConstraint(within)
	parsed := parseVersion(version)
	return err == nil && parsed != nil && constraint.Check(parsed)
}

// Versions gives the version tags within a range, highest first. An empty range holds all.
func Versions(tags []string, within string) []string {
	constraint, err := semver.NewConstraint(within)
	if within != "" && err != nil {
		return nil
	}
	type candidate struct {
		tag     string
		version *semver.Version
	}
	var found []candidate
	for _, tag := range tags {
		version := parseTag(tag)
		if version != nil && (within == "" || constraint.Check(version)) {
			found = append(found, candidate{tag, version})
		}
	}
	// Of equal versions the longer tag comes first, since 1.2.0 is fixed and 1.2 may move.
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(b.version.Compare(a.version), len(b.tag)-len(a.tag), cmp.Compare(a.tag, b.tag))
	})
	sorted := make([]string, len(found))
	for i, f := range found {
		sorted[i] = f.tag
	}
	return sorted
}

// Candidates gives the tags that could answer a range, best first. With no range those are the
// stable versions from the highest down, then latest, then the prereleases.
func Candidates(tags []string, within string) []string {
	versions := Versions(tags, within)
	if within != "" {
		return versions
	}
	var stable, prereleases []string
	for _, tag := range versions {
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
// decides only if the release states none, or if it is an image, whose tags are not its plugin's versions.
func Rank(tag, version string) string {
	if IsVersion(version) && Agrees(tag, version) {
		return version
	}
	if IsVersionTag(tag) {
		return strings.TrimPrefix(tag, "v")
	}
	return ""
}
