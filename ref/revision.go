package ref

import (
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// A revision is other content under a version that its author did not change. It adds a number
// to the version's build suffix: 1.2.0+2 follows 1.2.0, and 1.2.0+linux.2 follows 1.2.0+linux.

// longestRevision keeps a date or an abbreviated commit from being taken for a revision's number.
const longestRevision = 6

func revisionNumber(s string) (int, bool) {
	n, err := strconv.ParseUint(s, 10, 32)
	return int(n), err == nil && len(s) <= longestRevision
}

// revisionsOf gives the numbers in a version's build suffix.
func revisionsOf(version *semver.Version) (numbers []int) {
	for part := range strings.SplitSeq(version.Metadata(), ".") {
		if n, isNumber := revisionNumber(part); isNumber {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// compareVersions is SemVer's order, and among equal versions that of their revisions.
func compareVersions(a, b *semver.Version) int {
	if order := a.Compare(b); order != 0 {
		return order
	}
	return slices.Compare(revisionsOf(a), revisionsOf(b))
}

// Revised gives a full version at a revision. The first is the version itself.
func Revised(version string, revision int) string {
	switch {
	case revision <= 1:
		return version
	case strings.Contains(version, "+"):
		return version + "." + strconv.Itoa(revision)
	}
	return version + "+" + strconv.Itoa(revision)
}

// Revision says which revision of a version a tag or another version is: 1 for that very version, and 0 for none.
func Revision(tagOrVersion, version string) int {
	full, base := TagVersion(tagOrVersion), FullVersion(version)
	if full == "" || base == "" {
		return 0
	}
	if full == base {
		return 1
	}
	n, isNumber := revisionNumber(full[strings.LastIndexAny(full, "+.")+1:])
	if !isNumber || Revised(base, n) != full {
		return 0
	}
	return n
}

// IsRevised reports a tag or a version that is a later revision of a version.
func IsRevised(tagOrVersion, version string) bool { return Revision(tagOrVersion, version) > 1 }

// FullVersion spells a version with three numbers and no v, so that 1.2 is 1.2.0. It is empty for what is no version.
func FullVersion(version string) string {
	for _, padding := range []string{"", ".0", ".0.0"} {
		if full := TagVersion(version + padding); full != "" {
			return full
		}
	}
	return ""
}

// A constraint is a range that also knows revisions.
type constraint struct {
	*semver.Constraints
	// only is set if the range is one revision, such as 1.2.0+2. SemVer would let that stand for all of them.
	only *semver.Version
}

func parseRange(within string) (constraint, error) {
	parsed, err := semver.NewConstraint(within)
	c := constraint{Constraints: parsed}
	if exact := parseVersion(TagVersion(within)); exact != nil && revisionsOf(exact) != nil {
		c.only = exact
	}
	return c, err
}

func (c constraint) holds(version *semver.Version) bool {
	return c.Check(version) && (c.only == nil || compareVersions(c.only, version) == 0)
}
