package plugship

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/internal/tomlfile"
	"github.com/plugship/plugship/verify"
)

// A mirrorSetting redirects what lies under a prefix.
type mirrorSetting struct {
	prefix string
	to     remote.Reference
}

// readMirrors reads the option, else config.toml of the user and then of the system.
func (c *Client) readMirrors() (mirrors []mirrorSetting, _ error) {
	if c.opts.Mirror != "" {
		to, err := remote.ParsePrefix(c.opts.Mirror)
		return []mirrorSetting{{verify.Everything, to}}, err
	}
	for _, dir := range []string{c.opts.ConfigDir, c.opts.SystemConfigDir} {
		var config struct {
			Version int                           `toml:"version"`
			Mirrors []struct{ Prefix, To string } `toml:"mirror"`
		}
		path := filepath.Join(dir, "config.toml")
		data, err := text.ReadFile(path)
		if dir == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		} else if err := tomlfile.DecodeOwn(path, data, 1, &config); err != nil {
			return nil, err
		}
		for _, m := range config.Mirrors {
			setting, err := parseMirror(dir, strings.TrimSpace(m.Prefix), strings.TrimSpace(m.To))
			if err != nil {
				return nil, fault.New(fault.Invalid, "%s: %s", tomlfile.Place(path, data, m.Prefix), err.Error())
			}
			mirrors = append(mirrors, setting)
		}
	}
	return mirrors, nil
}

func parseMirror(dir, prefix, to string) (m mirrorSetting, err error) {
	if m.prefix = prefix; prefix != verify.Everything {
		ref, err := remote.ParsePrefix(strings.TrimSuffix(prefix, "/*"))
		if m.prefix = ref.Name(); err != nil {
			return m, err
		}
	}
	if remote.IsPath(to) {
		to = "oci:" + to
	}
	if m.to, err = remote.ParsePrefix(to); m.to.Layout != "" {
		m.to, err = remote.ParseReferenceIn(dir, to)
	}
	return m, err
}

// location is where a reference is read from: the mirror with the longest prefix, else its own place.
func (c *Client) location(ref remote.Reference) (remote.Reference, error) {
	mirrors, err := c.mirrors()
	var best mirrorSetting
	for _, m := range mirrors {
		if (verify.Rule{Prefix: m.prefix}).Covers(ref.Name()) && len(m.prefix) > len(best.prefix) {
			best = m
		}
	}
	if err != nil || best.prefix == "" || ref.Layout != "" {
		return ref, err
	}
	return ref.In(best.to)
}

// source gives what answers for a reference. Offline, the cache stands in for a registry.
func (j *job) source(ref remote.Reference, record *cache.Record) (remote.Source, error) {
	at, err := j.location(ref)
	if err != nil {
		return nil, err
	} else if j.opts.Offline && at.Layout == "" {
		return offline{j.cache, record}, nil
	}
	return j.session.Open(at)
}

// offline answers from what was pulled of one repository.
type offline struct {
	cache  *cache.Cache
	record *cache.Record
}

func notCached(what string) error {
	return fault.New(fault.NotFound, "%s is not in the cache, and this is offline; pull it once with a connection", what)
}

func (o offline) Manifest(_ context.Context, name string) (*artifact.Manifest, error) {
	d := digest.Digest(name)
	if artifact.CheckDigest(d) != nil {
		d = cachedTags(o.record)[name]
	}
	if d == "" {
		return nil, notCached("tag " + name)
	}
	m, err := o.cache.Manifest(d)
	if errors.Is(err, fault.NotFound) {
		return nil, notCached(name)
	}
	return m, err
}

func (o offline) Open(_ context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	content, err := o.cache.Blob(blob).Open()
	if err != nil {
		return nil, fmt.Errorf("%w; pull it once with a connection", err)
	}
	return content, nil
}

func (o offline) Tags(context.Context) (tags []string, _ error) {
	for tag := range cachedTags(o.record) {
		tags = append(tags, tag)
	}
	if len(tags) == 0 {
		return nil, notCached("it")
	}
	return tags, nil
}

func (o offline) Referrers(_ context.Context, subject digest.Digest) (stored []oci.Descriptor, _ error) {
	release, _ := o.record.Release(subject)
	if !release.Searched {
		return nil, errors.New("they are not all in the cache, and this is offline; pull it once with a connection")
	}
	for _, d := range release.Signatures {
		stored = append(stored, oci.Descriptor{Digest: d})
	}
	return stored, nil
}

// cachedTags gives the tags whose trees are in the cache. A release that was pulled by digest answers to its version.
func cachedTags(record *cache.Record) map[string]digest.Digest {
	tags := map[string]digest.Digest{}
	for _, release := range record.Releases {
		if tag := remote.VersionTag(release.Version); remote.TagVersion(tag) != "" && record.Tags["v"+tag].Digest == "" && record.Tags[tag].Digest == "" {
			tags[tag] = release.Digest
		}
	}
	for name, tag := range record.Tags {
		if _, cached := record.Release(tag.Digest); cached {
			tags[name] = tag.Digest
		}
	}
	return tags
}

// cacheFirst spares a request for whatever the cache holds whole under its digest.
type cacheFirst struct {
	remote.Source
	cache *cache.Cache
}

func (s cacheFirst) Manifest(ctx context.Context, name string) (*artifact.Manifest, error) {
	if d := digest.Digest(name); artifact.CheckDigest(d) == nil {
		if m, err := s.cache.Manifest(d); err == nil {
			return m, nil
		}
	}
	return s.Source.Manifest(ctx, name)
}

func (s cacheFirst) Open(ctx context.Context, blob oci.Descriptor) (io.ReadCloser, error) {
	if s.cache.Holds(blob) {
		return s.cache.Blob(blob).Open()
	}
	return s.Source.Open(ctx, blob)
}
