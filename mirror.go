package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/plugin"
	"github.com/plugship/plugship/project"
	"github.com/plugship/plugship/verify"
)

// MirrorOptions adjust [Client.Mirror].
type MirrorOptions struct {
	// Signers are demanded of every source, on top of the trust policy. Any one suffices.
	Signers []verify.Signer
	// AllVersions takes every version of a repository or of a range, not only the highest.
	AllVersions bool
	// Since lists earlier bundles. A new bundle leaves out the blobs that they bring to the same repository.
	Since  []string
	DryRun bool
}

// Mirrored is what became of one release.
type Mirrored struct {
	Source      string            `json:"source"`
	Destination string            `json:"destination"`
	Digest      digest.Digest     `json:"digest"`
	Status      Status            `json:"status"`
	Verified    bool              `json:"verified"` // a rule covers it, and its signature holds
	Signers     []verify.Identity `json:"signers"`
	Attachments int               `json:"attachments"` // signatures, attestations and the like
	Blobs       int               `json:"blobs"`       // those that had to be copied
	Bytes       int64             `json:"bytes"`
	// NeedsNetwork lists what will connect or download when it runs. It is known only of what was copied.
	NeedsNetwork []plugin.Activity `json:"needs_network"`
	Error        string            `json:"error,omitempty"`
}

type mirroring struct {
	*job
	opts    MirrorOptions
	to      remote.Reference
	claimed sync.Map // the digest that this run gives each tag at the destination
	slots   chan struct{}
	earlier map[carried]bool
	layouts []*remote.Layout // those among the sources
}

// Mirror copies releases, with their signatures and all else that is attached to them, to a
// registry's prefix, a layout or a bundle. A source is a reference, a range, a lock file, a layout
// or a bundle. Digests never change, and tags are written last. A rule that covers a source is enforced.
//
// One failure does not stop the rest, except that a bundle is written only whole.
func (c *Client) Mirror(ctx context.Context, sources []string, destination string, opts MirrorOptions) ([]*Mirrored, error) {
	j, err := c.begin()
	if err != nil {
		return nil, err
	}
	defer j.session.Close()
	m := &mirroring{job: j, opts: opts, slots: make(chan struct{}, parallelPlugins)}
	if m.to, err = remote.ParsePrefix(destination); err != nil {
		return nil, err
	} else if name := strings.ToLower(destination); strings.HasSuffix(name, ".gz") || strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".zip") {
		return nil, fault.New(fault.Usage, "%s: a bundle is a plain .tar, whose layers are compressed already", destination)
	} else if err := m.readEarlier(ctx); err != nil {
		return nil, err
	}
	copies, err := m.plan(ctx, sources)
	if err != nil {
		return nil, err
	}
	errs := each(ctx, len(copies), parallelPlugins, func(i int) error {
		err := copies[i].run(ctx)
		copies[i].from = nil // and with it the manifests that were remembered
		return about(copies[i].ref, err)
	})
	if failed := errors.Join(errs...); failed != nil && m.to.IsBundle() {
		return nil, fmt.Errorf("%w\n%s is not written", failed, m.to.Layout)
	} else if err := j.session.Commit(ctx); err != nil {
		return nil, err
	}
	fresh := c.registry.Session()
	defer fresh.Close()
	errs = each(context.WithoutCancel(ctx), len(copies), parallelPlugins, func(i int) error {
		if errs[i] != nil {
			return errs[i]
		}
		return about(copies[i].to, copies[i].readBack(ctx, fresh))
	})
	results := make([]*Mirrored, len(copies))
	for i, c := range copies {
		if results[i] = &c.Mirrored; errs[i] != nil {
			c.Status, c.Error = failure(errs[i]), errs[i].Error()
		}
	}
	return results, errors.Join(errs...)
}

// plan expands the sources, and refuses two that would land in one place.
func (m *mirroring) plan(ctx context.Context, sources []string) (copies []*copying, _ error) {
	orders := make([][]order, len(sources))
	if err := errors.Join(each(ctx, len(sources), parallelPlugins, func(i int) (err error) {
		orders[i], err = m.expand(ctx, sources[i])
		return err
	})...); err != nil {
		return nil, err
	}
	origins, seen := map[string]string{}, map[string]bool{}
	for _, o := range slices.Concat(orders...) {
		to, err := m.place(ctx, o)
		if err != nil {
			return nil, about(o.ref, err)
		}
		if layout, _ := m.sourceLayout(o.ref); layout != nil && !slices.Contains(m.layouts, layout) {
			m.layouts = append(m.layouts, layout)
		}
		origin := o.ref.Origin().Name()
		if o.ref.Layout != "" && o.ref.Repository != "" {
			origin = o.ref.Repository
		}
		if other := cmp.Or(origins[to.Name()], origin); other != origin {
			return nil, fmt.Errorf("%s and %s would both land at %s; mirror them to different prefixes", other, origin, to.Name())
		}
		if origins[to.Name()] = origin; !seen[o.ref.String()] {
			seen[o.ref.String()] = true
			copies = append(copies, &copying{mirroring: m, order: o, to: to, Mirrored: Mirrored{Source: o.ref.Origin().String(), Destination: to.String()}})
		}
	}
	return copies, nil
}

// place gives where a release lands. One from a layout's nameless repository needs a name in a registry, and takes the plugin's.
func (m *mirroring) place(ctx context.Context, o order) (remote.Reference, error) {
	ref := o.ref
	if ref.Repository == "" && m.to.Layout == "" {
		top, err := o.from.Manifest(ctx, cmp.Or(ref.Digest.String(), ref.Tag))
		if err != nil {
			return ref, err
		}
		content, _ := top.Content(m.Client.opts.Limits)
		ref.Repository = strings.ToLower(cmp.Or(content.Name, strings.TrimSuffix(filepath.Base(ref.Layout), ".tar")))
	}
	return ref.In(m.to)
}

func (m *mirroring) expand(ctx context.Context, source string) (orders []order, _ error) {
	if strings.HasSuffix(strings.ToLower(source), ".lock") && (remote.IsPath(source) || !strings.Contains(source, ":")) {
		return m.expandLock(source)
	}
	refs, whole, err := m.expandLayout(source)
	if err != nil {
		return nil, err
	}
	if ref := refs[0]; !whole && ref.Tag == "" && ref.Digest == "" {
		if refs, err = m.expandRange(ctx, ref); err != nil {
			return nil, about(ref, err)
		}
	}
	for _, ref := range refs {
		o, err := m.sourceOrder(ref, m.policy)
		if err != nil {
			return nil, err
		}
		orders = append(orders, o)
	}
	return orders, nil
}

func (m *mirroring) sourceOrder(ref remote.Reference, policy verify.Policy) (order, error) {
	rule, err := PullOptions{Signers: m.opts.Signers}.rule()
	if err != nil {
		return order{}, err
	}
	from, err := m.open(m.session, ref)
	return order{ref: ref, from: &remembering{Source: from}, demand: demandFor(policy.With(rule, thisRequest), ref).OrUnsigned()}, err
}

func (m *mirroring) expandRange(ctx context.Context, ref remote.Reference) (refs []remote.Reference, _ error) {
	from, err := m.open(m.session, ref)
	if err != nil {
		return nil, err
	}
	if m.opts.AllVersions {
		tags, err := from.Tags(ctx)
		var chosen []string
		if ref.Range != "" {
			chosen = remote.Versions(tags, ref.Range)
		} else {
			// A version that is not SemVer, such as 1.0.0rc1, is a version all the same.
			chosen = slices.DeleteFunc(tags, func(tag string) bool {
				return tag != remote.Latest && !strings.ContainsAny((strings.TrimPrefix(tag, "v") + " ")[:1], "0123456789")
			})
		}
		for _, tag := range chosen {
			refs = append(refs, ref.Tagged(tag))
		}
		if len(refs) > 0 || err != nil {
			return refs, err
		}
	}
	tag, err := chooseTag(ctx, from, ref)
	return []remote.Reference{ref.Tagged(tag)}, err
}

// expandLock takes each plugin at its locked digest, under the signers that the project beside the lock names.
func (m *mirroring) expandLock(path string) (orders []order, _ error) {
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lock, err := project.ParseLock(path, data)
	if err != nil {
		return nil, err
	}
	p, err := project.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	for _, locked := range lock.Plugins {
		ref, err := lockedReference(p.Dir, locked)
		if err != nil {
			return nil, err
		}
		policy := m.policy
		if at := slices.IndexFunc(p.Plugins, func(e project.Entry) bool {
			listed, _ := remote.ParseReferenceIn(p.Dir, e.Reference)
			return listed.Name() == ref.Name()
		}); at >= 0 {
			rule, err := entryRule(p, p.Plugins[at])
			if err != nil {
				return nil, err
			}
			policy = policy.With(rule, p.Place(p.Plugins[at].Reference))
		}
		o, err := m.sourceOrder(ref, policy)
		if err != nil {
			return nil, err
		}
		o.name = locked.Name
		orders = append(orders, o)
	}
	return orders, nil
}
