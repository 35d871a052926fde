package plugship

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/plan"
	"github.com/plugship/plugship/verify"
)

// PullOptions say what a caller demands, on top of the trust policy. With the zero value only the policy can allow a pull.
type PullOptions struct {
	Signers       []verify.Signer // any one suffices
	AllowUnsigned bool
	// Name is the plugin that is expected, where the repository is named otherwise.
	Name string
	// AllowDowngrade lets a range or a moving tag give an older version than it did before.
	AllowDowngrade bool
}

func (o PullOptions) rule() (verify.Rule, error) {
	rule, err := verify.Rule{Signers: o.Signers, AllowUnsigned: o.AllowUnsigned}.Load("")
	if err != nil {
		return rule, fault.New(fault.Usage, "the request's trust: %w", err)
	}
	return rule, nil
}

// newOrder reads from wherever the reference is served.
func (j *job) newOrder(ref remote.Reference, opts PullOptions, source string) (order, error) {
	rule, err := opts.rule()
	if err != nil {
		return order{}, err
	}
	o := order{ref: ref, demand: demandFor(j.policy.With(rule, source), ref), name: opts.Name, allowDowngrade: opts.AllowDowngrade}
	if o.record, err = j.cache.Record(ref.Name()); err != nil {
		return o, err
	}
	o.from, err = j.source(ref, o.record)
	return o, err
}

const thisRequest = "this request"

// Pull verifies a plugin and unpacks it into the cache. Nothing is unpacked before its signature holds.
// What is cached already is verified again, and repaired if it is damaged.
func (c *Client) Pull(ctx context.Context, reference string, opts PullOptions) (*Located, error) {
	pulled, err := c.PullAll(ctx, []string{reference}, opts)
	if err != nil {
		return nil, err
	}
	return pulled[0], nil
}

// PullAll pulls several plugins at once. It gives those that succeeded, in order, beside the errors of the rest.
func (c *Client) PullAll(ctx context.Context, references []string, opts PullOptions) (pulled []*Located, _ error) {
	j, err := c.begin()
	if err != nil {
		return nil, err
	}
	defer j.session.Close()
	orders := make([]order, len(references))
	for i, reference := range references {
		ref, err := remote.ParseReference(reference)
		if err != nil {
			return nil, err
		} else if orders[i], err = j.newOrder(ref, opts, thisRequest); err != nil {
			return nil, err
		}
	}
	w, err := c.cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	answers, errs := j.obtainAll(ctx, w, orders)
	for i, a := range answers {
		if errs[i] == nil {
			if errs[i] = a.remember(w, true); errs[i] == nil {
				pulled = append(pulled, a.located())
			}
		}
	}
	return pulled, errors.Join(errs...)
}

func (j *job) obtainAll(ctx context.Context, w *cache.Writer, orders []order) ([]*answer, []error) {
	answers := make([]*answer, len(orders))
	return answers, each(ctx, len(orders), parallelPlugins, func(i int) (err error) {
		o := orders[i]
		o.from = cacheFirst{o.from, j.cache}
		answers[i], err = j.obtain(ctx, w, o)
		return err
	})
}

func (a *answer) located() *Located {
	found := newLocated(a.ref.Name(), a.release(), a.tree.Tree)
	found.Repaired, found.SetAside = a.tree.Repaired, a.tree.SetAside
	return found
}

// Pack puts a plan into the cache as a pull would, and gives it no name but its digest.
func (c *Client) Pack(ctx context.Context, p *plan.Plan, opts artifact.PackOptions) (*Located, error) {
	packed, err := artifact.Pack(ctx, p.Without(c.cache.Dir), opts)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	content, err := packed.Manifest.Content(c.opts.Limits)
	if err != nil {
		return nil, err
	}
	w, err := c.cache.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	tree, err := w.Install(ctx, cache.Job{Digest: packed.Manifest.Digest, Content: content, Limits: c.opts.Limits,
		Fetch: func(_ context.Context, layer oci.Descriptor) artifact.Blob {
			return packed.Layers[slices.IndexFunc(packed.Layers, func(b artifact.Blob) bool { return b.Digest == layer.Digest })]
		}})
	if err != nil {
		return nil, err
	}
	name, _ := p.Plugin.Name()
	release := cache.Release{Digest: packed.Manifest.Digest, Name: name, Version: tree.Version}
	if err := w.Put(packed.Manifest.Blob()); err != nil {
		return nil, err
	}
	return newLocated("", release, tree.Tree), w.Update("", func(r *cache.Record) { r.Add(release) })
}

// A Version is one tag of a repository.
type Version struct {
	Tag     string        `json:"tag"`
	Version string        `json:"version"`          // empty unless the tag is a full version
	Default bool          `json:"default"`          // what the reference resolves to
	Cached  digest.Digest `json:"cached,omitempty"` // what it stood for when it was pulled
}

// Versions lists a repository's version tags within the reference's range, highest first. With no range, its other tags follow.
func (c *Client) Versions(ctx context.Context, reference string) ([]Version, error) {
	ref, err := remote.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	j := &job{Client: c, session: c.registry.Session()}
	defer j.session.Close()
	o, err := j.newOrder(ref, PullOptions{}, "")
	if err != nil {
		return nil, err
	}
	tags, err := o.from.Tags(ctx)
	if err != nil {
		return nil, j.aboutSource(ref, err)
	}
	listed := remote.Versions(tags, ref.Range)
	if ref.Range == "" {
		isVersion := map[string]bool{}
		for _, tag := range listed {
			isVersion[tag] = true
		}
		slices.Sort(tags)
		listed = append(listed, slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return isVersion[tag] || remote.IsAttachmentTag(tag) })...)
	}
	var versions []Version
	chosen, cached := cmp.Or(ref.Tag, remote.Choose(tags, ref.Range)), cachedTags(o.record)
	for _, tag := range listed {
		versions = append(versions, Version{tag, remote.TagVersion(tag), tag == chosen, cached[tag]})
	}
	return versions, nil
}
