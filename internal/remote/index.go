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
	before           digest.Digest // what the name stood for, or nothing if it was free
}

func readIndex(files layoutFiles) (*index, error) {
	x := &index{
		annotations: map[string]string{},
		named:       map[string]map[string]oci.Descriptor{},
		unnamed:     map[digest.Digest]oci.Descriptor{},
	}
	file, err := files.open(oci.ImageIndexFile)
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	document, err := decodeIndex(file)
	if err != nil {
		return nil, err
	}
	maps.Copy(x.annotations, document.Annotations)
	x.exists = true
	x.partial = x.annotations[annotationPartial] != ""
	for _, entry := range document.Manifests {
		e, ok := parseEntry(entry)
		isNameFree := x.named[e.repository][e.name].Digest == ""
		if ok && isNameFree {
			x.apply(e)
		} else {
			x.foreign = append(x.foreign, entry)
		}
	}
	return x, nil
}

func decodeIndex(file io.Reader) (*oci.Index, error) {
	var document oci.Index
	limited := &io.LimitedReader{R: file, N: maxIndexSize}
	if err := json.NewDecoder(limited).Decode(&document); err != nil {
		if limited.N == 0 {
			return nil, fault.New(fault.Invalid, "index.json is larger than %s, the limit", text.Size(maxIndexSize))
		}
		return nil, fault.New(fault.Tampered, "index.json is malformed: %w", err)
	}
	format := cmp.Or(document.Annotations[annotationLayoutFormat], layoutFormat)
	if format != layoutFormat {
		return nil, fmt.Errorf("it has format version %.20q, and this plugship reads %s; upgrade plugship",
			format, layoutFormat)
	}
	return &document, nil
}

// parseEntry gives the edit that would make an entry, if its digest and its name can be read.
func parseEntry(entry oci.Descriptor) (edit, bool) {
	if artifact.CheckDigest(entry.Digest) != nil {
		return edit{}, false
	}
	name := entry.Annotations[oci.AnnotationRefName]
	if name == "" || ref.CheckTag(name) == nil {
		return edit{name: name, target: entry}, true
	}
	named, err := ref.ParseEntry(".", name)
	if err != nil {
		return edit{}, false
	}
	return edit{repository: named.Repository, name: cmp.Or(named.Tag, named.Digest.String()), target: entry}, true
}

func (x *index) apply(e edit) {
	isBareDigest := e.repository == "" && e.name == e.target.Digest.String()
	if e.name == "" || isBareDigest {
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
	tagMoved := old.Digest != "" && old.Digest != e.target.Digest
	if tagMoved && !ref.IsAttachmentTag(e.name) {
		old.Annotations = nil
		x.apply(edit{repository: e.repository, name: old.Digest.String(), target: old})
	}
}

// encode gives the content of index.json.
func (x *index) encode() ([]byte, error) {
	x.annotations[annotationLayoutFormat] = layoutFormat
	if x.partial {
		x.annotations[annotationPartial] = "true"
	}
	data, err := json.Marshal(oci.Index{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   oci.MediaTypeImageIndex,
		Manifests:   x.entries(),
		Annotations: x.annotations,
	})
	if err != nil {
		return nil, err
	}
	if len(data) > maxIndexSize {
		return nil, fmt.Errorf("its index.json would be larger than %s, the limit; use another layout, or a registry",
			text.Size(maxIndexSize))
	}
	return data, nil
}

// entries lists the index in a fixed order. A manifest that has a tag needs no entry by digest.
func (x *index) entries() []oci.Descriptor {
	entries := []oci.Descriptor{}
	unnamed := maps.Clone(x.unnamed)
	for _, repository := range slices.Sorted(maps.Keys(x.named)) {
		releases := maps.Clone(x.named[repository])
		for name, entry := range x.named[repository] {
			isTag := name != entry.Digest.String()
			if isTag {
				delete(releases, entry.Digest.String())
				delete(unnamed, entry.Digest)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(releases)) {
			entries = append(entries, withRefName(releases[name], repository, name))
		}
	}
	for _, d := range slices.Sorted(maps.Keys(unnamed)) {
		entries = append(entries, unnamed[d])
	}
	return append(entries, x.foreign...)
}

// withRefName gives a copy of an entry that is named TAG, REPO:TAG or REPO@DIGEST.
func withRefName(entry oci.Descriptor, repository, tagOrDigest string) oci.Descriptor {
	separator := ":"
	if strings.Contains(tagOrDigest, ":") {
		separator = "@"
	}
	annotations := map[string]string{}
	maps.Copy(annotations, entry.Annotations)
	annotations[oci.AnnotationRefName] = strings.TrimPrefix(repository+separator+tagOrDigest, ":")
	entry.Annotations = annotations
	return entry
}
