package remote

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/jsonfile"
	"github.com/plugship/plugship/internal/lock"
	"github.com/plugship/plugship/ref"
)

// MoveTag makes up for the conditional write that registries lack.
//
// The tag is read just before it is written, which stops a rival who comes later. A rival who read
// before our write landed is already writing, so we wait about as long as a write takes and read
// again. Whoever was overwritten sees that and fails, and the last writer's content stays. What is
// left open is a rival who stalls between reading and writing for longer than that wait.
func (r *registryRepository) MoveTag(ctx context.Context, m *artifact.Manifest, tag string, from digest.Digest) error {
	at := r.name.Tagged(tag)
	defer takeTurn(ctx, at)()

	started := time.Now()
	held, err := r.digestOf(ctx, tag)
	if err != nil || held == m.Digest {
		return err
	}
	if held != from {
		return changedMeanwhile(at)
	}
	reading := time.Since(started)
	if err := r.PutManifest(ctx, m, tag); err != nil {
		return err
	}
	writing := time.Since(started) - reading

	// The next read is a round trip away already, so only the registry's own work has to be waited for.
	if err := sleep(ctx, min(2*max(writing-reading, 0), time.Second)+settleMargin); err != nil {
		return err
	}
	return r.readBack(ctx, at, from, m.Digest)
}

// settleMargin allows for a rival whose process is not running at that instant.
const settleMargin = 5 * time.Millisecond

// readBack allows a few seconds for a registry that answers from a cache.
func (r *registryRepository) readBack(ctx context.Context, at ref.Reference, from, to digest.Digest) error {
	for pause := 100 * time.Millisecond; ; pause *= 2 {
		held, err := r.digestOf(ctx, at.Tag)
		switch {
		case err != nil || held == to:
			return err
		case held != from:
			return fault.Advise(
				fault.New(fault.Conflict, "%s reads back as %s, not %s", at, held, to),
				"someone else published it at the same moment, or the registry rewrites manifests")
		case pause > 2*time.Second:
			return fmt.Errorf("the registry accepted %s, but does not show it; try again", at)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// digestOf is empty for a tag that is not there.
func (r *registryRepository) digestOf(ctx context.Context, tag string) (digest.Digest, error) {
	m, err := Lookup(ctx, r, tag)
	if m == nil {
		return "", err
	}
	return m.Digest, nil
}

func changedMeanwhile(at ref.Reference) error {
	return fault.New(fault.Conflict, "%s was published with other content in the meantime", at)
}

// takeTurn closes the remaining gap among the processes of one machine, such as parallel CI steps.
// It is a courtesy: where the lock cannot be had in good time, the caller goes on without it.
func takeTurn(ctx context.Context, at ref.Reference) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	path := filepath.Join(os.TempDir(), "plugship-"+jsonfile.Key(ref.Canonical(at.String()))+".lock")
	unlock, err := lock.TransientFile(path, "another plugship, which is writing "+at.String()).Take(ctx)
	if err != nil {
		return func() {}
	}
	return unlock
}
