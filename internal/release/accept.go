package release

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
	"github.com/plugship/plugship/verify"
)

// Labels say which plugin a release is. Its digest covers them, and so does any signature.
type Labels struct {
	// Known is false for another tool's artifact, until it is unpacked.
	Known bool
	// Name and Version are empty if the plugin states none.
	Name, Version string
	// ImageTag is the tag that a container image had when the plugin was attached to it.
	ImageTag string
}

// version is what ranges go by. An image is chosen by its own version, which need not be its plugin's.
func (l Labels) version() string {
	if ref.IsVersionTag(l.ImageTag) {
		return l.ImageTag
	}
	return l.Version
}

// AgreeWith reports whether a release with these labels may carry the tag.
func (l Labels) AgreeWith(tag string) bool {
	if l.Version == "" {
		return !l.isOtherImageThan(tag)
	}
	isImagesOwn := tag == l.ImageTag || (ref.IsVersionTag(l.ImageTag) && ref.Agrees(tag, l.ImageTag))
	return isImagesOwn || ref.Agrees(tag, l.Version) || ref.IsRevised(tag, l.Version)
}

// isOtherImageThan reports a version tag that the image's own version contradicts.
// A tag that is no version agrees with any.
func (l Labels) isOtherImageThan(tag string) bool {
	return !ref.Agrees(tag, l.ImageTag) && !ref.Agrees(l.ImageTag, tag)
}

// rank places a release that was found under a tag, and signed as some version or none.
func (l Labels) rank(tag, signedAs string) string {
	return ref.Rank(tag, cmp.Or(l.revision(tag, signedAs), l.version(), signedAs))
}

// revision is the version with its number, if the release is a later revision. The digest covers only the
// files, so a full tag gives that number and, failing one, a signature.
func (l Labels) revision(tag, signedAs string) string {
	stated := cmp.Or(ref.TagVersion(tag), signedAs)
	if ref.IsRevised(stated, l.Version) {
		return stated
	}
	return ""
}

// VersionUnder is the plugin's version, with any revision, for a release that was found under a tag and signed so.
func (l Labels) VersionUnder(tag, signedAs string) string {
	return cmp.Or(l.revision(tag, signedAs), l.Version, ref.TagVersion(tag), signedAs)
}

// Accepted is why a release was accepted, and as what.
type Accepted struct {
	verify.Verdict
	// Rank is its place among the repository's versions. It is empty if nothing says.
	Rank string
	// SignedAs is the highest version that its trusted signers gave it, if any did.
	SignedAs string
}

// errOtherVersion marks a genuine release that a tag such as 1.2 led to, and that the request does not want.
var errOtherVersion = errors.New("is not the version that was asked for")

// Accept decides whether a release that was found under a tag answers a request.
// Tags are the registry's to move, so they only ever narrow what is accepted.
func Accept(request Request, tag string, labels Labels, evidence verify.Evidence) (Accepted, error) {
	// A release that is not wanted is passed over, whoever signed it.
	if err := checkWanted(request.Ref, tag, labels, labels.rank(tag, "")); err != nil {
		return Accepted{}, err
	}
	verdict, err := request.Demand.Decide(Discount(request, tag, labels, evidence))
	if err != nil {
		return Accepted{}, err
	}
	signedAs := signedVersion(request.Demand.Vouched(verdict.Accepted))
	accepted := Accepted{Verdict: verdict, Rank: labels.rank(tag, signedAs), SignedAs: signedAs}
	if !labels.Known {
		return accepted, nil
	}
	if labels.Name != "" && request.Name != "" && labels.Name != request.Name {
		return Accepted{}, fault.New(fault.Untrusted, "it holds the plugin %q, and %q is expected",
			labels.Name, request.Name)
	}
	if !labels.AgreeWith(tag) {
		return Accepted{}, fault.New(fault.Untrusted,
			"tag %s holds version %q, so the tag was moved; tell its publisher",
			tag, cmp.Or(labels.Version, labels.ImageTag))
	}
	if err := checkWanted(request.Ref, tag, labels, accepted.Rank); err != nil {
		return Accepted{}, err
	}
	if err := checkNotOlder(request, evidence.Digests[0], accepted.Rank); err != nil {
		return Accepted{}, err
	}
	return accepted, nil
}

// signedVersion is the highest version that the signatures state.
func signedVersion(signatures []verify.Statement) string {
	var versions []string
	for _, s := range signatures {
		versions = append(versions, s.Claim.Version)
	}
	return ref.Highest(versions...)
}

// checkWanted holds a release's own version against the range or, with none, against the wish for a stable one.
func checkWanted(r ref.Reference, tag string, labels Labels, rank string) error {
	if r.IsExact() {
		return nil
	}
	if labels.isOtherImageThan(tag) {
		return fault.New(fault.Untrusted, "tag %s holds the image %s, which %w", tag, labels.ImageTag, errOtherVersion)
	}
	passesForStable := ref.IsVersionTag(tag) && !ref.IsPrerelease(tag) && ref.IsPrerelease(rank)
	if ref.Within(rank, r.Range) && !passesForStable {
		return nil
	}
	return fault.New(fault.Untrusted, "tag %s holds version %s, which %w", tag, text.Line(rank), errOtherVersion)
}

// Discount marks the signatures that were made for some other plugin or version, so that they do not count.
// That keeps a registry from passing off one genuine release as another.
func Discount(request Request, tag string, labels Labels, evidence verify.Evidence) verify.Evidence {
	evidence.Statements = slices.Clone(evidence.Statements)
	for i, s := range evidence.Statements {
		if s.Verified && s.IsSignature() {
			evidence.Statements[i].Err = CheckClaim(request, tag, labels, s.Claim)
		}
	}
	return evidence
}

// CheckClaim says why what a signature states does not answer the request.
func CheckClaim(request Request, tag string, labels Labels, claim verify.Claim) error {
	// A plugin with no version of its own is tied to its tag by the signature alone.
	isOtherVersion := labels.Version == "" && tag != labels.ImageTag && !ref.Agrees(tag, claim.Version)
	if isOtherVersion || isOtherRevision(tag, labels, claim) {
		return fmt.Errorf("it is for version %q, not for tag %s", claim.Version, tag)
	}
	if !labels.Known || nameFits(request, labels.Name, claim.Repository) {
		return nil
	}
	signedAs := cmp.Or(labels.Name, path.Base(claim.Repository))
	if labels.Name == "" && claim.Repository == "" {
		return fmt.Errorf("neither it nor the plugin says which plugin that is; if you expect it there, add --name %s",
			text.Word(request.Ref.Base()))
	}
	return fmt.Errorf(
		"it is for the plugin %q, which is not what %s names; if you expect that plugin there, add --name %s",
		signedAs, request.Ref.Name(), text.Word(signedAs))
}

// isOtherRevision ties a revision to its tag. Another tool's signature states no version, and the tag is all there is.
func isOtherRevision(tag string, labels Labels, claim verify.Claim) bool {
	version := cmp.Or(labels.Version, ref.TagVersion(tag))
	ofTag := ref.Revision(tag, version)
	ofClaim := ref.Revision(ref.FullVersion(claim.Version), version)
	return ofTag > 0 && claim.Version != "" && max(ofTag, ofClaim) > 1 && ofTag != ofClaim
}

// nameFits compares only the last element of a repository, since a mirror changes the start.
func nameFits(request Request, declared, signedRepository string) bool {
	signedAs := path.Base(signedRepository)
	switch {
	case request.Ref.Repository != "" && signedAs == request.Ref.Base():
		return true
	case request.Name == "":
		// A layout that has no repositories promises no name.
		return request.Ref.Repository == "" || strings.EqualFold(declared, request.Ref.Base())
	case declared != "":
		return true // Accept holds it against the name that is expected.
	}
	// Some tools sign no repository. Then nothing that is signed contradicts the name that is expected.
	return signedRepository == "" || strings.EqualFold(signedAs, request.Name)
}
