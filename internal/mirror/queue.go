package mirror

import (
	"context"
	"fmt"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/ref"
)

// A queue is the releases that would land under one name. They go one after another, so each
// meets what the one before it left there, and one that is refused leaves the name free.
type queue struct {
	copies []*copying
	// held is what the name holds, or nil. It is known once hasLooked is set.
	held      *artifact.Manifest
	hasLooked bool
}

func queuesOf(copies []*copying) []*queue {
	var queues []*queue
	byName := map[ref.Reference]*queue{}
	for _, c := range copies {
		name := c.to.WithTarget(c.name())
		if byName[name] == nil {
			byName[name] = new(queue)
			queues = append(queues, byName[name])
		}
		byName[name].copies = append(byName[name].copies, c)
	}
	return queues
}

func (q *queue) run(ctx context.Context) {
	for _, c := range q.copies {
		c.err = fault.About(c.request.Ref, c.copy(ctx, q))
		// The manifests that the source remembers would otherwise add up over thousands of releases.
		c.request.Source = nil
	}
	q.held = nil
}

// A move is a release that would take over a tag from another.
type move struct {
	to            ref.Reference
	from, next    *artifact.Manifest
	fromRank      string // empty if the release that is there is denied
	nextRank      string
	isFromLock    bool
	mayGoBackward bool
	remedy        string
}

// decide says whether the tag moves. If it stays, the release is still copied, and the note says why.
func (m move) decide() (moves bool, note string, err error) {
	fromVersion, nextVersion := m.from.Annotations[oci.AnnotationVersion], m.next.Annotations[oci.AnnotationVersion]
	switch {
	case ref.IsFixed(m.to.Tag, fromVersion, nextVersion):
		return false, "", fault.New(fault.Conflict,
			"%s is there with other content, and a version never changes; %s", m.to, m.remedy)
	case m.isFromLock:
		// A lock says where a moving tag once was, which is no reason to move it now.
		return false, "", nil
	case ref.Older(m.nextRank, m.fromRank) && !m.mayGoBackward:
		return false, fmt.Sprintf("%s stays at %s, and does not go back to %s; to let it, add --allow-downgrade",
			m.to, m.fromRank, m.nextRank), nil
	}
	return true, "", nil
}
