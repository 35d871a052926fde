package plugship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plugship/plugship/artifact"
	"github.com/plugship/plugship/artifact/remote"
	"github.com/plugship/plugship/cache"
	"github.com/plugship/plugship/internal/fault"
	"github.com/plugship/plugship/internal/text"
	"github.com/plugship/plugship/verify"
)

// An order is one plugin to obtain. Pull, verify, inspect, sync and mirror all go through it, so all check alike.
type order struct {
	ref    remote.Reference // as asked for, before any mirror
	from   remote.Source
	demand verify.Demand
	record *cache.Record // what was pulled from the repository before

	name           string          // the plugin that is expected, if the repository does not say
	signatures     []digest.Digest // manifests that probably hold its signatures
	allowDowngrade bool
}

// An answer is the release that an order resolves to. It is resolved once, and from then on named by digest.
type answer struct {
	order
	tag        string
	top, image *artifact.Manifest // they differ if the top is an index
	content    artifact.Content
	search     search

	verdict verify.Verdict
	seen    found
	tree    *cache.Installed
}

// chooseTag gives the tag that a reference asks for, which is empty if it gives only a digest.
func chooseTag(ctx context.Context, from remote.Source, ref remote.Reference) (string, error) {
	if ref.Tag != "" || ref.Digest != "" {
		return ref.Tag, nil
	}
	tags, err := from.Tags(ctx)
	if tag := remote.Choose(tags, ref.Range); tag != "" || err != nil {
		return tag, err
	}
	tags = slices.DeleteFunc(tags, remote.IsAttachmentTag)
	if versions := remote.Versions(tags, ""); len(versions) > 0 {
		tags = versions
	}
	return "", fault.New(fault.NotFound, "%s has no version that fits; name a tag\n  it has: %s", ref, cmp.Or(strings.Join(tags[:min(len(tags), 10)], ", "), "none"))
}

func (j *job) resolve(ctx context.Context, o order) (a *answer, err error) {
	a = &answer{order: o}
	a.record = cmp.Or(a.record, new(cache.Record))
	if err := o.demand.Admit(o.ref.Digest); err != nil {
		return nil, err
	} else if a.tag, err = chooseTag(ctx, o.from, o.ref); err != nil {
		return nil, err
	}
	if o.ref.Digest != "" {
		a.startSearch(ctx, o.ref.Digest)
	}
	if a.top, err = o.from.Manifest(ctx, cmp.Or(o.ref.Digest.String(), a.tag)); err != nil {
		return nil, err
	} else if a.search == nil {
		a.startSearch(ctx, a.top.Digest)
	}
	if a.image = a.top; a.top.IsIndex() {
		child, err := a.top.Child()
		if err != nil {
			return nil, err
		} else if a.image, err = o.from.Manifest(ctx, child.Digest.String()); err != nil {
			return nil, err
		}
	}
	if err := o.demand.Admit(a.top.Digest, a.image.Digest); err != nil {
		return nil, err
	}
	a.content, err = a.image.Content(j.opts.Limits)
	return a, err
}

func (a *answer) startSearch(ctx context.Context, subject digest.Digest) {
	stored, cached := a.record.Release(subject)
	known := slices.Concat(stored.Signatures, a.signatures)
	if cached && a.ref.Digest != "" && len(a.demand.Rules) > 0 && !a.demand.WantsSignature() {
		a.search = knownSearch(ctx, a.from, known) // A sync with nothing to do makes no request.
	} else if a.search = newSearch(ctx, a.from, subject); len(known) > 0 {
		a.search = append(knownSearch(ctx, a.from, known), a.search...)
	}
	// With no rule it is needed only to word a refusal, and signing makes a search of its own.
	if len(a.demand.Rules) > 0 {
		go a.search[0]()
	}
}

// judge applies the policy, and checks that a plugin of that name and version answers the order.
// The name is nil while it is not known, as for another tool's artifact before it is unpacked.
func (j *job) judge(a *answer, name *string, version string) (err error) {
	a.verdict, a.seen, err = a.search.satisfy(verify.Check{Demand: a.demand, Digest: a.top.Digest, Root: j.root,
		Fits: func(claim verify.Claim) error { return a.fits(claim, name, version) }})
	switch {
	case err != nil:
		return err
	case name != nil && *name != "" && a.name != "" && *name != a.name:
		return fault.New(fault.Untrusted, "it holds the plugin %q, and %q is expected", *name, a.name)
	case !remote.Agrees(a.tag, version) && a.tag != a.content.ImageTag:
		return fault.New(fault.Untrusted, "tag %s holds version %q, so the tag was moved; tell its publisher", a.tag, version)
	}
	return a.checkNotOlder(cmp.Or(version, a.signedVersion()))
}

// fits keeps a registry from passing off another signed release. A mirror changes only the start of a name, so it still fits.
func (a *answer) fits(claim verify.Claim, name *string, version string) error {
	if version == "" && !remote.Agrees(a.tag, claim.Version) && a.tag != a.content.ImageTag {
		return fmt.Errorf("it is for version %q, not for tag %s", claim.Version, a.tag)
	}
	last := path.Base(a.ref.Repository)
	if name == nil || a.name != "" || a.ref.Repository == "" || strings.EqualFold(last, *name) || last == path.Base(claim.Repository) {
		return nil
	}
	return fmt.Errorf("it is for the plugin %q, which is not what %s names; if you expect that plugin there, add --name %s",
		*name, a.ref.Name(), text.Word(cmp.Or(*name, last)))
}

// version is the release's own, else that of its tag.
func (a *answer) version() string {
	version := cmp.Or(a.content.Version, remote.TagVersion(a.tag))
	if a.tree != nil {
		version = cmp.Or(a.tree.Version, version)
	}
	return version
}

// signedVersion is the highest version that a plugin without one of its own was signed as.
func (a *answer) signedVersion() (highest string) {
	for _, s := range a.verdict.Accepted {
		if highest == "" || remote.Older(highest, s.Claim.Version) {
			highest = s.Claim.Version
		}
	}
	return cmp.Or(remote.TagVersion(a.tag), highest)
}

// checkNotOlder refuses to let a range or a moving tag go back.
func (a *answer) checkNotOlder(now string) error {
	before := a.record.Tags[a.tag].Version
	if highest := remote.Choose(slices.Collect(maps.Keys(a.record.Tags)), a.ref.Range); a.ref.Tag == "" && highest != a.tag {
		// An image's tags need not be its plugin's versions, so where both are versions the tags are compared.
		if before = a.record.Tags[highest].Version; highest != remote.Latest && a.tag != remote.Latest {
			before, now = highest, a.tag
		}
		if a.ref.Range == "" && remote.IsPrerelease(before) && !remote.IsPrerelease(now) {
			return nil
		}
	}
	if a.allowDowngrade || a.ref.Digest != "" || !remote.Older(now, before) {
		return nil
	}
	return fault.New(fault.Untrusted, "it is now version %s, which is older than %s, pulled before\n  if that release was withdrawn, add --allow-downgrade", text.Line(now), text.Line(before))
}

// judgeLabels is judge on what the manifest says, which unpacking later holds it to.
func (j *job) judgeLabels(a *answer) error {
	if a.content.Origin == artifact.Foreign {
		return j.judge(a, nil, "")
	}
	return j.judge(a, &a.content.Name, a.content.Version)
}

// install downloads beside the search for a signature, and unpacks only once that holds.
func (j *job) install(ctx context.Context, w *cache.Writer, a *answer) (err error) {
	install := cache.Job{
		Digest: a.top.Digest, Content: a.content, Limits: j.opts.Limits,
		Fetch: func(ctx context.Context, layer oci.Descriptor) artifact.Blob {
			return j.metered(remote.Fetch(ctx, a.from, layer))
		},
		Permit: func(context.Context) error { return j.judgeLabels(a) },
	}
	if a.content.Origin == artifact.Foreign {
		install.Accept = func(tree *artifact.Tree) error { return j.judge(a, &tree.Name, tree.Version) }
	}
	for _, release := range a.record.Releases {
		if release.Digest != a.top.Digest {
			install.Earlier = release.Digest
		}
	}
	// With no rule a refusal is certain, and nothing need be downloaded to say who did sign.
	if len(a.demand.Rules) == 0 {
		return j.judgeLabels(a)
	}
	a.tree, err = w.Install(ctx, install)
	return err
}

// obtain resolves, verifies and unpacks. The tree has no name in the cache until it is remembered.
func (j *job) obtain(ctx context.Context, w *cache.Writer, o order) (*answer, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a, err := j.resolve(ctx, o)
	if err == nil {
		err = j.install(ctx, w, a)
	}
	if err != nil {
		return nil, j.aboutSource(o.ref, err)
	}
	blobs := []artifact.Blob{a.top.Blob()}
	if a.image != a.top {
		blobs = append(blobs, a.image.Blob())
	}
	for _, h := range a.seen.worthKeeping() {
		blobs = append(blobs, h.manifest.Blob())
		for _, blob := range h.blobs {
			// A bundle that its manifest holds needs no file of its own.
			if !slices.ContainsFunc(h.manifest.Layers, func(l oci.Descriptor) bool { return digest.FromBytes(l.Data) == blob.Digest }) {
				blobs = append(blobs, blob)
			}
		}
	}
	for _, blob := range blobs {
		err = errors.Join(err, w.Put(blob))
	}
	return a, err
}

// aboutSource is about, and also says which mirror answered.
func (j *job) aboutSource(ref remote.Reference, err error) error {
	if at, _ := j.location(ref); at != ref && !strings.Contains(err.Error(), at.Name()) {
		err = fmt.Errorf("%w\n  read from the mirror %s", err, at.Name())
	}
	return about(ref, err)
}

// release is what the cache records of an answer.
func (a *answer) release() cache.Release {
	fallback := path.Base(cmp.Or(a.ref.Repository, strings.TrimSuffix(strings.ReplaceAll(a.ref.Layout, `\`, "/"), ".tar")))
	r := cache.Release{Digest: a.top.Digest, Name: cmp.Or(a.tree.Name, a.name, fallback), Version: a.version(), Searched: a.seen.listed}
	if a.image != a.top {
		r.Child = a.image.Digest
	}
	for _, id := range a.verdict.Signers() {
		r.Signers = append(r.Signers, cache.Signer(id))
	}
	for _, id := range a.seen.statedSigners() {
		r.Stated = append(r.Stated, cache.Signer(id))
	}
	for _, h := range a.seen.worthKeeping() {
		r.Signatures = append(r.Signatures, h.manifest.Digest)
	}
	return r
}

// remember gives an obtained tree its name.
func (a *answer) remember(w *cache.Writer, makeCurrent bool) error {
	release := a.release()
	return w.Update(a.ref.Name(), func(r *cache.Record) {
		if r.Add(release); makeCurrent || r.Current == "" {
			r.Current = release.Digest
		}
		if a.allowDowngrade && a.ref.Tag == "" && a.ref.Digest == "" {
			for _, tag := range remote.Versions(slices.Collect(maps.Keys(r.Tags)), a.ref.Range) {
				if remote.Older(a.tag, tag) {
					delete(r.Tags, tag)
				}
			}
		}
		// A tag beside a digest was not looked up, so it says nothing of where the tag is now.
		if a.tag != "" && (a.ref.Digest == "" || remote.TagVersion(a.tag) != "" && r.Tags[a.tag].Digest == "") {
			r.Tags[a.tag] = cache.Tag{Digest: release.Digest, Version: cmp.Or(release.Version, a.signedVersion())}
		}
	})
}
