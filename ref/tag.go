package ref

import (
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"

	"github.com/plugship/plugship/internal/lazy"
)

// Latest is the tag of a plugin that has no version.
const Latest = "latest"

// CheckTag says why a registry would refuse a tag.
func CheckTag(tag string) error {
	if (registry.Reference{Reference: tag}).ValidateReferenceAsTag() != nil {
		return fmt.Errorf("%.150q is not a tag, which has up to 128 letters, digits, dots, dashes and underscores", tag)
	}
	return nil
}

// ReferrersTag lists what is attached to a digest, in a registry that has no API for that.
func ReferrersTag(subject digest.Digest) string { return "sha256-" + subject.Encoded() }

// ReferrerTag is one referrer's own tag in such a registry. No two writers share one, so none is overwritten.
func ReferrerTag(subject, referrer digest.Digest) string {
	return fmt.Sprintf("%s.%.32s", ReferrersTag(subject), referrer.Encoded())
}

var referrerTag = lazy.Regexp(`^sha256-([0-9a-f]{64})\.[0-9a-f]{32}$`)

// SubjectOf gives the digest that a [ReferrerTag] is attached to. For any other tag it is empty.
func SubjectOf(tag string) digest.Digest {
	parts := referrerTag().FindStringSubmatch(tag)
	if parts == nil {
		return ""
	}
	return digest.NewDigestFromEncoded(digest.SHA256, parts[1])
}

// SignatureTag holds a digest's signatures in cosign's older form.
func SignatureTag(subject digest.Digest) string { return ReferrersTag(subject) + ".sig" }

// LegacyTags hold a digest's signatures, attestations and bill of materials in cosign's older form.
func LegacyTags(subject digest.Digest) []string {
	return []string{ReferrersTag(subject) + ".att", ReferrersTag(subject) + ".sbom", SignatureTag(subject)}
}

var attachmentTag = lazy.Regexp(`^sha256-[0-9a-f]{64}(\.\w+)?$`)

// IsAttachmentTag reports a tag that holds signatures or referrers, and no release.
func IsAttachmentTag(tag string) bool {
	return strings.HasPrefix(tag, "sha256-") && attachmentTag().MatchString(tag)
}
