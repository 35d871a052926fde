package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/artifact/wheel"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/verify"
)

// A Source says how a plugin was found.
type Source string

// The sources.
const (
	FromCache    Source = "cache"
	FromProject  Source = "project" // in the cache, by the enclosing project's lock
	FromLink     Source = "link"
	FromFolder   Source = "folder"
	FromPython   Source = "python"
	FromRegistry Source = "registry" // only in a [Preview]
)

// Located is a plugin on disk.
type Located struct {
	Name       string            `json:"name"`
	Version    string            `json:"version"`
	Repository string            `json:"repository"`
	Reference  string            `json:"reference"` // REPO@DIGEST
	Digest     digest.Digest     `json:"digest"`
	Root       string            `json:"root"`
	Signers    []verify.Identity `json:"signers"` // those that were verified
	Source     Source            `json:"source"`

	Distribution string         `json:"distribution,omitempty"` // the Python package that carries it
	Repaired     []cache.Damage `json:"repaired,omitempty"`     // what a pull put right
	SetAside     []string       `json:"set_aside,omitempty"`    // where that pull moved changed and added files
	Notes        []string       `json:"notes,omitempty"`

	Plugin *plugin.Plugin `json:"-"`
}

func identitiesOf(recorded []cache.Signer) (signers []verify.Identity) {
	for _, s := range recorded {
		signers = append(signers, verify.Identity(s))
	}
	return signers
}

func newLocated(repository string, release cache.Release, tree *artifact.Tree) *Located {
	found := &Located{Name: release.Name, Version: release.Version, Repository: repository, Digest: release.Digest,
		Root: tree.Dir, Signers: identitiesOf(release.Signers), Source: FromCache, Plugin: tree.Plugin()}
	if repository != "" {
		found.Reference = repository + "@" + release.Digest.String()
	}
	return found
}

// local describes a plugin that came from no repository.
func local(p *plugin.Plugin, source Source) (*Located, error) {
	m, err := p.Manifest()
	if err != nil {
		return nil, err
	}
	name, err := p.Name()
	return &Located{Name: name, Version: m.Version, Root: p.Root, Source: source, Plugin: p}, err
}

// Open is [Client.Locate] that also takes a folder, written as a path.
func (c *Client) Open(query string, opts plugin.LoadOptions) (*Located, error) {
	if !remote.IsPath(query) {
		return c.Locate(query)
	}
	p, err := plugin.Load(query, opts)
	if err != nil {
		return nil, err
	}
	return local(p, FromFolder)
}

// Locate finds a plugin by name, NAME@VERSION, reference or digest. A bare name means, in this
// order: the enclosing project's lock, once the user has synced it; a link; the release last pulled
// from the one repository that has that name. It checks the tree against its inventory and the
// recorded signers against today's policy. It never writes and never connects.
func (c *Client) Locate(query string) (*Located, error) {
	projectDir := c.projectDir()
	policy, err := c.policyIn(projectDir)
	if err != nil {
		return nil, err
	}
	l := &lookup{Client: c, policy: policy, projectDir: projectDir}
	found, err := l.find(strings.TrimSpace(query))
	// A prune or a repair may have been under way; what is still wrong the second time is wrong.
	if errors.Is(err, fault.Tampered) {
		found, err = l.find(strings.TrimSpace(query))
	}
	if err != nil && l.note != "" {
		return nil, fmt.Errorf("%w\n  %s", err, l.note)
	} else if l.note != "" {
		found.Notes = append(found.Notes, l.note)
	}
	return found, err
}

type lookup struct {
	*Client
	policy     verify.Policy
	projectDir string
	note       string
}

func (l *lookup) find(query string) (*Located, error) {
	name, version, versioned := strings.Cut(query, "@")
	switch {
	case strings.HasPrefix(query, "sha256:"):
		return l.byDigest(digest.Digest(query))
	case remote.IsPath(query):
		return nil, fault.New(fault.Usage, "%s is a path, and locate takes a name, NAME@VERSION, a reference or a digest", query)
	case strings.Contains(name, "/") || strings.HasPrefix(name, "oci:"):
		return l.byReference(query)
	case versioned:
		return l.byName(name, version)
	}
	if found, err := l.inProject(name); found != nil || err != nil {
		return found, err
	} else if found, err := l.linked(name); found != nil || err != nil {
		return found, err
	}
	return l.byName(name, "")
}

func (l *lookup) byDigest(d digest.Digest) (found *Located, err error) {
	if err := artifact.CheckDigest(d); err != nil {
		return nil, fault.New(fault.Usage, "%.100q: %w", d, err)
	}
	records, err := l.cache.Holding(d)
	for _, r := range slices.Backward(records) {
		if found, err = l.check(r, d); err == nil {
			return found, nil
		}
	}
	return nil, cmp.Or(err, fault.New(fault.NotFound, "%s is not in the cache; see what is: plugship list", d))
}

func (l *lookup) byReference(query string) (*Located, error) {
	ref, err := remote.ParseReference(query)
	if err != nil {
		return nil, err
	}
	r, err := l.cache.Record(ref.Name())
	if err != nil {
		return nil, err
	}
	d, tags := ref.Digest, cachedTags(r)
	if d == "" && ref == ref.Bare() {
		d = r.Current
	}
	if d == "" {
		d = tags[cmp.Or(ref.Tag, remote.Choose(slices.Collect(maps.Keys(tags)), ref.Range))]
	}
	if _, cached := r.Release(d); !cached {
		return nil, fault.New(fault.NotFound, "%s is not in the cache\n  fetch it: plugship pull %s", ref, text.Word(ref.String()))
	}
	return l.check(r, d)
}

func (l *lookup) byName(name, version string) (*Located, error) {
	records, err := l.cache.Named(name)
	if err != nil {
		return nil, err
	}
	var repositories []string
	var record *cache.Record
	var chosen digest.Digest
	for _, r := range records {
		if d := pick(r, name, version); d != "" {
			repositories, record, chosen = append(repositories, r.Repository), r, d
		}
	}
	switch {
	case len(repositories) == 1:
		return l.check(record, chosen)
	case len(repositories) > 1:
		return nil, fmt.Errorf("%q has been pulled from %d repositories; name the one you mean\n  %s", name, len(repositories), strings.Join(repositories, "\n  "))
	case len(records) > 0:
		return nil, fault.New(fault.NotFound, "no version %q of %q is in the cache; see those that are: plugship list", version, name)
	}
	return nil, fault.New(fault.NotFound, "no plugin named %q has been pulled or linked; see those that have: plugship list", name)
}

// pick gives a record's release of that name: the one of that digest or version, the highest in that range, or else the current one.
func pick(r *cache.Record, name, version string) digest.Digest {
	byVersion := map[string]digest.Digest{}
	for _, release := range r.Releases {
		if release.Name == name {
			for _, key := range []string{"", strings.TrimPrefix(release.Version, "v"), release.Digest.String()} {
				if byVersion[key] == "" || byVersion[key] != r.Current {
					byVersion[key] = release.Digest
				}
			}
		}
	}
	if d := byVersion[strings.TrimPrefix(version, "v")]; d != "" || version == "" {
		return d
	} else if highest := remote.Choose(slices.Collect(maps.Keys(byVersion)), version); highest != "" {
		return byVersion[highest]
	}
	return ""
}

// check holds a release against today's policy and against its inventory.
func (l *lookup) check(r *cache.Record, d digest.Digest) (*Located, error) {
	release, _ := r.Release(d)
	subject, remedy := d.String(), "plugship pack"
	demand := l.policy.Denials()
	if r.Repository != "" {
		ref, err := remote.ParseReference(r.Repository)
		if err != nil {
			return nil, err
		}
		subject, demand = ref.At(d).String(), demandFor(l.policy, ref)
		if remedy = "plugship pull " + text.Word(subject); len(demand.Rules) == 0 && len(release.Signers) > 0 {
			remedy += " " + verify.Identity(release.Signers[0]).Flags()
		} else if len(demand.Rules) == 0 {
			remedy += " --allow-unsigned"
		}
	}
	if err := demand.Holds(identitiesOf(release.Signers), identitiesOf(release.Stated), release.Digest, release.Child); err != nil {
		return nil, fmt.Errorf("%s: %w", subject, err)
	}
	tree, err := l.cache.Tree(d)
	if errors.Is(err, fault.Tampered) {
		return nil, fmt.Errorf("%w\n  to restore it and keep the changes aside, run plugship sync in its project, or: %s", err, remedy)
	} else if err != nil {
		return nil, err
	}
	return newLocated(r.Repository, release, tree), nil
}

// List gives every link and every cached release, by name. It checks none of them, and sets no Plugin.
func (c *Client) List() ([]*Located, error) {
	all, err := c.links()
	records, unread := c.cache.Records()
	for _, r := range records {
		for _, release := range slices.Backward(r.Releases) {
			found := newLocated(r.Repository, release, &artifact.Tree{Dir: c.cache.Root(release.Digest)})
			found.Plugin, all = nil, append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b *Located) int { return cmp.Compare(a.Name, b.Name) })
	return all, errors.Join(err, unread)
}

func fromPython(d wheel.Distribution) (*Located, error) {
	found, err := local(d.Plugin, FromPython)
	if err == nil {
		found.Distribution, found.Version = d.Name, cmp.Or(found.Version, d.Version)
	}
	return found, err
}

// LocatePython finds the plugin that a distribution, installed for that interpreter, carries.
func LocatePython(ctx context.Context, python, distribution string) (*Located, error) {
	d, err := wheel.Locate(ctx, python, distribution)
	if err != nil {
		return nil, err
	}
	return fromPython(*d)
}

// ListPython gives the plugins of every distribution installed for that interpreter.
func ListPython(ctx context.Context, python string) (all []*Located, _ error) {
	distributions, err := wheel.Installed(ctx, python)
	for _, d := range distributions {
		found, err := fromPython(d)
		if err != nil {
			return nil, err
		}
		all = append(all, found)
	}
	return all, err
}
