package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/lazy"
	"github.com/plugship/plugship/internal/text"
)

// A Reference names a repository in a registry or a layout, and perhaps a release in it.
type Reference struct {
	Registry   string // HOST[:PORT]; empty for a layout
	Layout     string // the absolute path of a folder or a .tar
	Repository string // may be empty in a layout

	Tag    string
	Digest digest.Digest
	Range  string // such as ^1.2
}

// ParseReference reads HOST/REPO, with an optional oci://, or oci:PATH[//REPO].
// Either may end in :TAG, @DIGEST, both, or @RANGE.
func ParseReference(s string) (Reference, error) { return ParseReferenceIn(".", s) }

// ParseReferenceIn is [ParseReference] with the path of a layout taken from dir.
func ParseReferenceIn(dir, s string) (Reference, error) {
	r, err := parse(dir, strings.TrimSpace(s))
	if err == nil && r.Layout == "" && r.Repository == "" {
		err = errors.New("it names no repository")
	}
	if err != nil {
		return r, fault.New(fault.Usage, "%.300q is not a reference: %w\n  write HOST/REPO[:TAG], HOST/REPO@DIGEST, HOST/REPO@^1.2 or oci:PATH[//REPO][:TAG]", s, err)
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
	if err == nil && r != r.Bare() {
		err = errors.New("it has a tag, a digest or a range")
	}
	if err != nil {
		return r, fault.New(fault.Usage, "%.300q is not a prefix: %w\n  write HOST[/PATH], oci:FOLDER or FILE.tar", s, err)
	}
	return r, nil
}

// IsPath reports an argument that is written as a path on disk, or names a .tar.
func IsPath(s string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(s), "/")
	return first == "." || first == ".." || filepath.IsAbs(s) || isTar(s) && !strings.Contains(s, ":")
}

func isTar(name string) bool { return strings.EqualFold(path.Ext(name), ".tar") }

func parse(dir, s string) (r Reference, err error) {
	s, inRegistry := strings.CutPrefix(s, "oci://")
	s, inLayout := strings.CutPrefix(s, "oci:")
	if inLayout && !inRegistry {
		if s, err = r.cutRelease(s); err != nil {
			return r, err
		}
		r.Layout, r.Repository, _ = strings.Cut(s, "//")
		if r.Layout == "" {
			return r, errors.New("it has no path")
		}
		if r.Layout, err = filepath.Abs(text.From(dir, r.Layout)); r.Layout == filepath.Dir(r.Layout) {
			return r, errors.New("a layout needs a folder of its own")
		}
		return r, cmp.Or(err, checkRepository(r.Path()))
	}
	if strings.Contains(s, "://") {
		return r, errors.New("it takes no scheme but oci://")
	}
	host, rest, _ := strings.Cut(s, "/")
	if r.Repository, err = r.cutRelease(rest); err != nil {
		return r, err
	}
	if r.Registry = canonicalHost(host); !isHost(host) {
		return r, errors.New("it does not start with a registry's host, such as ghcr.io or localhost:5000")
	}
	return r, checkRepository(r.Repository)
}

// cutRelease takes the tag, digest or range from the end of s.
func (r *Reference) cutRelease(s string) (string, error) {
	last := strings.LastIndexAny(s, `/\`) + 1
	rest, pin, pinned := strings.Cut(s[last:], "@")
	rest, tag, tagged := strings.Cut(rest, ":")
	if r.Tag = strings.ReplaceAll(tag, "+", "_"); tagged {
		if err := CheckTag(r.Tag); err != nil {
			return "", err
		}
	}
	if strings.Contains(pin, ":") {
		r.Digest = digest.Digest(pin)
		return s[:last] + rest, artifact.CheckDigest(r.Digest)
	}
	if r.Range = pin; pinned && tagged {
		return "", errors.New("it has both a tag and a range")
	} else if _, err := semver.NewConstraint(pin); pinned && (err != nil || pin == "") {
		return "", fmt.Errorf("%.100q is neither a digest nor a range of versions", pin)
	}
	return s[:last] + rest, nil
}

// CheckTag says why a registry would refuse a tag.
func CheckTag(tag string) error {
	if (registry.Reference{Reference: tag}).ValidateReferenceAsTag() != nil {
		return fmt.Errorf("%.150q is not a tag, which has up to 128 letters, digits, dots, dashes and underscores", tag)
	}
	return nil
}

func checkRepository(name string) error {
	if name != "" && (registry.Reference{Repository: name}).ValidateRepository() != nil {
		return fmt.Errorf("%.200q is not a repository name, which has lowercase letters and digits, with single . _ - or / between them", name)
	}
	return nil
}

var hostForm = lazy.Regexp(`(?i)^(?:[a-z0-9][\w-]*(?:\.[\w-]+)*\.?|\[[0-9a-f:.]+\])(?::0*[1-9]\d{0,4})?$`)

// isHost wants a dot, a port or localhost, by which acme/tool is told from a host and a repository.
func isHost(s string) bool {
	name := canonicalHost(s)
	return hostForm().MatchString(s) && (strings.ContainsAny(name, ".:") || name == "localhost")
}

// canonicalHost gives each registry one spelling, so that none slips past a trust rule.
func canonicalHost(host string) string {
	name, port := strings.ToLower(host), ""
	if at := strings.LastIndexByte(name, ':'); at > strings.LastIndexByte(name, ']') {
		name, port = name[:at], strings.TrimLeft(name[at+1:], "0")
	}
	if name = strings.TrimRight(name, "."); name == "index.docker.io" || name == "registry-1.docker.io" {
		name = "docker.io"
	}
	if port == "" || port == "443" && strings.Contains(name, ".") && !isLoopback(name) {
		return name
	}
	return name + ":" + port
}

func isLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "localhost" || net.ParseIP(strings.Trim(host, "[]")).IsLoopback()
}

// Name is the reference without tag, digest or range.
func (r Reference) Name() string {
	switch {
	case r.Layout == "":
		return strings.TrimSuffix(r.Registry+"/"+r.Repository, "/")
	case r.Repository == "" && (strings.ContainsAny(filepath.Base(r.Layout), ":@") || strings.TrimSpace(r.Layout) != r.Layout):
		return "oci:" + r.Layout + "/" // Without the slash, the end of the path would be read as a tag, or trimmed.
	case r.Repository == "":
		return "oci:" + r.Layout
	}
	return "oci:" + r.Layout + "//" + r.Repository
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

// Bare is the repository alone.
func (r Reference) Bare() Reference {
	return Reference{Registry: r.Registry, Layout: r.Layout, Repository: r.Repository}
}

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

// Join is the repository of that name under a prefix.
func (r Reference) Join(name string) (Reference, error) {
	r.Repository = strings.TrimPrefix(r.Repository+"/"+name, "/")
	return r, checkRepository(r.Path())
}

// Origin is the registry reference that a repository in a layout was mirrored from. Any other reference is its own.
func (r Reference) Origin() Reference {
	if host, rest, nested := strings.Cut(r.Repository, "/"); r.Layout != "" && nested && rest != "" && isHost(host) {
		r.Registry, r.Layout, r.Repository = canonicalHost(host), "", rest
	}
	return r
}

// Path is the repository without any registry's host.
func (r Reference) Path() string { return r.Origin().Repository }

// In is where a mirror keeps the reference: HOST/a/b is at a/b under a
// registry's prefix, and under its whole name in a layout.
func (r Reference) In(mirror Reference) (Reference, error) {
	name := r.Path()
	if origin := r.Origin(); mirror.Layout != "" && mirror.Repository == "" && origin.Layout == "" {
		name = origin.Name()
	}
	mirror.Tag, mirror.Digest, mirror.Range = r.Tag, r.Digest, r.Range
	return mirror.Join(name)
}

// IsBundle reports a layout that is a .tar.
func (r Reference) IsBundle() bool { return isTar(r.Layout) }
