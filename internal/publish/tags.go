package publish

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/ref"
)

// chooseTags gives a push's tags, the version first. A plugin with no version takes that of its first version tag.
// If the first tag is a revision of the version, the release is that revision.
func chooseTags(to ref.Reference, version string, more []string) (tags []string, _ string, err error) {
	asked := slices.Concat([]string{cmp.Or(to.Tag, version, ref.Latest)}, more)
	for _, tag := range asked {
		version = cmp.Or(version, ref.TagVersion(ref.VersionTag(tag)))
	}
	if ref.IsRevised(asked[0], version) {
		version = ref.TagVersion(asked[0])
	}
	for _, tag := range asked {
		tag = ref.VersionTag(tag)
		if err := checkTag(tag); err != nil {
			return nil, "", fault.New(fault.Usage, "%s: %w; name another", to, err)
		}
		if !ref.Agrees(tag, version) {
			return nil, "", fmt.Errorf("%s: tag %s does not agree with the plugin's version, %q; "+
				"change the version in its manifest, or leave the tag out", to.Name(), tag, version)
		}
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags, version, nil
}

func checkTag(tag string) error {
	if ref.IsAttachmentTag(tag) {
		return errors.New("tags named sha256-… hold signatures")
	}
	return ref.CheckTag(tag)
}

// A tagState is one of a push's tags, with what it holds now, or nil.
type tagState struct {
	tag  string
	held *artifact.Manifest
}

func (s tagState) digest() digest.Digest {
	if s.held == nil {
		return ""
	}
	return s.held.Digest
}

// isFixed reports a tag that may not move to a release of that version, or will not move away from it.
func (s tagState) isFixed(version string) bool {
	if s.held == nil {
		return ref.IsFixed(s.tag, version, version)
	}
	return ref.IsFixed(s.tag, s.held.Annotations[oci.AnnotationVersion], version)
}

// counterpart gives the manifest that is published as this release already, if it is not the one that was packed.
func counterpart(states []tagState, version string, packed digest.Digest) *artifact.Manifest {
	// A fixed tag cannot move, so what it holds comes before what the first tag holds.
	at := slices.IndexFunc(states, func(s tagState) bool { return s.held != nil && s.isFixed(version) })
	held := states[max(at, 0)].held
	if held == nil || held.Digest == packed {
		return nil
	}
	return held
}

// A tagPlan is how the tags get to a release.
type tagPlan struct {
	names    []Name
	replaced []digest.Digest
	stored   bool // some tag holds the release already
}

// planTags refuses to move a version, unless that is forced.
func planTags(to ref.Reference, states []tagState, version string, d digest.Digest, force bool) (tagPlan, error) {
	var plan tagPlan
	for _, s := range states {
		if s.digest() == d {
			plan.stored = true
			continue
		}
		if s.held != nil && s.isFixed(version) && !force {
			return plan, fault.Advise(
				fault.New(fault.Conflict, "%s is already published with other content, and a version never changes",
					to.Tagged(s.tag)),
				"raise the version, or replace it with --force")
		}
		if s.held != nil {
			plan.replaced = append(plan.replaced, s.held.Digest)
		}
		// A moving tag goes to whoever comes last, but a version must not be written over a rival's.
		plan.names = append(plan.names, Name{Name: s.tag, Guarded: s.isFixed(version), From: s.digest()})
	}
	// Versions go first, so that a push which loses one moves no other tag.
	slices.SortStableFunc(plan.names, func(a, b Name) int { return cmp.Compare(orderOf(a), orderOf(b)) })
	return plan, nil
}

func orderOf(name Name) int {
	if name.Guarded {
		return 0
	}
	return 1
}
