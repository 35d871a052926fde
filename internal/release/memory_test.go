package release

import (
	"context"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
)

// memory is a source that a test fills before it is read. It holds no blob, so a layer is either inline or gone.
type memory struct {
	tags      []string
	manifests map[string]*artifact.Manifest // by tag or digest
	referrers map[digest.Digest][]oci.Descriptor
	unlisted  map[digest.Digest][]string
	// failures are by a method's name, or by a manifest's.
	failures map[string]error
}

func newMemory() *memory {
	return &memory{
		manifests: map[string]*artifact.Manifest{},
		referrers: map[digest.Digest][]oci.Descriptor{},
		unlisted:  map[digest.Digest][]string{},
		failures:  map[string]error{},
	}
}

// add stores a manifest, whose digest is made from the name.
func (s *memory) add(name string, layers ...oci.Descriptor) *artifact.Manifest {
	m := &artifact.Manifest{Digest: digest.FromString(name), Layers: layers}
	s.manifests[m.Digest.String()] = m
	return m
}

// attach stores a manifest and lists it among the subject's referrers.
func (s *memory) attach(subject digest.Digest, name string, layers ...oci.Descriptor) *artifact.Manifest {
	m := s.add(name, layers...)
	m.Subject = &oci.Descriptor{Digest: subject}
	s.referrers[subject] = append(s.referrers[subject], m.Descriptor())
	return m
}

func (s *memory) Manifest(_ context.Context, name string) (*artifact.Manifest, error) {
	if err := s.failures[name]; err != nil {
		return nil, err
	}
	if m := s.manifests[name]; m != nil {
		return m, nil
	}
	return nil, fault.NotFound
}

func (s *memory) Open(context.Context, oci.Descriptor) (io.ReadCloser, error) {
	if err := s.failures["Open"]; err != nil {
		return nil, err
	}
	return nil, fault.NotFound
}

func (s *memory) Tags(context.Context) ([]string, error) {
	return slices.Clone(s.tags), s.failures["Tags"]
}

func (s *memory) Referrers(_ context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	return s.referrers[subject], s.failures["Referrers"]
}

func (s *memory) Unlisted(_ context.Context, subject digest.Digest, _ []oci.Descriptor) ([]string, error) {
	return s.unlisted[subject], s.failures["Unlisted"]
}
