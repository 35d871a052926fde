package testregistry

import (
	"context"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/remote"
	"github.com/plugship/plugship/ref"
)

// Open gives a repository in a registry, with no checks in the way.
func Open(reference string) (remote.Repository, ref.Reference, error) {
	r, err := ref.Parse(reference)
	if err != nil {
		return nil, r, err
	}
	repo, err := remote.NewClient(remote.Options{}).Session().Open(r)
	return repo, r, err
}

// Plant does what a hostile registry could: it puts a release and its signatures under another name.
func Plant(from, to string) error {
	ctx := context.Background()
	source, sourceRef, err := Open(from)
	if err != nil {
		return err
	}
	destination, destinationRef, err := Open(to)
	if err != nil {
		return err
	}
	m, err := carry(ctx, source, destination, sourceRef.Target())
	if err != nil {
		return err
	}
	if err := destination.PutManifest(ctx, m, destinationRef.Tag); err != nil {
		return err
	}
	listed, err := source.Referrers(ctx, m.Digest)
	if err != nil {
		return err
	}
	for _, entry := range listed {
		referrer, err := carry(ctx, source, destination, entry.Digest.String())
		if err != nil {
			return err
		}
		if _, err := destination.AddReferrers(ctx, m.Digest, []*artifact.Manifest{referrer}); err != nil {
			return err
		}
	}
	return nil
}

// carry copies a manifest's blobs, and gives the manifest.
func carry(
	ctx context.Context, source remote.Source, destination remote.Repository, name string,
) (*artifact.Manifest, error) {
	m, err := source.Manifest(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, blob := range m.Blobs() {
		if err := destination.PutBlob(ctx, remote.Fetch(ctx, source, blob)); err != nil {
			return nil, err
		}
	}
	return m, nil
}
