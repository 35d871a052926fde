package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/ref"
)

const (
	annotationLayoutFormat = "dev.plugship.layout"
	annotationPartial      = "dev.plugship.layout.partial"
	annotationSubject      = "dev.plugship.subject"

	layoutFormat = "1"
	layoutMarker = `{"imageLayoutVersion":"1.0.0"}`
	maxIndexSize = 32 << 20
)

// An index is a layout's index.json. An entry's name is TAG in the repository
// with no name, and otherwise REPO:TAG or REPO@DIGEST.
type index struct {
	exists, partial bool
	annotations     map[string]string
	named           map[string]map[string]oci.Descriptor // by repository, then by tag or digest
	unnamed         map[digest.Digest]oci.Descriptor
	foreign         []oci.Descriptor // entries that mean nothing here, kept as they are
}

// An edit gives a manifest a name, or lists it without one.
type edit struct {
	repository, name string
	target           oci.Descriptor
	guarded          bool          // the name must still stand for what it did
	before           digest.Digest // that, or nothing
}

func readIndex(files layoutFiles) (*index, error) {
	x := &index{annotations: map[string]string{}, named: map[string]map[string]oci.Descriptor{}, unnamed: map[digest.Digest]oci.Descriptor{}}
	file, err := files.open(oci.ImageIndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	var document oci.Index
	limited := &io.LimitedReader{R: file, N: maxIndexSize}
	if err := json.NewDecoder(limited).Decode(&document); err != nil && limited.N == 0 {
		return nil, fault.New(fault.Invalid, "index.json is larger than %s, the limit", text.Size(maxIndexSize))
	} else if err != nil {
		return nil, fault.New(fault.Tampered, "index.json is malformed: %w", err)
	}
	if format := cmp.Or(document.Annotations[annotationLayoutFormat], layoutFormat); format != layoutFormat {
		return nil, fmt.Errorf("it has format version %.20q, and this plugship reads %s; upgrade plugship", format, layoutFormat)
	}
	maps.Copy(x.annotations, document.Annotations)
	x.exists, x.partial = true, x.annotations[annotationPartial] != ""
	for _, entry := range document.Manifests {
		if e, ok := parseEntry(entry); ok && x.named[e.repository][e.name].Digest == "" {
			x.apply(e)
		} else {
			x.foreign = append(x.foreign, entry)
		}
	}
	return x, nil
}

func parseEntry(entry oci.Descriptor) (e edit, ok bool) {
	e = edit{name: entry.Annotations[oci.AnnotationRefName], target: entry}
	if e.name == "" || ref.CheckTag(e.name) == nil {
		return e, artifact.CheckDigest(entry.Digest) == nil
	}
	named, err := ref.ParseEntry(".", e.name)
	e.repository, e.name = named.Repository, cmp.Or(named.Tag, named.Digest.String())
	return e, err == nil && artifact.CheckDigest(entry.Digest) == nil
}

func (x *index) apply(e edit) {
	if e.name == "" || e.repository == "" && e.name == e.target.Digest.String() {
		if _, listed := x.unnamed[e.target.Digest]; !listed {
			x.unnamed[e.target.Digest] = e.target
		}
		return
	}
	if x.named[e.repository] == nil {
		x.named[e.repository] = map[string]oci.Descriptor{}
	}
	old := x.named[e.repository][e.name]
	x.named[e.repository][e.name] = e.target
	// What loses its tag stays reachable by digest.
	if old.Digest != "" && old.Digest != e.target.Digest && !ref.IsAttachmentTag(e.name) {
		old.Annotations = nil
		x.apply(edit{repository: e.repository, name: old.Digest.String(), target: old})
	}
}

// encode writes the entries in a fixed order. A manifest that has a tag needs no entry by digest.
func (x *index) encode() ([]byte, error) {
	entries, unnamed := []oci.Descriptor{}, maps.Clone(x.unnamed)
	for _, repository := range slices.Sorted(maps.Keys(x.named)) {
		releases := maps.Clone(x.named[repository])
		for name, entry := range x.named[repository] {
			if name != entry.Digest.String() {
				delete(releases, entry.Digest.String())
				delete(unnamed, entry.Digest)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(releases)) {
			entry, separator := releases[name], ":"
			if strings.Contains(name, ":") {
				separator = "@"
			}
			entry.Annotations = maps.Collect(maps.All(entry.Annotations))
			entry.Annotations[oci.AnnotationRefName] = strings.TrimPrefix(repository+separator+name, ":")
			entries = append(entries, entry)
		}
	}
	for _, d := range slices.Sorted(maps.Keys(unnamed)) {
		entries = append(entries, unnamed[d])
	}
	if x.annotations[annotationLayoutFormat] = layoutFormat; x.partial {
		x.annotations[annotationPartial] = "true"
	}
	data, err := json.Marshal(oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: append(entries, x.foreign...), Annotations: x.annotations})
	if len(data) > maxIndexSize {
		return nil, fmt.Errorf("its index.json would be larger than %s, the limit; use another layout, or a registry", text.Size(maxIndexSize))
	}
	return data, err
}
