package publish

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/release"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/verify"
)

// A subject is something that someone else may have published, and that is about to be signed or built upon.
type subject struct {
	tag    string
	labels release.Labels
	// isImage is set for a container image, whose repository is not named after its plugin.
	isImage  bool
	evidence verify.Evidence
}

// vet refuses to vouch for a release that is denied, or that seems to have been put in another's place.
// Naming a digest says which release is meant, and is the way to sign again after a key was denied.
func vet(request release.Request, s subject) error {
	if err := request.Demand.Screen(s.evidence.Digests...); err != nil {
		return err
	}
	err := vetTag(s)
	if err == nil && request.Ref.Digest == "" {
		err = vetOrigin(request, s)
	}
	if errors.Is(err, fault.Untrusted) {
		return fault.Advise(err, "to vouch for that very release, look at it and name it by digest: %s",
			text.Word(request.Ref.At(s.evidence.Digests[0]).String()))
	}
	return err
}

func vetTag(s subject) error {
	if !s.labels.AgreeWith(s.tag) {
		return fault.New(fault.Untrusted, "tag %s holds version %q, so the tag was moved",
			s.tag, cmp.Or(s.labels.Version, s.labels.ImageTag))
	}
	return nil
}

// vetOrigin lets what is unverified count against a release, and only what is verified count for it.
func vetOrigin(request release.Request, s subject) error {
	verdict, err := request.Demand.Decide(release.Discount(request, s.tag, s.labels, s.evidence))
	if err != nil || len(verdict.Accepted) > 0 {
		return err
	}
	if !isNamedRightly(request, s) {
		return fault.New(fault.Untrusted, "it holds the plugin %q, which is not what is expected there", s.labels.Name)
	}
	var elsewhere []verify.Claim
	signatures := s.evidence.Signatures()
	isUnverified := func(other verify.Statement) bool { return !other.Verified }
	// Anyone can write an unverified statement, so it is heard only where none is verified.
	if verified := slices.DeleteFunc(slices.Clone(signatures), isUnverified); len(verified) > 0 {
		signatures = verified
	}
	for _, other := range signatures {
		if other.Claim.Repository == "" {
			continue
		}
		if release.CheckClaim(request, s.tag, s.labels, other.Claim) == nil {
			return nil
		}
		elsewhere = append(elsewhere, other.Claim)
	}
	if len(elsewhere) > 0 {
		signedAs := strings.TrimSpace(elsewhere[0].Repository + " " + elsewhere[0].Version)
		return fault.New(fault.Untrusted, "it was signed as %.200q, so it may have been put in another's place",
			signedAs)
	}
	return nil
}

func isNamedRightly(request release.Request, s subject) bool {
	switch {
	case s.labels.Name == "":
		return true
	case request.Name != "":
		return s.labels.Name == request.Name
	}
	return s.isImage || request.Ref.Repository == "" || strings.EqualFold(s.labels.Name, request.Ref.Base())
}
