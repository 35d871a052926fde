package cache

import (
	"context"
	"errors"
	"io"
	"slices"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/plan"
)

// A Problem is one thing in the cache that is damaged. For a damaged record, its Entry is zero.
type Problem struct {
	Entry
	Err error
}

// Verify hashes every file and blob of every release, and writes nothing. It gives the number of releases.
func (c *Cache) Verify(ctx context.Context) (releases int, problems []Problem, err error) {
	contents := c.Contents()
	if contents.Unreadable != nil {
		problems = append(problems, Problem{Err: contents.Unreadable})
	}
	entries := contents.Entries()
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return 0, nil, err
		}
		if err := errors.Join(c.verifyTree(entry.Release), c.verifyBlobs(entry.Release)); err != nil {
			problems = append(problems, Problem{entry, err})
		}
	}
	return len(entries), problems, nil
}

func (c *Cache) verifyTree(release Release) error {
	inv, found, err := c.survey(release.TreeKey(), true)
	if err != nil {
		return err
	}
	return found.err(release.TreeKey(), inv)
}

func (c *Cache) verifyBlobs(release Release) error {
	stored, err := c.blobsOf(release)
	if err != nil {
		return err
	}
	for _, blob := range stored {
		if _, err := c.Blob(blob).WriteTo(io.Discard); err != nil {
			return err
		}
	}
	return nil
}

// blobsOf lists the blobs that a release keeps in the cache, as far as its manifests can be read.
func (c *Cache) blobsOf(release Release) ([]oci.Descriptor, error) {
	var stored []oci.Descriptor
	var errs []error
	for _, d := range slices.Concat(release.Digests(), release.Signatures) {
		m, err := c.Manifest(d)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		stored = append(stored, m.Descriptor())
		if !slices.Contains(release.Signatures, d) {
			// Of a container image, only the plugin's layer was fetched.
			content, _ := m.Content(plan.Limits{})
			stored = append(stored, content.Layers...)
			continue
		}
		// A signature may be inside its manifest, and have no file of its own.
		for _, layer := range m.Layers {
			if c.blobs.Has(layer.Digest, layer.Size) {
				stored = append(stored, layer)
			}
		}
	}
	return stored, errors.Join(errs...)
}
