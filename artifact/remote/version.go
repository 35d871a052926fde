package remote

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/internal/lazy"
)

// Latest is the tag of a plugin that has no version.
const Latest = "latest"

var minorTag = lazy.Regexp(`^v?\d+\.\d+$`)

// VersionTag is the tag for a version: a + becomes _, which tags allow.
func VersionTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

var fullTag = lazy.Regexp(`^v?\d+\.\d+\.\d+([-_+].+)?$`)

// parseVersion is nil for text that is no version. It takes 2025.01.05 too, which strict SemVer does not.
func parseVersion(s string) *semver.Version {
	version, _ := semver.NewVersion(strings.Replace(s, "_", "+", 1))
	return version
}

// fullVersion reads a tag such as 1.2.3, v1.2.3-rc.1 or 1.2.3_build, and is nil for any other.
func fullVersion(tag string) *semver.Version {
	if !fullTag().MatchString(tag) {
		return nil
	}
	return parseVersion(tag)
}

// TagVersion is the version that a full version tag stands for. For any other tag it is empty.
func TagVersion(tag string) string {
	if fullVersion(tag) == nil {
		return ""
	}
	return strings.Replace(strings.TrimPrefix(tag, "v"), "_", "+", 1)
}

// IsFixed reports a tag that may not move from a release of one version to one of another or the
// same: a full version, or all of a version that is written otherwise, such as 1.0.
func IsFixed(tag, from, to string) bool {
	return fullVersion(tag) != nil || from != "" && from == to && strings.TrimPrefix(tag, "v") == strings.TrimPrefix(VersionTag(to), "v")
}

// IsPrerelease reports a version such as 2.0.0-rc.1.
func IsPrerelease(version string) bool {
	parsed := parseVersion(version)
	return parsed != nil && parsed.Prerelease() != ""
}

// Agrees reports whether a release of that version may carry the tag. Any may carry
// a tag that is no version, and one without a version may carry any.
func Agrees(tag, version string) bool {
	wanted, has := strings.TrimPrefix(tag, "v"), strings.TrimPrefix(VersionTag(version), "v")
	switch {
	case version == "" || wanted == has:
		return true
	case minorTag().MatchString(tag):
		return strings.HasPrefix(has, wanted+".")
	case fullVersion(tag) != nil:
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

// tagged reads a version tag, where 1.2 counts as 1.2.0.
func tagged(tag string) *semver.Version {
	if minorTag().MatchString(tag) {
		return fullVersion(tag + ".0")
	}
	return fullVersion(tag)
}

// Versions gives the version tags within a range, highest first. An empty range holds all.
func Versions(tags []string, within string) []string {
	type candidate struct {
		tag     string
		version *semver.Version
	}
	var found []candidate
	constraint, err := semver.NewConstraint(within)
	for _, tag := range tags {
		if version := tagged(tag); version != nil && (within == "" || err == nil && constraint.Check(version)) {
			found = append(found, candidate{tag, version})
		}
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(b.version.Compare(a.version), len(b.tag)-len(a.tag), cmp.Compare(a.tag, b.tag))
	})
	sorted := make([]string, len(found))
	for i, f := range found {
		sorted[i] = f.tag
	}
	return sorted
}

// Choose picks the highest version in a range. With no range it takes the highest
// stable version, else latest, else the highest prerelease. It is empty if nothing fits.
func Choose(tags []string, within string) string {
	versions := Versions(tags, within)
	if within == "" {
		if stable := slices.IndexFunc(versions, func(tag string) bool { return !IsPrerelease(tag) }); stable >= 0 {
			return versions[stable]
		} else if slices.Contains(tags, Latest) {
			return Latest
		}
	}
	if len(versions) == 0 {
		return ""
	}
	return versions[0]
}

// referrersTag lists a digest's referrers where the registry has no API for that.
func referrersTag(subject digest.Digest) string { return "sha256-" + subject.Encoded() }

// SignatureTag holds a digest's signatures in cosign's older form.
func SignatureTag(subject digest.Digest) string { return referrersTag(subject) + ".sig" }

var attachmentTag = lazy.Regexp(`^sha256-[0-9a-f]{64}(\.\w+)?$`)

// IsAttachmentTag reports a tag that holds signatures or referrers, and no release.
func IsAttachmentTag(tag string) bool { return attachmentTag().MatchString(tag) }
