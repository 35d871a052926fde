package testregistry

import (
	"cmp"
	"context"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
)

// Open gives a repository in a registry, with no checks in the way.
func Open(reference string) (remote.Repository, remote.Reference, error) {
	ref, err := remote.ParseReference(reference)
	if err != nil {
		return nil, ref, err
	}
	repo, err := remote.NewClient(remote.Options{}).Session().Open(ref)
	return repo, ref, err
}

// Plant does what a hostile registry could: it puts a release and its signatures under another name.
func Plant(from, to string) error {
	ctx := context.Background()
	source, sourceRef, badSource := Open(from)
	dest, destRef, badDest := Open(to)
	if err := cmp.Or(badSource, badDest); err != nil {
		return err
	}
	carry := func(name string) (*artifact.Manifest, error) {
		m, err := source.Manifest(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, blob := range m.Blobs() {
			err = cmp.Or(err, dest.PutBlob(ctx, remote.Fetch(ctx, source, blob)))
		}
		return m, err
	}
	m, err := carry(sourceRef.Tag)
	if err != nil {
		return err
	}
	listed, err := source.Referrers(ctx, m.Digest)
	err = cmp.Or(err, dest.PutManifest(ctx, m, destRef.Tag))
	for _, entry := range listed {
		referrer, unread := carry(entry.Digest.String())
		if err = cmp.Or(err, unread); err == nil {
			_, err = dest.AddReferrers(ctx, m.Digest, []*artifact.Manifest{referrer})
		}
	}
	return err
}
