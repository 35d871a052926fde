// Package ref is the grammar for saying which plugin is meant, and the rules for versions and tags.
//
// A [Reference] names a repository in a registry or in an OCI layout, which is a folder or a tar
// that holds what a registry would. A [Query] is anything that a person may type for a plugin.
package ref

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/portable"
	"github.com/plugship/plugship/internal/text"
)

const layoutScheme = "oci:"

// A Reference names a repository in a registry or a layout, and perhaps a release in it.
type Reference struct {
	Registry   string // HOST[:PORT]; empty for a layout
	Layout     string // the absolute path of a folder or a .tar
	Repository string // may be empty in a layout

	Tag    string
	Digest digest.Digest
	Range  string // such as ^1.2
}

// Parse reads HOST/REPO, with an optional oci://, or oci:PATH[//REPO].
// Either may end in :TAG, @DIGEST, both, or @RANGE.
func Parse(s string) (Reference, error) { return ParseIn(".", s) }

// ParseIn is [Parse] with the path of a layout taken from dir.
func ParseIn(dir, s string) (Reference, error) {
	r, err := parse(dir, strings.TrimSpace(s))
	if err == nil && r.Layout == "" && r.Repository == "" {
		err = errors.New("it names no repository")
	}
	if err != nil {
		return r, fault.Advise(fault.New(fault.Usage, "%.300q is not a reference: %w", s, err),
			"write HOST/REPO[:TAG], HOST/REPO@DIGEST, HOST/REPO@^1.2 or oci:PATH[//REPO][:TAG]")
	}
	return r, nil
}

// ParsePrefix reads a place that holds many repositories: HOST[/PATH], or a
// layout. The oci: of a layout may be left out if it is a .tar or written as a path.
func ParsePrefix(s string) (Reference, error) {
	given := strings.TrimSpace(s)
	if IsPath(given) {
		layout, err := filepath.Abs(given)
		return Reference{Layout: layout}, err
	}
	r, err := parse(".", strings.TrimRight(given, "/"))
	if err == nil && !r.IsBare() {
		err = errors.New("it has a tag, a digest or a range")
	}
	if err != nil {
		return r, fault.Advise(fault.New(fault.Usage, "%.300q is not a prefix: %w", s, err),
			"write HOST[/PATH], oci:FOLDER or FILE.tar")
	}
	return r, nil
}

// ParseEntry reads the name of an entry in a layout's index: REPO:TAG or REPO@DIGEST.
func ParseEntry(layout, name string) (Reference, error) {
	r, err := cutRelease(name)
	if err != nil {
		return r, err
	}
	r.Layout = layout
	if r.Tag == "" && r.Digest == "" {
		return r, errors.New("it has no tag and no digest")
	}
	return r, checkRepository(r.Path())
}

// IsPath reports an argument that is written as a path on disk, or names a .tar.
func IsPath(s string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(s), "/")
	isRelative := first == "." || first == ".."
	isPlainTar := isTar(s) && !strings.Contains(s, ":")
	return isRelative || filepath.IsAbs(s) || isPlainTar
}

func isTar(name string) bool { return strings.EqualFold(path.Ext(name), ".tar") }

func parse(dir, s string) (Reference, error) {
	if inRegistry, ok := strings.CutPrefix(s, "oci://"); ok {
		return parseInRegistry(inRegistry)
	}
	if inLayout, ok := strings.CutPrefix(s, layoutScheme); ok {
		return parseInLayout(dir, inLayout)
	}
	return parseInRegistry(s)
}

func parseInRegistry(s string) (Reference, error) {
	if strings.Contains(s, "://") {
		return Reference{}, errors.New("it takes no scheme but oci://")
	}
	host, rest, _ := strings.Cut(s, "/")
	r, err := cutRelease(rest)
	if err != nil {
		return r, err
	}
	if !isHost(host) {
		return r, errors.New("it does not start with a registry's host, such as ghcr.io or localhost:5000")
	}
	r.Registry = Host(host)
	return r, checkRepository(r.Repository)
}

func parseInLayout(dir, s string) (Reference, error) {
	r, err := cutRelease(s)
	if err != nil {
		return r, err
	}
	var place string
	place, r.Repository, _ = strings.Cut(r.Repository, "//")
	if place == "" {
		return r, errors.New("it has no path")
	}
	r.Layout, err = filepath.Abs(text.From(dir, place))
	if err != nil {
		return r, err
	}
	if r.Layout == filepath.Dir(r.Layout) {
		return r, errors.New("a layout needs a folder of its own")
	}
	return r, checkRepository(r.Path())
}

// cutRelease takes the tag, digest or range from the end of s, and leaves the rest as the repository.
func cutRelease(s string) (Reference, error) {
	last := strings.LastIndexAny(s, `/\`) + 1
	name, pin, hasPin := strings.Cut(s[last:], "@")
	name, tag, hasTag := strings.Cut(name, ":")
	r := Reference{Repository: s[:last] + name, Tag: VersionTag(tag)}
	if hasTag {
		if err := CheckTag(r.Tag); err != nil {
			return r, err
		}
	}
	switch {
	case !hasPin:
		return r, nil
	case strings.Contains(pin, ":"):
		r.Digest = digest.Digest(pin)
		return r, artifact.CheckDigest(r.Digest)
	case hasTag:
		return r, errors.New("it has both a tag and a range")
	case !IsRange(pin):
		return r, fmt.Errorf("%.100q is neither a digest nor a range of versions", pin)
	}
	r.Range = pin
	return r, nil
}

func checkRepository(name string) error {
	if name == "" || (registry.Reference{Repository: name}).ValidateRepository() == nil {
		return nil
	}
	return fmt.Errorf("%.200q is not a repository name, which has lowercase letters and digits, "+
		"with single . _ - or / between them", name)
}

// Name is the reference without tag, digest or range.
func (r Reference) Name() string {
	if r.Layout == "" {
		return strings.TrimSuffix(r.Registry+"/"+r.Repository, "/")
	}
	if r.Repository != "" {
		return layoutScheme + r.Layout + "//" + r.Repository
	}
	// Without a last slash, the end of such a path would be read as a tag, or trimmed.
	if strings.ContainsAny(filepath.Base(r.Layout), ":@") || strings.TrimSpace(r.Layout) != r.Layout {
		return layoutScheme + r.Layout + "/"
	}
	return layoutScheme + r.Layout
}

func (r Reference) String() string {
	s := r.Name()
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if pin := cmp.Or(string(r.Digest), r.Range); pin != "" {
		s += "@" + pin
	}
	return s
}

// Base is the last element of the repository, or else the layout's own name.
// It is what a plugin is called if it declares no name.
func (r Reference) Base() string {
	if r.Repository != "" {
		return path.Base(r.Repository)
	}
	return strings.TrimSuffix(filepath.Base(r.Layout), ".tar")
}

// Bare is the repository alone.
func (r Reference) Bare() Reference {
	return Reference{Registry: r.Registry, Layout: r.Layout, Repository: r.Repository}
}

// IsBare reports a reference with no tag, digest or range.
func (r Reference) IsBare() bool { return r == r.Bare() }

// IsExact reports a reference that names one manifest, and so leaves no choice among tags.
func (r Reference) IsExact() bool { return r.Tag != "" || r.Digest != "" }

// Target is what a registry is asked for: the digest if there is one, and otherwise the tag.
func (r Reference) Target() string { return cmp.Or(r.Digest.String(), r.Tag) }

// At is the repository at one digest.
func (r Reference) At(d digest.Digest) Reference {
	r = r.Bare()
	r.Digest = d
	return r
}

// Tagged is the repository at one tag.
func (r Reference) Tagged(tag string) Reference {
	r = r.Bare()
	r.Tag = tag
	return r
}

// WithTarget is the repository at a tag or a digest.
func (r Reference) WithTarget(tagOrDigest string) Reference {
	if strings.Contains(tagOrDigest, ":") {
		return r.At(digest.Digest(tagOrDigest))
	}
	return r.Tagged(tagOrDigest)
}

// Join is the repository of that name under a prefix.
func (r Reference) Join(name string) (Reference, error) {
	r.Repository = strings.TrimPrefix(r.Repository+"/"+name, "/")
	return r, checkRepository(r.Path())
}

// Origin is the registry reference that a repository in a layout says it was mirrored from.
// Whoever made the layout chose that name, so it proves nothing. Any other reference is its own origin.
func (r Reference) Origin() Reference {
	host, rest, _ := strings.Cut(r.Repository, "/")
	if r.Layout == "" || rest == "" || !isHost(host) {
		return r
	}
	r.Registry, r.Layout, r.Repository = Host(host), "", rest
	return r
}

// Resolved follows the links in a layout's path.
func (r Reference) Resolved() Reference {
	if r.Layout == "" {
		return r
	}
	if resolved, err := portable.Resolve(r.Layout); err == nil {
		r.Layout = resolved
	}
	return r
}

// Path is the repository without any registry's host.
func (r Reference) Path() string { return r.Origin().Repository }

// In is where a mirror keeps the reference: HOST/a/b is at a/b under a
// registry's prefix, and under its whole name in a layout.
func (r Reference) In(mirror Reference) (Reference, error) {
	name := r.Path()
	if origin := r.Origin(); mirror.IsWholeLayout() && origin.Layout == "" {
		name = origin.Name()
	}
	mirror.Tag, mirror.Digest, mirror.Range = r.Tag, r.Digest, r.Range
	return mirror.Join(name)
}

// IsWholeLayout reports a layout with no repository named in it.
func (r Reference) IsWholeLayout() bool { return r.Layout != "" && r.Repository == "" }

// IsBundle reports a layout that is a .tar.
func (r Reference) IsBundle() bool { return isTar(r.Layout) }
